// A network that can fail, in front of a sync server. Its port stays the same when the server restarts.
import { once } from 'node:events';
import { connect, createServer } from 'node:net';

export class TcpProxy {
  #links = new Set();
  #listener = createServer({ noDelay: true }, (client) => this.#link(client));
  /** While set, new connections are cut at once. */
  isOffline = false;

  /** `target` is an Instance, and may be replaced later. */
  static async open(target) {
    const proxy = new TcpProxy();
    proxy.target = target;
    await once(proxy.#listener.listen(0, '127.0.0.1'), 'listening');
    proxy.port = proxy.#listener.address().port;
    proxy.url = `ws://127.0.0.1:${proxy.port}`;
    return proxy;
  }

  #link(client) {
    if (this.isOffline || !this.target.isRunning || !this.target.url) return client.destroy();
    const server = connect({ host: '127.0.0.1', port: this.target.port, noDelay: true });
    const link = { client, server, dropsTo: new Set() };
    this.#links.add(link);
    for (const [from, to] of [
      [client, server],
      [server, client],
    ]) {
      from.on('error', () => {});
      from.on('data', (bytes) => link.dropsTo.has(to) || to.write(bytes));
      from.on('close', () => {
        if (!link.dropsTo.has(to)) to.end();
        if (to.destroyed) this.#links.delete(link);
      });
    }
  }

  /**
   * The open connections lose all bytes from now on, and neither end hears of it, nor of the other's closing. New
   * connections work. `towards` may name only 'client' or 'server'.
   */
  drop(towards = ['client', 'server']) {
    for (const link of this.#links) for (const end of [towards].flat()) link.dropsTo.add(link[end]);
  }

  /** Ends the open connections. If only for the 'client', the server believes them to be alive. */
  cut(ends = ['client', 'server']) {
    this.drop();
    for (const link of this.#links) for (const end of [ends].flat()) link[end].destroy();
  }

  close() {
    this.#listener.close();
    this.cut();
  }
}

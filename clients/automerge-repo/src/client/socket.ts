import { cbor } from '@automerge/automerge-repo/slim';
// Node's own class cannot give up a silent connection, which then keeps the process alive.
import WebSocket from 'isomorphic-ws';

interface SocketListener<Incoming> {
  onOpen(): void;
  onMessage(message: Incoming): void;
  onClose(code: number): void;
}

const PROTOCOL_ERROR = 1002;

/** A WebSocket of CBOR messages. It reports every failure as a close, and nothing once we have ended it. */
export class Socket<Incoming> {
  readonly #socket: WebSocket;
  #listener: SocketListener<Incoming> | undefined;

  constructor(url: URL, listener: SocketListener<Incoming>) {
    const socket = (this.#socket = new WebSocket(url));
    this.#listener = listener;
    socket.binaryType = 'arraybuffer';
    socket.addEventListener('open', () => this.#listener?.onOpen());
    socket.addEventListener('message', ({ data }) => this.#receive(data as ArrayBuffer));
    socket.addEventListener('close', ({ code }) => this.#listener?.onClose(code));
    // A close follows each error, but Node ends the process if an error has no listener.
    socket.addEventListener('error', () => {});
  }

  /** A message for a closing socket is lost, which the next connection's sync makes good. */
  send(message: object): void {
    if (this.#socket.readyState === WebSocket.OPEN) this.#socket.send(new Uint8Array(cbor.encode(message)));
  }

  close(): void {
    this.#listener = undefined;
    this.#socket.close();
  }

  /** Closes without waiting for the other end to agree, where that is possible: browsers have no `terminate`. */
  abandon(): void {
    this.close();
    this.#socket.terminate?.();
  }

  #receive(data: ArrayBuffer): void {
    let message: Incoming;
    try {
      message = cbor.decode<Incoming>(new Uint8Array(data));
    } catch {
      // Skipping it would lose changes, which a server sends only once on a connection.
      return this.#listener?.onClose(PROTOCOL_ERROR);
    }
    this.#listener?.onMessage(message);
  }
}

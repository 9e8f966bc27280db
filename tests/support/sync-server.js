// Sync servers, their databases and their clients. Each ends with the enclosing test or file.
import { after } from 'node:test';
import { newDatabase } from './database.js';
import { TcpProxy } from './proxy.js';
import { StockClient } from './stock-client.js';
import { SyncDatabase } from './sync-database.js';
import { Instance } from './sync-instance.js';
import { WireClient } from './wire.js';

/** `db` is a superuser's connection, by default to a new database. */
export async function newSyncDatabase(db) {
  return SyncDatabase.create(db ?? (await newDatabase()));
}

/** An instance that is not yet started. A null table is the built-in store. */
export function prepareInstance(database, { table = 'notes', args = [], env } = {}) {
  const instance = new Instance(
    [...(table ? ['--table', table] : []), ...args, database.connectionString],
    env,
  );
  // A hook that throws keeps the later ones from running, and what they would close keeps the process alive.
  after(() =>
    instance.stop().catch((error) => {
      console.error(error);
      process.exitCode = 1;
    }),
  );
  return instance;
}

/** A healthy instance. Unless the test kills it, it must stop cleanly in the end. */
export const newInstance = (database, options) => prepareInstance(database, options).start();

export async function newProxy(instance) {
  const proxy = await TcpProxy.open(instance);
  after(() => proxy.close());
  return proxy;
}

/** A wire client of an instance or a proxy, that has not joined. */
export async function newUnjoinedClient({ url }, token, options) {
  const client = await WireClient.connect(url, { token, ...options });
  after(() => client.end());
  return client;
}

export async function newWireClient(target, token, options) {
  const client = await newUnjoinedClient(target, token, options);
  await client.join();
  return client;
}

/** A connected stock client. It has its own `proxy`, through which it finds the instance again after a restart. */
export async function newStockClient(instance, token, config) {
  const proxy = await TcpProxy.open(instance);
  const client = new StockClient(token ? `${proxy.url}/?token=${token}` : proxy.url, config);
  after(() => {
    client.end();
    proxy.close();
  });
  await client.connected();
  return Object.assign(client, { proxy });
}

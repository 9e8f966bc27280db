// Repos on the adapter, and repos that reach them over WebSockets. All end with the enclosing test.
import { once } from 'node:events';
import { after } from 'node:test';
import { from, getHeads, save } from '@automerge/automerge';
import { generateAutomergeUrl, parseAutomergeUrl, Repo } from '@automerge/automerge-repo';
import { WebSocketClientAdapter, WebSocketServerAdapter } from '@automerge/automerge-repo-network-websocket';
import pg from 'pg';
import { PostgresStorageAdapter } from 'pg-automerge-repo';
import { WebSocketServer } from 'ws';

export const newDocumentId = () => parseAutomergeUrl(generateAutomergeUrl()).documentId;

export const headsOf = (handle) => getHeads(handle.doc());

/** A stored document that is saved only by repo.flush(), and never by the repo's timers. */
export async function newUntimedDocument(repo, content) {
  const handle = repo.import(save(from(content)), { docId: newDocumentId() });
  handle.removeAllListeners('heads-changed');
  await repo.flush([handle.documentId]);
  return handle;
}

/** An adapter on a connection's database, with what it has reported. */
export function newAdapter({ host, database, user }, options) {
  const pool = new pg.Pool({ host, database, user, max: 4 });
  const errors = [];
  const retries = [];
  const storage = new PostgresStorageAdapter(pool, {
    onError: (error) => errors.push(error),
    onRetry: (error) => retries.push(error),
    ...options,
  });
  after(() => storage.close().finally(() => pool.end()));
  return { storage, errors, retries };
}

/** A repo that follows the store. */
export async function newFollower(db, options, config) {
  const adapter = newAdapter(db, options);
  const repo = new Repo({ storage: adapter.storage, saveDebounceRate: 10, ...config });
  await adapter.storage.follow(repo);
  return { ...adapter, repo };
}

export async function newSyncServer(db) {
  const sockets = new WebSocketServer({ host: '127.0.0.1', port: 0 });
  await once(sockets, 'listening');
  // Tests block the process for seconds at a time, which must not count as a dead client.
  const network = new WebSocketServerAdapter(sockets, 600_000);
  after(() => {
    network.disconnect();
    sockets.close();
    // The repo waits a minute for a document that a peer was about to send, and then rejects unhandled.
    for (const handle of Object.values(server.repo.handles)) handle.doneLoading();
  });
  const server = await newFollower(db, {}, { network: [network], sharePolicy: async () => false });
  // The repo ignores connections until it has its storage id.
  await server.repo.networkSubsystem.peerMetadata;
  return { ...server, url: `ws://127.0.0.1:${sockets.address().port}` };
}

export async function newClient({ url }, config) {
  const network = new WebSocketClientAdapter(url);
  const repo = new Repo({ network: [network], ...config });
  await new Promise((resolve) => repo.networkSubsystem.once('peer', resolve));
  // It must not reconnect: by then the port could be anyone's.
  network.retryInterval = 0;
  after(() => network.disconnect());
  return repo;
}

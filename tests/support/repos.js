// Repos on the adapter, and repos that reach them over WebSockets. All end with the enclosing test.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { after, mock } from 'node:test';
import { from, getHeads, save } from '@automerge/automerge';
import { DocHandle, generateAutomergeUrl, parseAutomergeUrl, Repo } from '@automerge/automerge-repo';
import { WebSocketClientAdapter, WebSocketServerAdapter } from '@automerge/automerge-repo-network-websocket';
import pg from 'pg';
import { PostgresStorageAdapter } from 'pg-automerge-repo';
import { WebSocketServer } from 'ws';
import { eventually } from './eventually.js';

/** tests/clients/repo-2.6.test.js runs the same tests on the next version. */
export const IS_REPO_2_5 = !DocHandle.prototype.sub;

export const codesAndKeys = (errors) => errors.map(({ code, key }) => [code, key]);

export const newDocumentId = () => parseAutomergeUrl(generateAutomergeUrl()).documentId;

export const headsOf = (handle) => getHeads(handle.doc());

/** A stored document that is saved only by repo.flush(), and never by the repo's timers. */
export async function newUntimedDocument(repo, content) {
  const bytes = save(from(content));
  // Since 2.6 importing sets such a timer at once.
  const timers = mock.method(globalThis, 'setTimeout', () => {});
  const handle = repo.import(bytes, { docId: newDocumentId() });
  timers.mock.restore();
  handle.removeAllListeners('heads-changed');
  await repo.flush([handle.documentId]);
  return handle;
}

/** A role that may read and write the store, and what newAdapter() needs to connect as it. */
export async function newEditor(db) {
  const user = `editor_${randomBytes(4).toString('hex')}`;
  await db.query(`CREATE ROLE ${user} LOGIN; GRANT USAGE ON SCHEMA automerge_store TO ${user};
                  GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA automerge_store TO ${user}`);
  return { host: db.host, database: db.database, user };
}

/** Edits a stored document as another server would. */
export const editSql = (id, key) =>
  `SELECT FROM automerge_store.documents,
     automerge_store.save(id, automerge_set(doc, '{${key}}', 'true')::bytea) WHERE id = '${id}';`;

/** Waits until an edit in SQL has reached the handle. */
export async function assertFollows(db, handle, key = 'followed') {
  await db.query(editSql(handle.documentId, key));
  await eventually(() => assert.ok(handle.doc()[key]));
}

/** An adapter on a connection's database, with what it has reported. `Pool` may be another version's. */
export function newAdapter({ host, database, user, password, Pool = pg.Pool }, options) {
  const pool = new Pool({ host, database, user, password, max: 4 });
  const errors = [];
  const retries = [];
  const storage = new PostgresStorageAdapter(pool, {
    onError: (error) => errors.push(error),
    onRetry: (error) => retries.push(error),
    ...options,
  });
  after(() => storage.close().finally(() => pool.end()));
  return { storage, pool, errors, retries };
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

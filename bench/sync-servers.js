// The two sync servers that the benchmark compares, behind one interface.
import assert from 'node:assert/strict';
import { fork } from 'node:child_process';
import { once } from 'node:events';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { NodeFSStorageAdapter } from '@automerge/automerge-repo-storage-nodefs';
import { withLoaded } from '../tests/support/reference.js';
import { Instance } from '../tests/support/sync-instance.js';
import { signToken } from '../tests/support/tokens.js';

/** @typedef {import('./live.js').Db} Db */
/** @typedef {{ id: string, save: Buffer }} Stored */
/** @typedef {{ url: string, pid: number, databasePids: () => Promise<number[]>, stop: () => Promise<void> }} Running */
/**
 * @typedef {object} Server
 * @property {string} name
 * @property {(documents: Stored[]) => Promise<void>} create makes storage that holds these documents
 * @property {() => Promise<Running>} start
 * @property {(id: string) => Promise<string[]>} storedHeads reads the storage of a stopped server
 * @property {() => Promise<void>} destroy
 */

let users = 0;

/** Each client is another user, so no two share a transaction. automerge-repo ignores the token. */
export const newToken = () => signToken({ role: 'member', sub: `user ${++users}`, team: 'bench' });

/** @type {(db: Db, synchronousCommit: 'on' | 'off') => Server} */
export const ourServer = (db, synchronousCommit) => ({
  name: `ours, synchronous_commit ${synchronousCommit}`,

  async create(documents) {
    await db.query(`
      CREATE EXTENSION pg_automerge_store;
      CREATE TABLE notes (id text PRIMARY KEY, team text DEFAULT 'bench', bench_status text, edited_at timestamptz);
      ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
      CREATE POLICY own ON notes USING (team = current_setting('request.jwt.claims')::jsonb->>'team');
      SELECT automerge_store.attach('notes', mirror => '{bench_status}', edited_at => 'edited_at');
      CREATE ROLE sync LOGIN NOINHERIT;
      ALTER ROLE sync SET synchronous_commit = ${synchronousCommit};
      CREATE ROLE member ROLE sync;
      GRANT USAGE ON SCHEMA automerge_store TO member;
      GRANT SELECT, INSERT, UPDATE ON notes TO member`);
    for (const { id, save } of documents)
      await db.query("SELECT FROM automerge_store.save($1, $2::bytea, of => 'notes')", [id, save]);
  },

  async start() {
    const instance = await new Instance(['--table', 'notes', 'user=sync']).start();
    const backends = "SELECT pid FROM pg_stat_activity WHERE usename = 'sync' OR usename IS NULL";
    return {
      url: instance.url,
      pid: Number(instance.process?.pid),
      databasePids: async () => (await db.query(backends)).rows.map(({ pid }) => pid),
      stop: () => instance.stop(),
    };
  },

  async storedHeads(id) {
    const sql = "SELECT automerge_heads(automerge_store.document($1, of => 'notes')) AS heads";
    return (await db.query(sql, [id])).rows[0].heads;
  },

  async destroy() {
    await db.query(
      'DROP TABLE notes; DROP EXTENSION pg_automerge_store; DROP OWNED BY member, sync; DROP ROLE member, sync',
    );
  },
});

/** @returns {Server} */
export function repoServer() {
  let folder = '';
  return {
    name: 'automerge-repo',

    async create(documents) {
      folder = mkdtempSync(`${tmpdir()}/pg_automerge-bench.`);
      const storage = new NodeFSStorageAdapter(folder);
      for (const { id, save } of documents) await storage.save([id, 'snapshot', 'first'], save);
    },

    async start() {
      const child = fork(new URL('sync-repo-server.js', import.meta.url), [folder]);
      const exited = once(child, 'exit');
      const [url] = await Promise.race([once(child, 'message'), exited]);
      assert.equal(typeof url, 'string', "automerge-repo's server did not start");
      return {
        url,
        pid: Number(child.pid),
        databasePids: async () => [],
        async stop() {
          child.disconnect();
          assert.deepEqual(await exited, [0, null]);
        },
      };
    },

    async storedHeads(id) {
      const storage = new NodeFSStorageAdapter(folder);
      const kinds = await Promise.all(
        ['snapshot', 'incremental'].map((kind) => storage.loadRange([id, kind])),
      );
      const bytes = Buffer.concat(kinds.flat().flatMap(({ data }) => (data ? [data] : [])));
      return withLoaded(bytes, (doc) => doc.getHeads());
    },

    destroy: async () => rmSync(folder, { recursive: true }),
  };
}

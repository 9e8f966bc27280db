// The document store beside its alternatives: rewriting a row for each keystroke, and keeping opaque chunks.
import assert from 'node:assert/strict';
import { free, getHeads } from '@automerge/automerge';
import { Repo, generateAutomergeUrl, parseAutomergeUrl } from '@automerge/automerge-repo';
import pg from 'pg';
import { PostgresStorageAdapter } from 'pg-automerge-repo';
import { actorId } from '../tests/support/changes.js';
import { Random } from '../tests/support/random.js';
import { buffer, create, load } from '../tests/support/reference.js';
import { cached, prose } from './documents.js';
import { bestTime, figure, printTable } from './measure.js';

/** @typedef {import('@automerge/automerge-repo').StorageAdapterInterface} Adapter */
/** @typedef {{ save: Buffer, keystrokes: Buffer[], heads: string[][] }} Session */

const TEXT_LENGTH = 1_000_000;
const KEYSTROKES = 2000;
// A rewrite costs the same each time, so fewer of them will do.
const REWRITES = 200;
const UNFOLDED_WHEN_OPENED = 100;

/** @returns {Session} */
function typingSession() {
  const random = new Random(7);
  const author = create(actorId(0));
  const text = author.putObject('_root', 'text', prose(random, TEXT_LENGTH));
  const save = buffer(author.save());
  const typist = load(save, actorId(1));
  /** @type {Session} */
  const session = { save, keystrokes: [], heads: [] };
  let cursor = random.below(TEXT_LENGTH);
  for (const letter of prose(random, KEYSTROKES)) {
    if (random.chance(2)) cursor = random.below(TEXT_LENGTH);
    typist.splice(text, cursor++, 0, letter);
    typist.commit(null, 0);
    session.keystrokes.push(Buffer.from(/** @type {Uint8Array} */ (typist.getLastLocalChange())));
    session.heads.push(typist.getHeads());
  }
  [author, typist].forEach((doc) => doc.free());
  return session;
}

/**
 * Commits each keystroke on its own.
 * @param {pg.Client} db
 * @param {string} sql
 * @param {Buffer[]} keystrokes
 * @param {string} [finish] counts towards both figures
 */
async function type(db, sql, keystrokes, finish = 'SELECT') {
  await db.query('CHECKPOINT');
  const { lsn } = (await db.query('SELECT pg_current_wal_insert_lsn() AS lsn')).rows[0];
  const start = performance.now();
  for (const keystroke of keystrokes) await db.query(sql, [keystroke]);
  await db.query(finish);
  const seconds = (performance.now() - start) / 1000;
  const { wal } = (await db.query('SELECT pg_current_wal_insert_lsn() - $1 AS wal', [lsn])).rows[0];
  return { wal: wal / keystrokes.length, rate: keystrokes.length / seconds };
}

/**
 * @param {pg.Client} db
 * @param {Session} session
 * @param {'on' | 'off'} synchronous
 */
async function compareTyping(db, { save, keystrokes, heads }, synchronous) {
  /** @type {(source: string, count: number) => Promise<void>} */
  const assertTyped = async (source, count) =>
    assert.deepEqual((await db.query(`SELECT automerge_heads(doc) FROM ${source}`)).rows, [
      { automerge_heads: heads[count - 1] },
    ]);

  await db.query(`SET synchronous_commit = ${synchronous}`);
  await db.query("SELECT automerge_store.save('typed', $1::bytea)", [save]);
  const store = await type(
    db,
    "SELECT automerge_store.save('typed', $1::bytea)",
    keystrokes,
    'SELECT automerge_store.fold()',
  );
  await assertTyped('automerge_store.documents', KEYSTROKES);
  await db.query(
    'TRUNCATE automerge_store.state, automerge_store.folded, automerge_store.log, automerge_store.summary',
  );

  const rows = [['automerge_store.save', figure(store.wal / 1000), figure(store.rate), '', '']];
  for (const compression of ['lz4', 'pglz']) {
    await db.query(`CREATE TABLE rewritten (doc automerge COMPRESSION ${compression})`);
    await db.query('INSERT INTO rewritten VALUES ($1::bytea)', [save]);
    const sql = 'UPDATE rewritten SET doc = merge(doc, $1::bytea)';
    const { wal, rate } = await type(db, sql, keystrokes.slice(0, REWRITES));
    await assertTyped('rewritten', REWRITES);
    await db.query('DROP TABLE rewritten');
    const gains = [wal / store.wal, store.rate / rate].map((gain) => `${figure(gain)}x`);
    rows.push([`UPDATE .. merge, ${compression}`, figure(wal / 1000), figure(rate), ...gains]);
  }
  await db.query('RESET synchronous_commit');
  printTable(
    `Keystrokes into a 1 MB text, synchronous_commit = ${synchronous} (targets: 150x less WAL, 3x the rate)`,
    ['Write', 'WAL each, kB', 'Per second', 'Store: less WAL', 'Store: rate'],
    rows,
  );
}

/**
 * The usual adapter, with a row for each chunk.
 * @param {pg.Pool} pool
 * @returns {Adapter}
 */
function keyValueAdapter(pool) {
  const UNDER = "key >= $1 AND key < $1 || '{~}'";
  return {
    load: async (key) => (await pool.query('SELECT data FROM chunks WHERE key = $1', [key])).rows[0]?.data,
    loadRange: async (prefix) => (await pool.query(`SELECT * FROM chunks WHERE ${UNDER}`, [prefix])).rows,
    save: async (key, data) => void (await pool.query('INSERT INTO chunks VALUES ($1, $2)', [key, data])),
    remove: async (key) => void (await pool.query('DELETE FROM chunks WHERE key = $1', [key])),
    removeRange: async (prefix) => void (await pool.query(`DELETE FROM chunks WHERE ${UNDER}`, [prefix])),
  };
}

/**
 * @param {pg.Client} db
 * @param {Session} session
 */
async function compareOpening(db, { save, keystrokes, heads }) {
  const { host, port, user, password, database } = db;
  const pool = new pg.Pool({ host, port, user, password, database });
  await db.query('CREATE TABLE chunks (key text[] COLLATE "C" PRIMARY KEY, data bytea COMPRESSION lz4)');
  const adapters = {
    PostgresStorageAdapter: new PostgresStorageAdapter(pool),
    'key/value bytea': keyValueAdapter(pool),
  };

  const rows = [];
  for (const count of [UNFOLDED_WHEN_OPENED, KEYSTROKES]) {
    for (const [name, storage] of Object.entries(adapters)) {
      const { documentId } = parseAutomergeUrl(generateAutomergeUrl());
      await storage.save([documentId, 'snapshot', '0'], save);
      for (const [index, keystroke] of keystrokes.slice(0, count).entries()) {
        await storage.save([documentId, 'incremental', String(index).padStart(6, '0')], keystroke);
      }
      const subsystem = new Repo({ storage }).storageSubsystem;
      assert.ok(subsystem);
      const fetch = await bestTime(() => subsystem.loadDocData(documentId));
      const open = await bestTime(async () => {
        const doc = await subsystem.loadDoc(documentId);
        assert.deepEqual(doc && getHeads(doc), heads[count - 1]);
        if (doc) free(doc);
      });
      rows.push([`${name}, after ${count} keystrokes`, figure(fetch), figure(open)]);
    }
  }
  await pool.end();
  await db.query('DROP TABLE chunks');
  printTable('Opening that text in automerge-repo, ms', ['Adapter', 'Fetch', 'Fetch and load'], rows);
}

/** @param {pg.Client} db is connected to a database that has pg_automerge */
export async function benchmarkStore(db) {
  const session = cached('typing-session', typingSession);
  await db.query('CREATE EXTENSION pg_automerge_store');
  await compareTyping(db, session, 'on');
  await compareTyping(db, session, 'off');
  await compareOpening(db, session);
  await db.query('DROP EXTENSION pg_automerge_store');
}

// Runs the statements on one document: ours, the peer's and the floor.
import assert from 'node:assert/strict';
import { isDeepStrictEqual } from 'node:util';
import { load } from '../tests/support/reference.js';
import { bestTime } from './measure.js';
import { statementsFor } from './statements.js';

/** @typedef {import('pg').Client} Client */
/** @typedef {import('./workload.js').Workload} Workload */
/** @typedef {{ name: string, target?: number, ours: number, peer: number, floor: number, peak: number }} Timing */

/** @type {Record<string, string>} */
export const STORAGES = {
  lz4: 'SET COMPRESSION lz4',
  pglz: 'SET COMPRESSION pglz',
  external: 'SET STORAGE external',
};

/**
 * Each column type gets a schema with the same tables.
 * @param {Client} db
 * @param {string} storage
 * @param {Workload} workload
 */
async function createTables(db, storage, workload) {
  for (const type of ['automerge', 'bytea', 'jsonb']) {
    await db.query(`DROP SCHEMA IF EXISTS on_${type} CASCADE; CREATE SCHEMA on_${type}`);
    for (const table of ['original', 'docs', 'forks']) {
      await db.query(`CREATE TABLE on_${type}.${table} (id int PRIMARY KEY, doc ${type});
                      ALTER TABLE on_${type}.${table} ALTER doc ${STORAGES[storage]}`);
    }
  }
  await db.query('INSERT INTO on_automerge.original VALUES (1, $1::bytea)', [workload.save]);
  await db.query('INSERT INTO on_bytea.original VALUES (1, $1)', [workload.canonical]);
  await db.query('INSERT INTO on_jsonb.original VALUES (1, $1)', [workload.json]);
  await db.query(
    `INSERT INTO on_automerge.forks SELECT n, merge(doc, bytes)
     FROM on_automerge.original, unnest($1::bytea[]) WITH ORDINALITY AS t (bytes, n)`,
    [workload.forks.map((fork) => fork.bytes)],
  );
  await db.query('INSERT INTO on_bytea.forks SELECT id, doc::bytea FROM on_automerge.forks');
}

/**
 * The reference's times for a load and for saveSince([]).
 * @param {Workload} workload
 */
export async function timeReference(workload) {
  /** @type {ReturnType<typeof load>[]} */
  const loaded = [];
  const loadTime = await bestTime(() => loaded.push(load(workload.canonical)));
  loaded.forEach((doc) => doc.free());
  const doc = load(workload.canonical);
  const saveTime = await bestTime(() => doc.saveSince([]));
  doc.free();
  return { loadTime, saveTime };
}

/**
 * @param {Client} db runs the timed statements
 * @param {Client} other writes the rows that they work on
 * @param {{ storage: string, workload: Workload, loadTime: number, saveTime: number, only: RegExp }} options
 */
export async function compare(db, other, { storage, workload, loadTime, saveTime, only }) {
  await createTables(other, storage, workload);

  /** @type {(type: string, sql: string, values?: unknown[]) => Promise<number>} */
  async function time(type, sql, values) {
    await db.query(`SET search_path = on_${type}, public`);
    await other.query(`VACUUM on_${type}.docs`);
    const freshRow = () =>
      other.query(`DELETE FROM on_${type}.docs; INSERT INTO on_${type}.docs TABLE on_${type}.original`);
    return bestTime(() => db.query(sql, values), freshRow);
  }

  /** @type {Timing[]} */
  const timings = [];
  for (const statement of statementsFor(workload).filter(({ name }) => only.test(name))) {
    await db.query('SELECT automerge_memory_reset()');
    const ours = await time('automerge', statement.ours, statement.values);
    const peak = Number(
      (await db.query('SELECT * FROM automerge_memory_usage()')).rows[0].peak_allocated_bytes,
    );
    const [[answer]] = (await db.query({ text: statement.check[0], rowMode: 'array' })).rows;
    assert.ok(
      isDeepStrictEqual(answer, statement.check[1]),
      `${statement.name} disagrees with the reference`,
    );

    const plain = await time('bytea', statement.plain, statement.plainValues ?? statement.values);
    const floor = statement.onJsonb ? await time('jsonb', statement.onJsonb) : plain;
    const peer = plain + statement.loads * loadTime + (statement.savesAll ? saveTime : 0);
    timings.push({ name: statement.name, target: statement.target, ours, peer, floor, peak });
  }
  await db.query('RESET search_path');
  return timings;
}

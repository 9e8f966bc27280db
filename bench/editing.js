// Edits made in SQL against merging a keystroke, and a diff against the reference's.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { asJson, withLoaded } from '../tests/support/reference.js';
import { cached } from './documents.js';
import { bestTime, figure, geometricMean, printTable } from './measure.js';
import { makeWorkload } from './workload.js';

/** @typedef {import('pg').Client} Client */
/** @typedef {import('./workload.js').Workload} Workload */

/**
 * Each run gets a fresh copy of the row.
 * @type {(db: Client, sql: string, ...values: unknown[]) => Promise<number>}
 */
const time = async (db, sql, ...values) => {
  await db.query('VACUUM edited');
  return bestTime(
    () => db.query(sql, values),
    () => db.query('DELETE FROM edited; INSERT INTO edited TABLE unedited'),
  );
};

/** @type {(db: Client, workload: Workload) => Promise<number[]>} */
async function timeEdits(db, { path, keystroke, json }) {
  /** @type {(expression: string, ...values: unknown[]) => Promise<number>} */
  const update = (expression, ...values) => time(db, `UPDATE edited SET doc = ${expression}`, ...values);
  /** @type {(at: string[]) => Promise<string>} */
  const read = async (at) => (await db.query('SELECT doc #>> $1 AS text FROM edited', [at])).rows[0].text;
  const characters = [...path.reduce((value, key) => value[key], JSON.parse(json))];
  const middle = characters.length >> 1;

  const merging = await update('merge(doc, $1::bytea)', keystroke.bytes);
  const splicing = await update("automerge_splice(doc, $1, $2, 0, 'x')", path, middle);
  assert.ok(
    (await read(path)) === [...characters.slice(0, middle), 'x', ...characters.slice(middle)].join(''),
  );
  const setting = await update(`automerge_set(doc, '{state}', '"done"')`);
  assert.equal(await read(['state']), 'done');
  const updating = await update(`automerge_update(doc, jsonb_set(doc, '{state}', '"in use"'))`);
  assert.equal(await read(['state']), 'in use');
  return [merging, splicing, setting, updating];
}

/**
 * One merge of a PL/pgSQL loop, in milliseconds.
 * @param {Client} db
 */
async function timeLoop(db) {
  const count = 20;
  await db.query(`
    CREATE TEMP TABLE steps AS
      WITH RECURSIVE versions (n, doc, heads) AS (
        SELECT 0, doc, NULL::text[] FROM unedited
        UNION ALL
        SELECT n + 1, automerge_set(doc, '{step}', to_jsonb(n)), automerge_heads(doc) FROM versions WHERE n < ${count})
      SELECT n, automerge_changes_bytes(doc, heads) AS change FROM versions WHERE n > 0`);
  const elapsed = await bestTime(() =>
    db.query(`DO $$
      DECLARE
        d automerge := (TABLE unedited);
        step record;
      BEGIN
        FOR step IN SELECT change FROM steps ORDER BY n LOOP
          d := merge(d, step.change);
        END LOOP;
        ASSERT d->'step' = '${count - 1}';
      END $$`),
  );
  await db.query('DROP TABLE steps');
  return elapsed / count;
}

/**
 * What a long series of edits from one connection does to a document, and to the next edit.
 * @param {Client} db
 */
export async function benchmarkManyEdits(db) {
  const [rounds, count] = [19, 1000];
  const rows = [];
  for (const [name, edit] of Object.entries({
    'increment a counter': "automerge_increment(doc, '{n}')",
    'set a number': "automerge_set(doc, '{k}', to_jsonb(automerge_change_count(doc)))",
    'update a status':
      "automerge_update(doc, doc::jsonb || jsonb_build_object('s', 'v' || automerge_change_count(doc)))",
  })) {
    await db.query(`CREATE TEMP TABLE series (doc automerge COMPRESSION lz4);
                    INSERT INTO series VALUES (automerge_set('\\x', '{n}', '0', as_type => 'counter'))`);
    const times = [];
    for (let round = 0; round < rounds; round++) {
      const start = performance.now();
      for (let i = 0; i < count; i++) await db.query(`UPDATE series SET doc = ${edit}`);
      times.push((performance.now() - start) / count);
      await db.query('VACUUM series');
    }
    const [stats] = (await db.query('SELECT (automerge_stats(doc)).* FROM series')).rows;
    assert.equal(Number(stats.changes), rounds * count + 1);
    rows.push([name, stats.actors, stats.bytes, figure(times[0]), figure(times[rounds - 1])]);
    await db.query('DROP TABLE series');
  }
  printTable(
    `${rounds * count} edits from one connection`,
    ['Edit', 'Actors', 'Bytes', 'First 1,000, ms', 'Last 1,000, ms'],
    rows,
  );
}

/** @type {(db: Client, workload: Workload) => Promise<number[]>} */
async function timeDiffs(db, { canonical, recentHeads, heads }) {
  const diff = () => withLoaded(canonical, (doc) => doc.diff(recentHeads, heads));
  const sql = 'SELECT automerge_diff(doc, $1, $2) AS patches FROM edited';
  const ours = await time(db, sql, recentHeads, heads);
  assert.deepEqual((await db.query(sql, [recentHeads, heads])).rows[0].patches, asJson(diff()));
  return [ours, await bestTime(diff)];
}

/**
 * @param {Client} db
 * @param {[string, () => Buffer][]} documents
 */
export async function benchmarkEditing(db, documents) {
  /** @type {number[][]} */
  const columns = [];
  for (const [name, read] of documents) {
    console.error(`Editing ${name}`);
    const original = read();
    const workload = cached(createHash('sha256').update(original).digest('hex'), () =>
      makeWorkload(original),
    );
    await db.query(`DROP TABLE IF EXISTS unedited, edited;
                    CREATE TABLE unedited (doc automerge COMPRESSION lz4); CREATE TABLE edited (LIKE unedited INCLUDING ALL)`);
    await db.query('INSERT INTO unedited VALUES ($1::bytea)', [workload.save]);
    const [merging, ...edits] = await timeEdits(db, workload);
    edits.push(await timeLoop(db));
    const [diff, peer] = await timeDiffs(db, workload);
    columns.push([merging, ...edits.map((edit) => edit / merging), diff, peer / diff]);
  }
  if (columns.length === 0) return;
  const rows = [
    ['merge a keystroke, ms', ''],
    ['automerge_splice, times that', 'at most 1.5'],
    ['automerge_set, times that', 'at most 1.5'],
    ['automerge_update of jsonb_set, times that', 'at most 1.5'],
    ['each merge of a PL/pgSQL loop, times that', ''],
    ['diff of ten changes, ms', ''],
    ["reference's load and diff, times that", 'at least 30'],
  ].map(([name, target], index) => {
    const values = columns.map((column) => column[index]);
    return [name, ...[...values, geometricMean(values)].map(figure), target];
  });
  printTable('Editing and diffs, lz4', ['Work', ...documents.map(([name]) => name), 'mean', 'target'], rows);
}

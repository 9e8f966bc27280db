// How soon hostile input is refused, and how soon work on a large document stops when it is cancelled.
import assert from 'node:assert/strict';
import { bombs } from '../tests/support/bombs.js';
import { cached, GENERATED } from './documents.js';
import { bestTime, figure, printTable } from './measure.js';

/** @typedef {import('pg').Client} Client */

const EXPRESSIONS = [
  'save::automerge',
  'doc::text',
  'doc::jsonb',
  "doc->'list'",
  "automerge_to_jsonb(doc, '{}')",
  "automerge_spans(doc, '{prose}')",
  'automerge_changes_bytes(doc)',
  '(SELECT count(*) FROM automerge_changes(doc))',
  'merge(typed, save)',
  'merge(typed, pasted)',
  'merge(pasted, changes)',
  "automerge_diff(doc, '{}', automerge_heads(doc))",
  '(SELECT count(*) FROM automerge_conflicts(doc))',
  "(SELECT count(*) FROM automerge_blame(doc, '{text}'))",
  'automerge_fork_at(doc, automerge_heads(typed))',
  'automerge_save(doc)',
  "automerge_update(doc, '{}')",
  "automerge_set(typed, '{copy}', pasted)",
];

/** @type {(sqlstate: string) => (error: unknown) => void} */
const expectError = (sqlstate) => (error) => assert.equal(Object(error).code, sqlstate);

/** @param {Client} db */
async function benchmarkRefusals(db) {
  const rows = [];
  for (const [name, bytes] of Object.entries(bombs())) {
    const time = await bestTime(() =>
      db.query('SELECT $1::bytea::automerge', [bytes]).then(() => assert.fail(name), expectError('53400')),
    );
    rows.push([name, String(bytes.length), figure(time)]);
  }
  printTable('Refusing input (target: 100 ms at most)', ['Input', 'bytes', 'ms'], rows);
}

/** @type {(db: Client, expression: string, timeout: number) => Promise<number>} */
async function timeWithin(db, expression, timeout) {
  await db.query(`SET statement_timeout = ${timeout}`);
  const start = performance.now();
  await db.query(`SELECT (${expression}) IS NULL FROM large`).catch(expectError('57014'));
  const elapsed = performance.now() - start;
  await db.query('RESET statement_timeout');
  return elapsed;
}

/** @param {Client} db */
async function benchmarkCancels(db) {
  await db.query(`CREATE TABLE large (typed automerge, pasted automerge, doc automerge, save bytea, changes bytea);
                  SET default_toast_compression = lz4`);
  await db.query(
    `INSERT INTO large SELECT typed, pasted, doc, automerge_save(doc), automerge_changes_bytes(typed)
     FROM CAST($1::bytea AS automerge) typed, automerge_from_jsonb((
       SELECT jsonb_build_object('prose', string_agg(md5(i::text), ' '), 'list', jsonb_agg(jsonb_build_object('id', i)))
       FROM generate_series(1, 300000) i)) pasted, merge(typed, pasted) doc`,
    [cached('keys-500k', GENERATED['keys-500k'])],
  );
  const rows = [];
  for (const expression of EXPRESSIONS) {
    const whole = await timeWithin(db, expression, 0);
    let longest = 0;
    for (const share of [0.05, 0.2, 0.35, 0.5, 0.65, 0.8]) {
      const timeout = Math.ceil(whole * share);
      longest = Math.max(longest, (await timeWithin(db, expression, timeout)) - timeout);
    }
    rows.push([expression, figure(whole), figure(longest)]);
  }
  printTable(
    'Cancelling at six points, on 11 million operations and 500,000 changes (target: 100 ms at most)',
    ['Expression', 'ms uncancelled', 'longest wait, ms'],
    rows,
  );
}

/** @param {Client} db */
export async function benchmarkLimits(db) {
  await benchmarkRefusals(db);
  await benchmarkCancels(db);
}

// Tiny inputs that describe huge work, damaged stored values, and cancellation. How soon a refusal or a cancel
// takes effect is measured by the benchmark.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { bombs } from '../support/bombs.js';
import { hashOf, Writer } from '../support/changes.js';
import {
  blob,
  changeChunk,
  documentChunk,
  join,
  longList,
  nulls,
  repeated,
  unsigned,
} from '../support/chunks.js';
import { connectTo, newDatabase } from '../support/database.js';
import { randomHistory } from '../support/history.js';
import { Random } from '../support/random.js';
import { RAW_FUNCTIONS } from '../support/raw-values.js';

const db = await newDatabase();
await db.query(RAW_FUNCTIONS);
const usage = (column) => db.value(`SELECT ${column}::float8 FROM automerge_memory_usage()`);

const BOMBS = bombs();
for (const [name, bytes] of Object.entries(BOMBS)) {
  test(`refused without being expanded: ${name}`, async () => {
    await db.query('SELECT automerge_memory_reset()');
    await db.refusal('53400', 'SELECT $1::bytea::automerge', bytes);
    await db.refusal('53400', 'SELECT merge($2::bytea::automerge, $1::bytea)', bytes, longList(5));
    assert.ok((await usage('peak_allocated_bytes')) < 2 ** 20 + 4 * bytes.length);
    assert.equal(await usage('allocated_bytes'), 0);
  });
}

test('an input that inflates too far is given a lower bound', async () => {
  await db.query("BEGIN; SET LOCAL pg_automerge.max_load_memory = '10MB'");
  const { detail } = await db
    .refusal('53400', 'SELECT $1::bytea::automerge', BOMBS['a deflated change'])
    .finally(() => db.query('ROLLBACK'));
  assert.equal(detail, 'The estimate is at least 10241 kB, with 1048576 bytes inflated.');
});

test('free memory goes back to the system when a transaction ends', async (t) => {
  if (process.env.SANITIZE) return t.skip("ASan replaces glibc's allocator, and holds on to freed memory");
  const backend = await connectTo(db);
  const status = `/proc/${await backend.value('SELECT pg_backend_pid()')}/status`;
  const residentKilobytes = () => Number(/^RssAnon:\s*(\d+)/m.exec(readFileSync(status, 'utf8'))[1]);
  await db.query(`CREATE TABLE cards AS SELECT automerge_from_jsonb(jsonb_build_object('cards', jsonb_agg(card))) AS doc
                  FROM (SELECT n, 'card ' || n AS title FROM generate_series(1, 100000) n) card`);
  const read = () => backend.query('SELECT pg_column_size(doc::bytea::automerge::jsonb) FROM cards');

  // The second time, the allocator has learnt to keep blocks of these sizes.
  await backend.query('SET pg_automerge.trim_threshold = -1');
  await read();
  await read();
  await backend.query("BEGIN; SET LOCAL pg_automerge.trim_threshold = '1MB'");
  const kept = residentKilobytes();
  await backend.query('COMMIT');
  assert.ok(residentKilobytes() < kept - 5000, `${residentKilobytes()} kB of ${kept} kB`);
});

test('the default limit admits twenty million operations', async () => {
  assert.equal(
    await db.value("SELECT $1::bytea::automerge::bytea::automerge #>> '{l,-1}' IS NULL", longList(2e7)),
    true,
  );
});

test('chunks that add nothing, and text that is only compared, count towards the limit', async () => {
  await db.query('CREATE TABLE note AS SELECT automerge_from_jsonb(\'{"text": "a"}\') AS doc');
  await db.query("SET pg_automerge.max_load_memory = '1MB'");
  for (const expression of [
    "merge(doc, decode(repeat('856f4a83b81a9544000400000000', 500000), 'hex'))",
    "automerge_update(doc, jsonb_build_object('text', repeat('xy', 500000)))",
  ]) {
    await db.query('SELECT automerge_memory_reset()');
    await db.refusal('53400', `SELECT ${expression} FROM note`);
    assert.ok((await usage('peak_allocated_bytes')) < 2 ** 21);
  }
  await db.query('RESET pg_automerge.max_load_memory');
});

test('spans and patches that repeat too many marks are refused', async () => {
  const writer = new Writer('aa');
  const obj = writer.id();
  const ops = [{ action: 'makeText', key: 'text' }];
  const add = (op) =>
    ops.push({ obj, elemId: ops.length > 1 ? writer.id(ops.length - 1) : '_head', insert: true, ...op });
  for (let i = 0; i < 20000; i++) {
    add({ action: 'markBegin', name: `comment ${i}`, value: true, expand: false });
    add({ action: 'set', value: 'x' });
  }
  await db.query('CREATE TABLE marked AS SELECT $1::bytea::automerge AS doc', [writer.change(ops)]);
  for (const expression of [
    "automerge_spans(doc, '{text}')",
    "automerge_diff(doc, '{}', automerge_heads(doc))",
  ]) {
    await db.query('SELECT automerge_memory_reset()');
    await db.refusal('54000', `SELECT ${expression} FROM marked`);
    assert.ok((await usage('peak_allocated_bytes')) < 1.1 * 2 ** 30);
  }
});

/** A change that writes "k" this many times at once, in a new map under a key. */
const rivals = (count, parentKey) =>
  changeChunk({
    ops: {
      0x01: [nulls(1), repeated(count, '00')],
      0x02: [nulls(1), repeated(count, '01')],
      0x15: [repeated(1, blob(parentKey)), repeated(count, '016b')],
      0x34: unsigned(count + 1),
      0x42: ['7f00', repeated(count, '01')],
      0x56: repeated(count + 1, '00'),
      0x70: repeated(count + 1, '00'),
    },
  });

/** An actor with a long author makes a text, and types this many letters into it, each in a change. */
function typedByLongAuthor(count) {
  const ops = { 0x15: '7f0174', 0x34: '01', 0x42: '7f04', 0x56: '7f00', 0x70: '7f00' };
  const start = changeChunk({ ops, extra: ['01', blob(Buffer.alloc(400_000, 'a'))] });
  const typist = Object.assign(new Writer('aa'), { seq: 1, counter: 1, heads: [hashOf(start)] });
  const letter = { action: 'set', obj: '1@aa', elemId: '_head', insert: true, value: 'x' };
  return join(
    start,
    Array.from({ length: count }, () => typist.change([letter])),
  );
}

test('rows that would repeat gigabytes are refused before any is written', async () => {
  await db.query('CREATE TABLE repeats AS SELECT $1::bytea::automerge typed, $2::bytea::automerge rivals', [
    typedByLongAuthor(5000),
    rivals(5000, Buffer.alloc(1e6, 'k')),
  ]);
  await db.query("SET temp_file_limit = '1MB'");
  for (const call of ["blame(typed, '{t}')", 'conflicts(rivals)']) {
    await db.refusal('54000', `SELECT FROM repeats, automerge_${call}`);
  }
  // This one is not validated, since finding its real head would take hashing gigabytes.
  const wordy = documentChunk({
    actors: ['aa'],
    heads: ['11'.repeat(32)],
    changes: { 0x01: repeated(2000, '00'), 0x35: repeated(2000, blob(Buffer.alloc(1e6, 'm'))) },
    ops: {},
    headRows: unsigned(1999),
  });
  for (const name of ['changes', 'changes_meta']) {
    await db.refusal('54000', `SELECT FROM automerge_${name}(from_raw_value($1))`, wordy);
  }
  await db.query('RESET temp_file_limit');
});

test('rows that pass 1 GB in any other way are refused there', async () => {
  // Each level is a conflict, whose winner is shown with all that it holds.
  const writer = new Writer('aa');
  const ops = [];
  for (let level = 0; level < 600; level++) {
    const obj = level === 0 ? '_root' : writer.id(ops.length - 1);
    ops.push({ action: 'set', obj, key: 'k', value: null }, { action: 'makeMap', obj, key: 'k' });
  }
  ops.push({ action: 'set', obj: writer.id(ops.length - 1), key: 'k', value: 'x'.repeat(4e6) });
  await db.query("SET temp_file_limit = '1025MB'");
  await db.refusal('54000', 'SELECT FROM automerge_conflicts($1::bytea::automerge)', writer.change(ops));
  await db.query('RESET temp_file_limit');
});

test('a timeout passes through, and leaves nothing behind', async () => {
  await db.query('CREATE TABLE big AS SELECT $1::bytea::automerge AS doc', [longList(2e7)]);
  await db.query('SET statement_timeout = 20');
  await db.refusal('57014', 'SELECT pg_column_size(doc::jsonb) FROM big');
  await db.query('RESET statement_timeout');
  assert.equal(await usage('allocated_bytes'), 0);
});

test('a stored value damaged on disk is an error or a harmless wrong read', async (t) => {
  await db.query(`
    CREATE FUNCTION outcome(expression text, doc automerge, other automerge) RETURNS text LANGUAGE plpgsql AS $$
    BEGIN
      EXECUTE format('SELECT length((%s)::text)', expression) USING doc, other;
      RETURN 'read';
    EXCEPTION WHEN OTHERS THEN
      RETURN SQLSTATE;
    END $$`);
  const { saves } = randomHistory(new Random(3), 120);
  const outcomes = await db.rows(
    `SELECT outcome(expression, from_raw_value(set_byte(bytes, place, get_byte(bytes, place) # (1 << place % 8))), other), count(*)
     FROM raw_value($1::bytea::automerge) bytes, CAST($2::bytea AS automerge) other,
          generate_series(0, length(bytes) - 1) place, unnest($3::text[]) expression GROUP BY 1`,
    saves[0],
    saves[1],
    [
      '$1::jsonb',
      '$1::bytea',
      'automerge_change_count($1)',
      'automerge_changes_bytes($1)',
      '$1 || $2',
      '$2 || $1',
      '$1 || $2::bytea',
    ],
  );
  t.diagnostic(JSON.stringify(outcomes));
  assert.deepEqual(outcomes.map(({ outcome }) => outcome).sort(), ['XX000', 'read']);
  assert.equal(await usage('allocated_bytes'), 0);
});

import assert from 'node:assert/strict';
import { test } from 'node:test';
import { actorId, hashOf, Writer } from '../support/changes.js';
import { newDatabase } from '../support/database.js';

const db = await newDatabase();
const version = Number(await db.value('SHOW server_version_num'));
let received = [];
db.on('notification', ({ payload }) => received.push(payload));
await db.query('LISTEN "Docs"');

/** The payloads of one statement, with `seq` left out. */
async function payloads(sql, ...values) {
  received = [];
  await db.query(sql, values);
  return received.map((payload) => payload.replace(/,"seq":\d+/, ''));
}

async function expect(payload, sql, ...values) {
  assert.deepEqual(await payloads(sql, ...values), payload ? [JSON.stringify(payload)] : []);
}

const watch = (table, keys) =>
  db.query(
    `CREATE TRIGGER t AFTER INSERT OR UPDATE OR DELETE ON ${table} FOR EACH ROW EXECUTE FUNCTION automerge_notify('Docs', ${keys})`,
  );
const change = (number) => new Writer(actorId(number)).change([{ action: 'set', key: 'k', value: true }]);
const [a, b] = [change(1), change(2)];
const [one, both] = [[hashOf(a)], [hashOf(a), hashOf(b)].sort()];

test('insert, update and delete', async () => {
  await db.query(`CREATE DOMAIN note AS automerge;
                  CREATE TABLE notes (id int, gone automerge, body automerge, tag text, extra note);
                  ALTER TABLE notes DROP gone`);
  await watch('notes', 'tag, id');
  const [table, key] = ['public.notes', { tag: null, id: 9 }];
  const update = (columns, keys = { key }) => ({ table, op: 'UPDATE', ...keys, columns });

  await expect(
    { table, op: 'INSERT', key, columns: { body: { heads: one }, extra: { heads: null } } },
    'INSERT INTO notes VALUES (9, $1::bytea)',
    a,
  );
  await expect(null, 'UPDATE notes SET body = merge(body, $1::bytea)', a);
  await expect(
    update({ body: { heads: both, prev_heads: one } }),
    'UPDATE notes SET body = merge(body, $1::bytea)',
    b,
  );
  await expect(null, 'UPDATE notes SET body = $1::bytea', Buffer.concat([b, a]));
  await expect(update({ extra: { heads: [], prev_heads: null } }), "UPDATE notes SET extra = '\\x'");
  const moved = { tag: 'x', id: 9 };
  await expect(update({}, { key: moved, old_key: key }), "UPDATE notes SET tag = 'x'");
  await expect(
    { table, op: 'DELETE', key: moved, columns: { body: { prev_heads: both }, extra: { prev_heads: [] } } },
    'DELETE FROM notes',
  );
});

test('equal payloads all arrive, and a rollback leaves a gap', async () => {
  await db.query('CREATE TABLE plain (id int)');
  await watch('plain', 'id');
  await payloads(
    'INSERT INTO plain VALUES (1), (1); COMMIT; BEGIN; INSERT INTO plain VALUES (1); ROLLBACK; INSERT INTO plain VALUES (1)',
  );
  const seqs = received.map((payload) => JSON.parse(payload).seq);
  assert.deepEqual(seqs, [seqs[0], seqs[0] + 1, seqs[0] + 3]);
  assert.equal(
    received[0],
    `{"table":"public.plain","op":"INSERT","seq":${seqs[0]},"key":{"id":1},"columns":{}}`,
  );
});

test('names and keys stay text, and a partition gives its own name', async () => {
  await db.query(`CREATE TABLE parent ("k""\\" text, "d"",""" automerge) PARTITION BY LIST ("k""\\");
                  CREATE TABLE "a""b" PARTITION OF parent DEFAULT`);
  await watch('parent', `'k"\\'`);
  const text = '"},"op":"DELETE\\\n%s';
  await expect(
    { table: 'public."a""b"', op: 'INSERT', key: { 'k"\\': text }, columns: { 'd","': { heads: null } } },
    'INSERT INTO parent VALUES ($1)',
    text,
  );
});

test('a payload that is too long loses its heads, then its columns, then its key', async () => {
  await db.query('CREATE TABLE wide (id text, doc automerge)');
  await watch('wide', 'id');
  const insert = 'INSERT INTO wide VALUES ($1, $2::bytea)';
  const start = { table: 'public.wide', op: 'INSERT' };
  const manyHeads = (count) => Buffer.concat(Array.from({ length: count }, (_, number) => change(number)));
  assert.equal(JSON.parse(await payloads(insert, '', manyHeads(115))).columns.doc.heads.length, 115);
  await expect(
    { ...start, key: { id: '' }, columns: { doc: {} }, truncated: true },
    insert,
    '',
    manyHeads(120),
  );
  const id = 'x'.repeat(7910);
  await expect({ ...start, key: { id }, truncated: true }, insert, id, a);
  await expect({ ...start, truncated: true }, insert, id + id, a);
});

test('a virtual column is no key', { skip: version < 180000 && 'needs PostgreSQL 18' }, async () => {
  await db.query('CREATE TABLE virtual (id int, doubled int GENERATED ALWAYS AS (id * 2) VIRTUAL)');
  await watch('virtual', 'doubled');
  const error = await db.refusal('22023', 'INSERT INTO virtual VALUES (1)');
  assert.equal(
    error.message,
    'automerge_notify(): key column "doubled" is a virtual generated column (trigger "t")',
  );
});

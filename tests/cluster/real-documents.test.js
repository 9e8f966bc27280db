// Every *.automerge file in the folder that DOCUMENTS names, and in its edge/ folder, against the reference.
import assert from 'node:assert/strict';
import { existsSync, readdirSync, readFileSync } from 'node:fs';
import { test } from 'node:test';
import { newDatabase } from '../support/database.js';
import { buffer, canonical, content, create, load } from '../support/reference.js';

const folder = process.env.DOCUMENTS;
const db = await newDatabase();
await db.query('CREATE TABLE docs (doc automerge)');

const filesIn = (path) =>
  (existsSync(path) ? readdirSync(path) : [])
    .filter((name) => name.endsWith('.automerge'))
    .map((name) => `${path}/${name}`);

async function assertStored(expected) {
  const row = await db.row(
    'SELECT doc::bytea AS bytes, automerge_heads(doc) AS heads, doc::jsonb AS content FROM docs',
  );
  assert.deepEqual(row.heads, expected.getHeads());
  assert.ok(row.bytes.equals(canonical(expected)), 'the bytes differ');
  assert.deepEqual(row.content, content(expected));
}

async function assertBuiltInSlices(changes, sliceCount) {
  await db.query("UPDATE docs SET doc = '\\x'");
  const expected = create();
  const size = Math.ceil(changes.length / sliceCount);
  for (let start = 0; start < changes.length; start += size) {
    const slice = Buffer.concat(changes.slice(start, start + size));
    expected.loadIncremental(slice);
    await db.query('UPDATE docs SET doc = merge(doc, $1::bytea)', [slice]);
  }
  await assertStored(expected);
  expected.free();
}

async function checkFile(file) {
  const bytes = readFileSync(file);
  let expected;
  try {
    expected = load(bytes);
  } catch {
    await db.refusal('22P02', 'SELECT $1::bytea::automerge', bytes);
    return;
  }
  await db.query('TRUNCATE docs');
  await db.query('INSERT INTO docs VALUES ($1::bytea)', [bytes]);
  await assertStored(expected);
  const changes = expected.getChanges([]).map(buffer);
  assert.ok((await db.value('SELECT automerge_changes_bytes(doc) FROM docs')).equals(Buffer.concat(changes)));
  expected.free();
  for (const sliceCount of [1, 5]) await assertBuiltInSlices(changes, sliceCount);
}

test('real documents', { skip: !folder && 'set DOCUMENTS to a folder of .automerge files' }, async (t) => {
  const files = [...filesIn(folder), ...filesIn(`${folder}/edge`)];
  assert.notEqual(files.length, 0);
  for (const file of files) await t.test(file.slice(folder.length + 1), () => checkFile(file));
});

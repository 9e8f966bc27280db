// Values as each release stored them. pg_upgrade and a new library leave tables as they are, so every later
// version must read these.
import assert from 'node:assert/strict';
import { readdirSync, readFileSync } from 'node:fs';
import { test } from 'node:test';
import { decodeChange } from '@automerge/automerge';
import { newDatabase } from '../support/database.js';
import { RAW_FUNCTIONS } from '../support/raw-values.js';
import { buffer, canonical, content, create, load } from '../support/reference.js';

const FOLDER = 'tests/fixtures/stored';
const db = await newDatabase();
await db.query(`${RAW_FUNCTIONS}; CREATE TABLE docs (doc automerge); INSERT INTO docs VALUES (NULL)`);

const place = (value) => db.query('UPDATE docs SET doc = from_raw_value($1)', [value]);
const select = (expression, ...values) => db.value(`SELECT ${expression} FROM docs`, ...values);

/** The length of a leading chunk: nine bytes, then the size of the rest as LEB128. */
function chunkLength(bytes) {
  for (let at = 9, size = 0; ; at++) {
    size += (bytes[at] & 0x7f) << (7 * (at - 9));
    if (bytes[at] < 0x80) return at + 1 + size;
  }
}

/** A change by a new actor who has seen only the first `count` changes. */
function changeAfter(changes, count) {
  const replica = create('ff'.repeat(16));
  replica.loadIncremental(Buffer.concat(changes.slice(0, count)));
  const heads = replica.getHeads();
  replica.put('_root', 'late', count);
  const change = buffer(replica.saveSince(heads));
  replica.free();
  return change;
}

async function assertReadable(value, chunk) {
  const expected = load(chunk);
  const changes = expected.getChanges([]).map(buffer);
  await place(value);
  assert.deepEqual(await select('doc::bytea'), chunk);
  assert.deepEqual(await select('automerge_heads(doc)'), expected.getHeads());
  assert.deepEqual(await select('doc::jsonb'), content(expected));
  assert.deepEqual(await select('automerge_changes_bytes(doc)'), Buffer.concat(changes));

  // Each distance from the end starts hashing at other known hashes.
  for (let behind = 1; behind <= changes.length; behind *= 2) {
    const heads = [decodeChange(changes.at(-behind)).hash];
    assert.deepEqual(
      await select('automerge_changes_bytes(doc, $1)', heads),
      buffer(expected.saveSince(heads)),
    );
    assert.deepEqual(await select('automerge_to_jsonb(doc, $1)', heads), content(expected, heads));
  }
  for (const count of [changes.length >> 1, changes.length]) {
    const change = changeAfter(changes, count);
    const merged = load(Buffer.concat([chunk, change]));
    assert.deepEqual(await select('merge(doc, $1::bytea)::bytea', change), canonical(merged));
    merged.free();
  }
  expected.free();
}

async function loadsToFindRecentChange(value) {
  await place(value);
  const recent = await db.value(
    'SELECT (array_agg(hash))[count(*) - 3] FROM docs, automerge_changes_meta(doc)',
  );
  await db.query('SELECT automerge_memory_reset()');
  await select('automerge_changes_bytes(doc, $1)', [recent]);
  return db.value('SELECT loads::int FROM automerge_memory_usage()');
}

const files = readdirSync(FOLDER, { recursive: true }).filter((file) => file.endsWith('.value'));
assert.notEqual(files.length, 0);

for (const file of files) {
  const value = readFileSync(`${FOLDER}/${file}`);
  const chunk = value.subarray(0, chunkLength(value));
  test(file, () => assertReadable(value, chunk));
  if (!file.includes('known-hashes')) continue;

  test(`${file}: its known hashes spare a load`, async () => {
    assert.equal(await loadsToFindRecentChange(value), 0);
    assert.equal(await loadsToFindRecentChange(chunk), 1);
  });

  test(`${file}: known hashes of a later version are ignored`, () =>
    assertReadable(Buffer.concat([chunk, Buffer.from('ff010203', 'hex')]), chunk));
}

// The recipe of docs/moving-in.md for the Rust extension. The page's other recipes are SQL, which docs.test.js runs.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { newDatabase } from '../support/database.js';
import { eventually } from '../support/eventually.js';
import { blocksOf } from '../support/pages.js';
import { Random } from '../support/random.js';
import { announcedHeads } from '../support/sample-data.js';
import { Typist } from '../support/typist.js';

const DUMP = 'tests/fixtures/rust-extension.sql';

test('a dump of the Rust extension restores, and its objects work', async () => {
  const db = await newDatabase();
  await db.query('DROP EXTENSION pg_automerge');
  const [restore] = blocksOf('docs/moving-in.md', 'sh')[0].code.match(/^psql .*/m);
  execFileSync('sh', ['-c', restore.replace('app.sql', DUMP)], { env: { ...process.env, new: db.database } });

  const dumped = Buffer.from(readFileSync(DUMP, 'utf8').match(/^1\t\\\\x(\w+)$/m)[1], 'hex');
  const content = { title: 'Launch plan', status: 'open', text: 'Hello', votes: 2 };
  assert.deepEqual(await db.row('SELECT doc::bytea, content FROM docs WHERE id = 1'), {
    doc: dumped,
    content,
  });
  assert.deepEqual(await db.value('SELECT to_jsonb(docs) FROM docs WHERE id = 1'), {
    id: 1,
    doc: content,
    content,
  });
  assert.equal(await db.value('SELECT count(*)::int FROM history'), 3);

  const announced = await announcedHeads(db);
  const change = new Typist(new Random(1), dumped).type('moved');
  await db.query('SELECT store(1, $1)', [change.bytes]);
  assert.deepEqual(await db.value('SELECT heads FROM everything'), [change.hash]);
  await eventually(() => assert.deepEqual(announced, [[change.hash]]));

  await db.query('SET enable_seqscan = off');
  for (const [index, filter] of [
    ['by_title', "doc->>'title' = 'moved'"],
    ['by_content', `doc @> '{"title": "moved"}'`],
  ]) {
    const query = `SELECT id FROM docs WHERE ${filter}`;
    assert.match(JSON.stringify(await db.rows(`EXPLAIN ${query}`)), new RegExp(index));
    assert.deepEqual(await db.rows(query), [{ id: 1 }]);
  }
});

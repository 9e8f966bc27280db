// The manual's set-up, as written. Its roles have fixed names, so it gets a database server of its own.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { eventually } from '../support/eventually.js';
import { assertBlocksRun, blocksOf } from '../support/pages.js';
import { newServer } from '../support/server.js';
import { newInstance, newStockClient, newWireClient } from '../support/sync-server.js';
import { signToken } from '../support/tokens.js';

const db = await newServer().start().connect();
assertBlocksRun(blocksOf('docs/sync-server.md', 'pgsql'), db);
const instance = await newInstance({ connectionString: `host=${db.host} dbname=${db.database} user=sync` });
const tokenOf = (sub) => signToken({ role: 'member', sub });

test("a note is its author's alone", async () => {
  const author = await newStockClient(instance, tokenOf('author'));
  const note = author.repo.create({ title: 'Plan' });
  await author.committed(note);
  assert.deepEqual(await db.rows('SELECT * FROM notes'), [
    { id: note.documentId, author: 'author', title: 'Plan' },
  ]);
  const stranger = await newWireClient(instance, tokenOf('stranger'));
  assert.equal((await stranger.request(note.documentId)).type, 'doc-unavailable');
});

test('the log names a grant that was left out, once for a connection', async () => {
  await db.query('REVOKE USAGE ON SCHEMA automerge_store FROM member');
  const author = await newWireClient(instance, tokenOf('author'));
  for (const id of ['first', 'second']) assert.equal((await author.request(id)).type, 'doc-unavailable');
  const complaint = /role "member" may not read: "permission denied for schema automerge_store"/g;
  await eventually(() => assert.equal(instance.log.match(complaint)?.length, 1));
});

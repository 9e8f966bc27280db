// The adapter on a live table.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { eventually } from '../support/eventually.js';
import { assertMirrored, Client, newNotes } from '../support/live.js';
import { codesAndKeys, newAdapter, newFollower } from '../support/repos.js';

const users = await newNotes();
const { root, admin } = users;
const options = { table: 'public.notes', foldAfterMs: 50 };

async function newNote({ repo, storage }) {
  const handle = repo.create({ workspace: 'acme', title: 'Plan', body: '' });
  await storage.persist(handle);
  return handle;
}

test('two repos and SQL edit one row', async () => {
  const [first, second] = [await newFollower(users.editor, options), await newFollower(admin, options)];
  const handle = await newNote(first);
  const other = await second.repo.find(handle.url);
  handle.change((doc) => (doc.body = 'Typed'));
  await admin.rows("UPDATE notes SET status = 'done' WHERE id = $1", handle.documentId);
  await eventually(() => assert.deepEqual([other.doc().body, handle.doc().status], ['Typed', 'done']));
  await eventually(() => assertMirrored(root, ['title', 'status', 'body']));
  assert.equal(await first.repo.storageId(), await second.repo.storageId());

  await admin.rows('DELETE FROM notes WHERE id = $1', handle.documentId);
  await eventually(() => assert.ok(handle.isDeleted() && other.isDeleted()));
  assert.deepEqual([...first.errors, ...second.errors], []);
  assert.deepEqual(await root.rows('TABLE automerge_store.state'), []);
});

test("the table's verdicts are reported at once", async () => {
  const client = await Client.open(
    admin,
    await admin.value("INSERT INTO notes (workspace) VALUES ('acme') RETURNING id"),
  );
  const key = [client.id, 'incremental', 'a'];
  for (const [user, code, fields] of [
    ['stranger', '42501', { title: 'Mine' }],
    ['viewer', '42501', { title: 'Mine' }],
    ['editor', '42501', { locked: true }],
    ['editor', '42501', { workspace: 'other' }],
    ['editor', '23514', { status: 'lost' }],
  ]) {
    const { storage, errors, retries } = newAdapter(users[user], options);
    await storage.save(key, client.fork().set(fields));
    assert.deepEqual([codesAndKeys(errors), retries], [[[code, key]], []]);
    assert.equal((await storage.loadRange([client.id])).length, user === 'stranger' ? 0 : 1);
  }
});

test('a follower finds a save whose writer died before announcing it', async () => {
  const follower = await newFollower(admin, { ...options, foldAfterMs: 0 });
  const handle = await newNote(follower);
  await follower.repo.flush();
  await root.query('SELECT pg_sleep(0.3)');
  const client = await Client.open(admin, handle.documentId);
  await admin.rows(
    "SELECT automerge_store.save($1, $2, of => 'notes', notify => false)",
    client.id,
    client.type('Unheard'),
  );
  await eventually(() => assert.equal(handle.doc().body, 'Unheard'));
});

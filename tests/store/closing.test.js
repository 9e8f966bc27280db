// close(), which repo.shutdown() calls too since automerge-repo 2.6.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { init, save } from '@automerge/automerge';
import { Repo } from '@automerge/automerge-repo';
import { eventually } from '../support/eventually.js';
import {
  headsOf,
  newAdapter,
  newDocumentId,
  newEditor,
  newFollower,
  newUntimedDocument,
} from '../support/repos.js';
import { assertStores, newStore, stored } from '../support/store.js';

const db = await newStore();

test('closing stores the last edits, however often it is called', async () => {
  const { storage, repo, pool, errors } = await newFollower(db);
  await assert.rejects(repo.find(newDocumentId()), /unavailable/);
  const handle = repo.create({ last: true });
  await Promise.all([storage.close(), storage.close()]);
  await assertStores(db, handle.documentId, headsOf(handle));
  await storage.close();
  assert.equal(pool.idleCount, pool.totalCount);
  assert.deepEqual(errors, []);
});

test('closing rejects for as long as it cannot store an edit', async () => {
  const editor = await newEditor(db);
  await db.query(`ALTER ROLE ${editor.user} NOLOGIN`);
  const { storage, errors, retries } = newAdapter(editor);
  const source = new Repo();
  const handle = source.create({ last: true });
  const saving = storage.save([handle.documentId, 'snapshot', 'a'], await source.export(handle.url));
  await eventually(() => assert.equal(retries.length, 1));
  await assert.rejects(storage.close(), /edits that are not stored/);
  await saving;
  await assert.rejects(storage.close(), /edits that are not stored/);

  await db.query(`ALTER ROLE ${editor.user} LOGIN`);
  await storage.close();
  await assertStores(db, handle.documentId, headsOf(handle));
  assert.deepEqual(
    errors.map(({ code }) => code),
    ['28000'],
  );
});

test('the empty document of a deleted handle is no unstored edit', async () => {
  const editor = await newEditor(db);
  await db.query(`ALTER ROLE ${editor.user} NOLOGIN`);
  const { storage, errors, retries } = newAdapter(editor);
  const saving = storage.save([newDocumentId(), 'snapshot', 'a'], save(init()));
  await eventually(() => assert.equal(retries.length, 1));
  await storage.close();
  await saving;
  assert.deepEqual(errors, []);
});

test('shutting down and closing store every edit, also one that comes while the repo flushes', async () => {
  const { storage, repo, errors } = await newFollower(db);
  const handles = [];
  // More than the pool has connections, and than a repo flushes at once.
  for (let count = 0; count < 25; count++) handles.push(await newUntimedDocument(repo, { count }));
  for (const handle of handles) handle.change((doc) => (doc.before = true));
  repo.once('doc-metrics', () => queueMicrotask(() => handles[0].change((doc) => (doc.during = true))));
  await repo.shutdown();
  await storage.close();
  for (const handle of handles) await assertStores(db, handle.documentId, headsOf(handle));
  assert.ok((await stored(db, handles[0].documentId)).content.during);
  assert.deepEqual(errors, []);
});

test('a shutdown waits for the database until close(), which reports the edits', async () => {
  const editor = await newEditor(db);
  const { storage, repo, errors, retries } = await newFollower(editor);
  const handle = await newUntimedDocument(repo, { title: 'first' });
  await db.query(`REVOKE UPDATE ON automerge_store.folded FROM ${editor.user}`);
  handle.change((doc) => (doc.title = 'last'));
  const shutdown = repo.shutdown();
  await eventually(() => assert.equal(retries[0].code, '42501'));
  await assert.rejects(storage.close(), /edits that are not stored/);
  await shutdown;
  assert.deepEqual([errors[0].code, errors[0].key[0]], ['42501', handle.documentId]);
  await assert.rejects(storage.close(), /edits that are not stored/);

  await db.query(`GRANT UPDATE ON automerge_store.folded TO ${editor.user}`);
  await storage.close();
  await assertStores(db, handle.documentId, headsOf(handle));
});

test('closing ends a follow() that is still connecting', async () => {
  const { storage, pool } = newAdapter(db);
  const following = storage.follow(new Repo());
  await storage.close();
  await following;
  assert.equal(pool.idleCount, pool.totalCount);
});

// Moving in from NodeFSStorageAdapter.
import assert from 'node:assert/strict';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { after, test } from 'node:test';
import { Repo } from '@automerge/automerge-repo';
import { NodeFSStorageAdapter } from '@automerge/automerge-repo-storage-nodefs';
import { Random } from '../support/random.js';
import { codesAndKeys, headsOf, newAdapter, newDocumentId, newEditor } from '../support/repos.js';
import { assertStores, newStore, rowsIn } from '../support/store.js';
import { startingDocument, Typist } from '../support/typist.js';

const db = await newStore();
const random = new Random(0);
const root = mkdtempSync(`${tmpdir()}/import.`);
after(() => rmSync(root, { recursive: true }));

test("a repo's folder is imported with its storage id, and again without harm", async () => {
  const files = new NodeFSStorageAdapter(`${root}/whole`);
  const repo = new Repo({ storage: files });
  const { storageId } = await repo.networkSubsystem.peerMetadata;
  const handles = [10, 3000].map((size) => repo.create({ text: random.bytes(size).toString('hex') }));
  for (let count = 0; count < 10; count++) {
    for (const handle of handles) handle.change((doc) => (doc.count = count));
    await repo.flush();
  }
  assert.ok((await files.loadRange([handles[1].documentId, 'incremental'])).length > 1);

  const { storage } = newAdapter(db);
  for (let round = 0; round < 2; round++) {
    const report = await storage.importFromFileSystem(`${root}/whole`);
    assert.deepEqual(report, { documents: 2, values: 1, incomplete: [], errors: [] });
    for (const handle of handles) await assertStores(db, handle.documentId, headsOf(handle));
  }
  assert.equal(await new Repo({ storage }).storageId(), storageId);
});

test('damaged, incomplete and deleted documents are reported, and the rest is kept', async () => {
  const files = new NodeFSStorageAdapter(`${root}/damaged`);
  const [damaged, incomplete, deleted] = [0, 1, 2].map(newDocumentId);
  const typist = new Typist(random, startingDocument(random, 10));
  for (const id of [damaged, incomplete, deleted]) await files.save([id, 'snapshot', 'a'], typist.save());
  const [first, second] = [typist.type(), typist.type()];
  await files.save([damaged, 'incremental', 'good'], first.bytes);
  await files.save([damaged, 'incremental', 'cut'], second.bytes.subarray(0, -1));
  await files.save([incomplete, 'incremental', 'orphan'], second.bytes);
  await db.rows('SELECT automerge_store.remove($1)', deleted);

  const { storage } = newAdapter(db);
  const { errors, ...counts } = await storage.importFromFileSystem(`${root}/damaged`);
  assert.deepEqual(counts, { documents: 2, values: 0, incomplete: [incomplete] });
  assert.deepEqual(Object.fromEntries(errors.map(({ code, key }) => [code, key])), {
    '22P02': [damaged, 'incremental', 'cut'],
    55000: [deleted, 'snapshot', 'a'],
  });
  await assertStores(db, damaged, [first.hash]);
  assert.equal(await rowsIn(db, 'orphans', incomplete), 1);
  await assert.rejects(storage.importFromFileSystem(`${root}/absent`), { code: 'ENOENT' });
});

test('what a denying or failing trigger keeps out is reported, but a missing privilege ends the import', async () => {
  const own = await newStore();
  const files = new NodeFSStorageAdapter(`${root}/denied`);
  const [allowed, denied, failing] = [0, 1, 2].map(newDocumentId);
  for (const id of [allowed, denied, failing])
    await files.save([id, 'snapshot', 'a'], startingDocument(random, 10));
  await files.save(['secret', 'a'], Uint8Array.of(1));
  await own.query(`SET search_path = automerge_store, public;
    CREATE FUNCTION public.deny() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RAISE insufficient_privilege; END';
    CREATE TRIGGER deny BEFORE INSERT ON state FOR EACH ROW WHEN (new.id = '${denied}') EXECUTE FUNCTION deny();
    CREATE TRIGGER deny BEFORE INSERT ON key_values FOR EACH ROW WHEN (new.key[1] = 'secret') EXECUTE FUNCTION deny();
    CREATE FUNCTION public.fail() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN PERFORM FROM absent; END';
    CREATE TRIGGER fail BEFORE INSERT ON folded FOR EACH ROW WHEN (new.id = '${failing}') EXECUTE FUNCTION fail()`);

  const editor = await newEditor(own);
  const { storage } = newAdapter(editor);
  const { documents, errors } = await storage.importFromFileSystem(`${root}/denied`);
  assert.equal(documents, 1);
  assert.equal(await rowsIn(own, 'folded', allowed), 1);
  assert.deepEqual(
    new Set(codesAndKeys(errors)),
    new Set([
      ['42501', ['secret', 'a']],
      ['42501', [denied, 'snapshot', 'a']],
      ['42P01', [failing, 'snapshot', 'a']],
    ]),
  );
  await own.query(`REVOKE SELECT ON folded FROM ${editor.user}`);
  await assert.rejects(storage.importFromFileSystem(`${root}/denied`), { code: '42501' });
});

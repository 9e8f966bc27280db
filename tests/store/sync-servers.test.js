// Sync servers on one database, with clients over WebSockets.
import assert from 'node:assert/strict';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { after, test } from 'node:test';
import { setTimeout } from 'node:timers/promises';
import { hasHeads, splice } from '@automerge/automerge';
import { NodeFSStorageAdapter } from '@automerge/automerge-repo-storage-nodefs';
import { eventually } from '../support/eventually.js';
import { Random, seeds } from '../support/random.js';
import { headsOf, newClient, newSyncServer } from '../support/repos.js';
import { Server } from '../support/server.js';
import { assertStores, newStore, stored } from '../support/store.js';

const folder = mkdtempSync(`${tmpdir()}/sync-servers.`);
process.on('exit', () => rmSync(folder, { recursive: true }));

for (const seed of seeds(1)) {
  test(`two servers and four clients converge through compactions, deletes and restarts, seed ${seed}`, async () => {
    const random = new Random(seed);
    const postgres = new Server().start();
    let db = await postgres.connect();
    await db.query('CREATE EXTENSION pg_automerge_store CASCADE');
    const servers = [await newSyncServer(db), await newSyncServer(db)];
    // Hooks run in order, and the adapters' need the database.
    after(() => postgres.destroy());
    const compactions = new Map();
    for (const { repo } of servers) {
      repo.on('doc-metrics', ({ type, documentId }) => {
        if (type === 'doc-compacted') compactions.set(documentId, (compactions.get(documentId) ?? 0) + 1);
      });
    }
    // Servers keep sync states for the clients that have storage.
    const clients = [];
    for (const index of [0, 1, 2, 3]) {
      const storage = index < 2 ? new NodeFSStorageAdapter(`${folder}/${seed}-${index}`) : undefined;
      clients.push(await newClient(servers[index % 2], { storage }));
    }

    const documents = [];
    for (const letters of [0, 4000, 0, 4000]) {
      const first = random.pick(clients).create({ text: random.bytes(letters).toString('hex'), edits: {} });
      await eventually(() => assertStores(db, first.documentId, headsOf(first)));
      const handles = await Promise.all(clients.map((client) => client.find(first.url)));
      documents.push({ id: first.documentId, handles, edits: {} });
    }
    const [kept, doomed] = [documents.slice(0, 2), documents.slice(2)];

    let count = 0;
    async function editAWhile() {
      for (let round = 0; round < 60; round++) {
        const { handles, edits } = random.pick(random.chance(80) ? kept : doomed);
        const name = `edit ${count++}`;
        edits[name] = true;
        random.pick(handles).change((doc) => {
          doc.edits[name] = true;
          splice(
            doc,
            ['text'],
            random.below(doc.text.length + 1),
            random.below(2),
            random.bytes(30).toString('hex'),
          );
        });
        await setTimeout(random.below(10));
      }
    }

    /** The heads that each server has been told are stored. */
    async function acknowledge() {
      const open = servers.flatMap(({ repo }) =>
        kept.map(({ id }) => ({ repo, id, heads: headsOf(repo.handles[id]) })),
      );
      await Promise.all(open.map(({ repo, id }) => repo.flush([id])));
      return open;
    }

    for (const [index, halt] of [() => postgres.stop(), () => postgres.kill()].entries()) {
      await editAWhile();
      servers[index].repo.delete(doomed[index].id);
      const editing = editAWhile();
      const acknowledged = await acknowledge();
      await halt();
      await editing;
      // Both calls block this process, so the servers have had no chance to send anything again.
      postgres.start();
      for (const { id, heads } of acknowledged) {
        const sql = `SELECT count(automerge_get_change(doc, head)) FROM automerge_store.documents,
                       unnest('{${heads}}'::text[]) head WHERE id = '${id}'`;
        assert.equal(Number(postgres.run('psql', '-XAtc', sql)), heads.length);
      }
    }
    await editAWhile();

    db = await postgres.connect();
    after(() => db.end());
    for (const { id, handles, edits } of kept) {
      await eventually(async () => {
        const row = await stored(db, id);
        assert.deepEqual(row.content.edits, edits);
        for (const handle of [...handles, ...servers.map(({ repo }) => repo.handles[id])]) {
          assert.deepEqual(headsOf(handle), row.heads);
          assert.deepEqual(structuredClone(handle.doc()), row.content);
        }
      });
      assert.ok(compactions.get(id) > 1);
    }
    for (const { id } of doomed) assert.equal(await stored(db, id), undefined);
    assert.equal(await db.value('SELECT count(*)::int FROM automerge_store.orphans'), 0);
    assert.ok(
      await db.value("SELECT count(*) > 0 FROM automerge_store.key_values WHERE key[2] = 'sync-state'"),
    );
    for (const { errors, retries, storage } of servers) {
      await storage.close();
      assert.ok(retries.length > 0);
      // Clients went on editing the deleted documents.
      assert.deepEqual(
        errors.filter(({ code, key }) => code !== '55000' || !doomed.some(({ id }) => id === key[0])),
        [],
      );
    }
  });
}

test('peers receive a change even if a constraint keeps it out of the store', async () => {
  const db = await newStore();
  await db.query("ALTER TABLE automerge_store.folded ADD CHECK (NOT doc ? 'forbidden')");
  const server = await newSyncServer(db);
  const [author, peer] = [await newClient(server), await newClient(server)];
  const handle = author.create({ title: 'allowed' });
  const allowed = headsOf(handle);
  await eventually(() => assertStores(db, handle.documentId, allowed));
  const copy = await peer.find(handle.url);

  handle.change((doc) => (doc.forbidden = true));
  await eventually(() => assert.ok(hasHeads(copy.doc(), headsOf(handle))));
  await eventually(() => assert.equal(server.errors[0].code, '23514'));
  await assert.rejects(server.storage.persist(server.repo.handles[handle.documentId]), { code: '23514' });
  await assertStores(db, handle.documentId, allowed);
});

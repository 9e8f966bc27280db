// Repos that share nothing but the database.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { test } from 'node:test';
import { ImmutableString, save as saveDoc } from '@automerge/automerge';
import { Repo } from '@automerge/automerge-repo';
import { Writer } from '../support/changes.js';
import { eventually } from '../support/eventually.js';
import { Random } from '../support/random.js';
import { headsOf, newAdapter, newDocumentId, newFollower, newUntimedDocument } from '../support/repos.js';
import { assertStores, newStore, rowsIn, save, stored } from '../support/store.js';
import { startingDocument } from '../support/typist.js';

const db = await newStore();
const random = new Random(0);

/** A stored document that is large enough for increments, and for a log. */
const newDocument = (repo) =>
  newUntimedDocument(repo, { ballast: new ImmutableString(random.bytes(10_000).toString('hex')) });

async function edit(repo, handle, key) {
  handle.change((doc) => (doc[key] = true));
  await repo.flush();
}

const editSql = (id, key) =>
  `SELECT FROM automerge_store.documents,
     automerge_store.save(id, automerge_set(doc, '{${key}}', 'true')::bytea) WHERE id = '${id}';`;

const removeSql = (id) => `SELECT automerge_store.remove('${id}');`;

/** Gives SQL that puts the document back as it is now, as a restore or a failover would. */
async function backUp(id) {
  const { bytes } = await stored(db, id);
  return `${removeSql(id)} SELECT automerge_store.save('${id}', '\\x${bytes.toString('hex')}', revive => true);`;
}

/** Cuts the repos off and runs SQL. It blocks this process, so they cannot reconnect in time to hear of it. */
function runUnheard(sql) {
  const cutOff = `SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_activity
                  WHERE datname = current_database() AND pid NOT IN (pg_backend_pid(), ${db.processID});`;
  execFileSync('psql', ['-X', '-vON_ERROR_STOP=1', db.database], { input: cutOff + sql });
}

test("repos see each other's edits and deletions, and edits made in SQL", async () => {
  const [first, second] = [await newFollower(db), await newFollower(db)];
  const here = await newDocument(first.repo);
  const there = await second.repo.find(here.url);
  await Promise.all([
    edit(first.repo, here, 'a'),
    edit(second.repo, there, 'b'),
    db.query(editSql(here.documentId, 'c')),
  ]);
  await eventually(() => {
    for (const handle of [here, there])
      assert.deepEqual(Object.keys(handle.doc()).sort(), ['a', 'b', 'ballast', 'c']);
  });
  await eventually(() => assertStores(db, here.documentId, headsOf(there)));
  assert.deepEqual([...first.errors, ...second.errors], []);

  first.repo.delete(here.url);
  await eventually(() => assert.ok(there.isDeleted()));
});

test('a document that was unavailable opens when it is stored', async () => {
  const { repo } = await newFollower(db);
  const id = newDocumentId();
  await assert.rejects(repo.find(id), /unavailable/);
  await save(db, id, startingDocument(random, 10));
  await eventually(async () => assert.equal((await repo.find(id)).doc().title.val, 'shared'));
});

test('a repo catches up after its connection was lost', async () => {
  const { repo, errors } = await newFollower(db);
  const [edited, removed] = [await newDocument(repo), await newDocument(repo)];
  runUnheard(editSql(edited.documentId, 'missed') + removeSql(removed.documentId));
  await eventually(() => assert.ok(edited.doc().missed && removed.isDeleted()));
  assert.deepEqual(errors, []);
});

test('a document that is deleted and revived at once is kept, with its handle', async () => {
  const { storage, repo, errors } = await newFollower(db);
  for (let round = 0; round < 20; round++) {
    const old = await newDocument(repo);
    const [id, bytes] = [old.documentId, saveDoc(old.doc())];
    repo.delete(id);
    const handle = repo.import(bytes, { docId: id });
    await storage.persist(handle, { revive: true });
    await db.query(editSql(id, 'later'));
    await eventually(() => assert.ok(handle.doc().later));
    await assertStores(db, id, headsOf(handle));
  }
  assert.deepEqual(errors, []);
});

test('an older version that is imported catches up', async () => {
  const [id, bytes] = [newDocumentId(), startingDocument(random, 10)];
  await save(db, id, bytes);
  await db.query(editSql(id, 'newer'));
  const { repo, storage } = await newFollower(db);
  const handle = repo.import(bytes, { docId: id });
  await storage.persist(handle);
  await eventually(() => assert.ok(handle.doc().newer));
});

test('catching up waits for a missing privilege, and not for a document that failed to load', async (t) => {
  const user = `follower_${process.pid}`;
  const grant = `GRANT ALL ON ALL TABLES IN SCHEMA automerge_store TO ${user};`;
  await db.query(`CREATE ROLE ${user} LOGIN; GRANT USAGE ON SCHEMA automerge_store TO ${user}; ${grant}`);
  const { repo, errors, retries } = await newFollower({ ...db, user });
  const revoke = `REVOKE SELECT ON automerge_store.folded FROM ${user};`;
  await db.query(revoke);
  const stuck = newDocumentId();
  await assert.rejects(repo.find(stuck), { code: '42501' });
  // Its timer would keep the process alive.
  t.after(() => repo.handles[stuck].doneLoading());
  await db.query(grant);
  const [id, bytes] = [newDocumentId(), startingDocument(random, 10)];
  await save(db, id, bytes);
  const handle = await repo.find(id);

  runUnheard(revoke + editSql(id, 'missed'));
  // The stuck handle would give up by itself after a minute.
  await eventually(() => assert.ok(retries.some(({ code }) => code === '42501')), 45_000);
  await db.query(grant);
  await eventually(() => assert.ok(handle.doc().missed));
  assert.deepEqual(errors, []);
});

test('a row that moved backwards is healed by the next save', async () => {
  const { repo, errors } = await newFollower(db);
  const handle = await newDocument(repo);
  const restore = await backUp(handle.documentId);
  await edit(repo, handle, 'lost');
  await db.query(restore);
  await edit(repo, handle, 'next');
  await assertStores(db, handle.documentId, headsOf(handle));
  assert.equal(await rowsIn(db, 'orphans', handle.documentId), 0);
  assert.deepEqual(errors, []);
});

test('a row that moved backwards is healed on reconnecting', async () => {
  const { repo } = await newFollower(db);
  const handle = await newDocument(repo);
  const restore = await backUp(handle.documentId);
  await edit(repo, handle, 'lost');
  runUnheard(restore);
  await eventually(() => assertStores(db, handle.documentId, headsOf(handle)));
});

test('without following, increments to such a row wait for the next snapshot', async () => {
  const repo = new Repo({ storage: newAdapter(db).storage });
  const handle = await newDocument(repo);
  const restore = await backUp(handle.documentId);
  await edit(repo, handle, 'lost');
  await db.query(restore);
  await edit(repo, handle, 'next');
  assert.equal(await rowsIn(db, 'orphans', handle.documentId), 1);

  await edit(repo, handle, random.bytes(30_000).toString('hex'));
  await edit(repo, handle, 'compacted');
  await assertStores(db, handle.documentId, headsOf(handle));
});

test('an orphan that could never apply does not reach a repo', async () => {
  const set = (key, fields) => [{ action: 'set', key, value: true, ...fields }];
  const { repo, errors } = await newFollower(db);
  const [id, author] = [newDocumentId(), new Writer('aa')];
  await save(db, id, author.change(set('first')));
  const rival = new Writer('bb', author).change(set('rival'));
  await save(db, id, new Writer('bb', author).change(set('reused'), { deps: ['11'.repeat(32)] }));
  await save(db, id, new Writer('cc', author).change(set('gap'), { seq: 2 }));
  const awaited = author.change(set('second'));
  await save(db, id, new Writer('dd', author).change(set('invalid', { obj: '99@aa' })));

  const handle = await repo.find(id);
  await save(db, id, Buffer.concat([rival, awaited]));
  await eventually(() => assert.deepEqual(handle.doc(), { first: true, rival: true, second: true }));
  await edit(repo, handle, 'own');
  await assertStores(db, id, headsOf(handle));
  assert.deepEqual(errors, []);
});

test('a false notification does no harm', async () => {
  const { repo, errors } = await newFollower(db);
  const handle = await newDocument(repo);
  const id = handle.documentId;
  const payloads = [
    null,
    { id: '__proto__' },
    { op: 'remove', id },
    { id, heads: ['x'] },
    { id, heads: ['0'.repeat(64)] },
  ];
  for (const payload of ['{', ...payloads.map((value) => JSON.stringify(value))])
    await db.rows("SELECT pg_notify('automerge_store', $1)", payload);
  await db.query(editSql(id, 'real'));
  await eventually(() => assert.ok(handle.doc().real));
  assert.deepEqual(errors, []);
});

test('idle documents are folded', async () => {
  const { repo } = await newFollower(db, { foldAfterMs: 50 });
  const handle = await newDocument(repo);
  await edit(repo, handle, 'last');
  const sql = "SELECT doc ? 'last' FROM automerge_store.folded WHERE id = $1";
  await eventually(async () => assert.ok(await db.value(sql, handle.documentId)));
});

// Repos that share nothing but the database.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { test } from 'node:test';
import { ImmutableString, save as saveDoc } from '@automerge/automerge';
import { Repo } from '@automerge/automerge-repo';
import { Digests } from '../../clients/automerge-repo/dist/digests.js';
import { Writer } from '../support/changes.js';
import { newDatabase } from '../support/database.js';
import { eventually } from '../support/eventually.js';
import { Random } from '../support/random.js';
import {
  assertFollows,
  codesAndKeys,
  IS_REPO_2_5,
  editSql,
  headsOf,
  newAdapter,
  newDocumentId,
  newEditor,
  newFollower,
  newUntimedDocument,
} from '../support/repos.js';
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

const removeSql = (id) => `SELECT automerge_store.remove('${id}');`;

const digestOf = (id) => db.value('SELECT automerge_store.digest($1)', id);

async function newStoredId() {
  const id = newDocumentId();
  await save(db, id, startingDocument(random, 10));
  return id;
}

async function evict(repo, id) {
  const handle = repo.handles[id];
  await repo.removeFromCache(id);
  // In 2.5 timers that wait for the old handle would keep the process alive.
  handle.reload();
  handle.doneLoading();
}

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

test('an edit that commits while its document is loading is not missed', async () => {
  const { repo, pool } = await newFollower(db);
  const [id, witness] = [await newStoredId(), await newDocument(repo)];
  // The load has read the store, and its answer is held back until the notification has been handled.
  const query = pool.query.bind(pool);
  pool.query = async (...args) => {
    pool.query = query;
    const result = await query(...args);
    await db.query(editSql(id, 'meanwhile'));
    await assertFollows(db, witness);
    return result;
  };
  const handle = await repo.find(id);
  assert.ok(witness.doc().followed);
  await eventually(() => assert.ok(handle.doc().meanwhile));
});

test('a handle is followed however it came to be open', async () => {
  const { storage, errors } = newAdapter(db);
  const repo = new Repo({ storage, saveDebounceRate: 10 });
  const early = await repo.find(await newStoredId());
  await storage.follow(repo);
  await assertFollows(db, early);

  const { documentId } = early;
  await repo.flush();
  await evict(repo, documentId);
  const reopened = await repo.find(documentId);
  await assertFollows(db, reopened, 'reopened');

  // The repo may tell its storage nothing of these two.
  const { bytes } = await stored(db, documentId);
  await repo.flush();
  await evict(repo, documentId);
  await db.query(editSql(documentId, 'closed'));
  await assertFollows(db, await newDocument(repo));
  await assertFollows(db, repo.import(bytes, { docId: documentId }), 'imported');
  const id = await newStoredId();
  await assertFollows(db, repo.import((await stored(db, id)).bytes, { docId: id }));
  assert.deepEqual(errors, []);
});

test('the digests of handles that are gone are forgotten', async (t) => {
  const repo = new Repo();
  const [kept, evicted, deleted] = [0, 1, 2].map(() => repo.create({ open: true }).documentId);
  const digests = new Digests(repo, assert.fail);
  digests.start();
  t.after(() => digests.stop());
  assert.equal(digests.size, 3);
  await evict(repo, evicted);
  repo.delete(deleted);
  await eventually(() => assert.equal(digests.size, 1));
  assert.equal(digests.idOf(await digestOf(kept)), kept);
});

test('a notification costs no pass over the handles, and no query if its document is not open', async (t) => {
  const { repo, pool } = await newFollower(db);
  const [open, other] = [await newDocument(repo), await newStoredId()];
  const { handles } = repo;
  const areCopied = handles !== repo.handles;
  let passes = 0;
  const counted = new Proxy(handles, { ownKeys: (target) => (passes++, Reflect.ownKeys(target)) });
  t.mock.getter(repo, 'handles', () => (areCopied ? (passes++, handles) : counted));
  const query = t.mock.method(pool, 'query');

  const start = performance.now();
  for (let count = 0; count < 100; count++)
    await db.query(editSql(other, `key${count}`) + editSql(open.documentId, `key${count}`));
  await assertFollows(db, open);
  const surveys = Math.ceil((performance.now() - start) / 1000);
  assert.ok(passes <= surveys, `${passes} passes`);
  assert.ok(query.mock.calls.every((call) => call.arguments[1][0] === open.documentId));
});

test('following a store that is still at 0.1.0 is refused', async () => {
  const old = await newDatabase();
  await old.query("CREATE EXTENSION pg_automerge_store VERSION '0.1.0'");
  const { storage } = newAdapter(old);
  const repo = new Repo({ storage });
  await repo.networkSubsystem.peerMetadata;
  const remedy = /ALTER EXTENSION pg_automerge UPDATE and ALTER EXTENSION pg_automerge_store UPDATE/;
  await assert.rejects(storage.follow(repo), remedy);

  await old.query('ALTER EXTENSION pg_automerge UPDATE; ALTER EXTENSION pg_automerge_store UPDATE');
  await storage.follow(repo);
  await assertFollows(old, await newDocument(repo));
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
  const editor = await newEditor(db);
  const { repo, errors, retries } = await newFollower(editor);
  const grant = `GRANT SELECT ON automerge_store.folded TO ${editor.user};`;
  const revoke = `REVOKE SELECT ON automerge_store.folded FROM ${editor.user};`;
  await db.query(revoke);
  const stuck = newDocumentId();
  await assert.rejects(repo.find(stuck), IS_REPO_2_5 ? { code: '42501' } : /unavailable/);
  assert.deepEqual(codesAndKeys(errors.splice(0)), [['42501', [stuck]]]);
  // Its timer would keep the process alive.
  t.after(() => repo.handles[stuck].doneLoading());
  await db.query(grant);
  const [id, bytes] = [newDocumentId(), startingDocument(random, 10)];
  await save(db, id, bytes);
  const handle = await repo.find(id);

  retries.length = 0;
  runUnheard(revoke + editSql(id, 'missed'));
  // The stuck handle would give up by itself after a minute.
  await eventually(() => assert.ok(retries.some(({ code }) => code === '42501')), 45_000);
  await db.query(grant);
  await eventually(() => assert.ok(handle.doc().missed));
  assert.deepEqual(errors, []);
});

test(
  'a document that failed to load opens once the privilege is granted',
  { skip: IS_REPO_2_5 && 'needs automerge-repo 2.6' },
  async () => {
    const [editor, id] = [await newEditor(db), await newStoredId()];
    const { repo } = await newFollower(editor);
    await db.query(`REVOKE SELECT ON automerge_store.folded FROM ${editor.user}`);
    await assert.rejects(repo.find(id), /unavailable/);
    await db.query(`GRANT SELECT ON automerge_store.folded TO ${editor.user}`);
    await eventually(async () => assert.equal((await repo.find(id)).doc().title.val, 'shared'));
  },
);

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
  const digest = await digestOf(id);
  const payloads = [
    null,
    { digest: '__proto__' },
    { digest: [digest] },
    { op: 'remove', digest },
    { digest, heads: ['x'] },
    { digest, heads: ['0'.repeat(64)] },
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

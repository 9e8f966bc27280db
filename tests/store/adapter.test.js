// What automerge-repo asks of a storage adapter, and the ways in which that can go wrong.
import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import * as Automerge from '@automerge/automerge';
import { Repo } from '@automerge/automerge-repo';
import pg from 'pg';
import { PostgresStorageAdapter, StorageError } from 'pg-automerge-repo';
import { Writer } from '../support/changes.js';
import { connectTo } from '../support/database.js';
import { eventually } from '../support/eventually.js';
import { Random } from '../support/random.js';
import {
  assertFollows,
  headsOf,
  IS_REPO_2_5,
  newAdapter,
  newDocumentId,
  newUntimedDocument,
} from '../support/repos.js';
import { assertStores, newStore, rowsIn, stored } from '../support/store.js';
import { startingDocument, Typist } from '../support/typist.js';

const db = await newStore();
const random = new Random(0);
const newTypist = (letters) => new Typist(random, startingDocument(random, letters));
const ballast = (letters) => new Automerge.ImmutableString(random.bytes(letters / 2).toString('hex'));

test("automerge-repo's own adapter tests, whose ids are no document ids, pass", async () => {
  const { database } = await newStore();
  const report = 'build/adapter-spec.json';
  execFileSync(
    'node_modules/.bin/vitest',
    ['run', '--dir=tests/store', 'spec', '--reporter=json', `--outputFile=${report}`],
    {
      env: { ...process.env, PGDATABASE: database },
    },
  );
  const { numTotalTests, numPassedTests } = JSON.parse(readFileSync(report, 'utf8'));
  assert.deepEqual({ numTotalTests, numPassedTests }, { numTotalTests: 11, numPassedTests: 11 });
});

test('a save resolves only after it has committed', async () => {
  const { storage } = newAdapter(db);
  const [id, typist, blocker] = [newDocumentId(), newTypist(10), await connectTo(db)];
  await blocker.query('BEGIN; LOCK automerge_store.folded');
  let resolved = false;
  const saving = storage.save([id, 'snapshot', 'a'], typist.save()).then(() => (resolved = true));
  const waiting =
    "SELECT count(*)::int FROM pg_locks WHERE NOT granted AND relation = 'automerge_store.folded'::regclass";
  await eventually(async () => assert.equal(await db.value(waiting), 1));
  assert.equal(resolved, false);
  await blocker.query('COMMIT');
  await saving;
  await assertStores(db, id, typist.doc.getHeads());
});

test('single changes may overlap and arrive in any order', async () => {
  const { storage, errors } = newAdapter(db);
  const [id, typist] = [newDocumentId(), newTypist(20_000)];
  const chunks = [typist.save(), ...Array.from({ length: 200 }, () => typist.type().bytes)];
  await Promise.all(
    random.shuffled(chunks).map((chunk, n) => storage.save([id, 'incremental', `${n}`], chunk)),
  );
  await assertStores(db, id, typist.doc.getHeads());
  assert.deepEqual(errors, []);
});

test('a snapshot with an orphan is stored, and the orphan waits in the database', async () => {
  const { storage, errors } = newAdapter(db);
  const [id, typist] = [newDocumentId(), newTypist(10)];
  const start = Automerge.load(typist.save());
  const [withheld, orphan] = [typist.type(), typist.type()];
  const [snapshot] = Automerge.applyChanges(start, [orphan.bytes]);
  await storage.save([id, 'snapshot', 'a'], Automerge.save(snapshot));
  assert.equal(await rowsIn(db, 'orphans', id), 1);
  await assertStores(db, id, Automerge.getHeads(snapshot));

  assert.equal((await storage.loadRange([id, 'snapshot'])).length, 1);
  assert.deepEqual(await storage.loadRange([id, 'incremental']), []);
  assert.deepEqual(await storage.loadRange([newDocumentId(), 'snapshot']), []);
  const loaded = await new Repo({ storage }).storageSubsystem.loadDoc(id);
  assert.deepEqual(Automerge.getHeads(loaded), Automerge.getHeads(snapshot));
  await storage.save([id, 'incremental', 'b'], withheld.bytes);
  await assertStores(db, id, [orphan.hash]);
  assert.deepEqual(errors, []);
});

for (const [size, letters, saves, kinds] of [
  ['small', 0, 10, ['doc-compacted']],
  ['large', 8000, 60, ['doc-compacted', 'doc-saved']],
]) {
  test(`compaction of a ${size} document removes nothing`, async () => {
    const { storage, errors } = newAdapter(db);
    const repo = new Repo({ storage });
    const handle = await newUntimedDocument(repo, { ballast: ballast(letters) });
    const seen = new Set();
    repo.on('doc-metrics', ({ type }) => seen.add(type));
    for (let count = 0; count < saves; count++) {
      handle.change((doc) => (doc.count = count));
      await repo.flush();
      await assertStores(db, handle.documentId, headsOf(handle));
    }
    assert.deepEqual([...seen].sort(), kinds);
    assert.equal((await new Repo({ storage }).find(handle.url)).doc().count, saves - 1);
    assert.deepEqual(errors, []);
  });
}

test('what the database refuses is reported with its bytes, and does not reject', async () => {
  const { storage, errors } = newAdapter(db);
  const [key, bytes] = [[newDocumentId(), 'incremental', 'a'], Uint8Array.of(1, 2, 3)];
  await storage.save(key, bytes);
  assert.ok(errors[0] instanceof StorageError);
  assert.deepEqual(
    errors.map(({ code, key, data }) => ({ code, key, data })),
    [{ code: '22P02', key, data: bytes }],
  );
  assert.equal(await rowsIn(db, 'state', key[0]), 0);
});

test('a document that is too deep for jsonb is refused at once', async () => {
  const { storage, errors, retries } = newAdapter(db);
  const [key, writer] = [[newDocumentId(), 'incremental', 'a'], new Writer('aa')];
  const levels = Array.from({ length: 1001 }, (_, depth) => ({
    action: 'makeMap',
    obj: depth ? writer.id(depth - 1) : '_root',
    key: 'inner',
  }));
  await storage.save(key, writer.change(levels));
  assert.deepEqual([errors.map(({ code }) => code), retries], [['54000'], []]);
});

test('throwing from onError rejects the save, and ends the process if the repo made it', async () => {
  const own = await newStore();
  await own.query('ALTER TABLE automerge_store.folded ADD CHECK (false)');
  const run = (statement) => {
    const program = `
      import { Repo } from '@automerge/automerge-repo';
      import pg from 'pg';
      import { PostgresStorageAdapter } from 'pg-automerge-repo';
      const pool = new pg.Pool({ database: '${own.database}', allowExitOnIdle: true });
      const storage = new PostgresStorageAdapter(pool, { onError: (error) => { throw error; } });
      ${statement}`;
    return spawnSync(process.execPath, ['--input-type=module', '-e', program], { encoding: 'utf8' });
  };
  const saving = `storage.save(['${newDocumentId()}', 'snapshot', 'a'], Uint8Array.of(1, 2, 3))`;
  assert.equal(run(`${saving}.catch((error) => console.log(error.code))`).stdout, '22P02\n');
  const { status, stderr } = run('new Repo({ storage }).create({ refused: true })');
  assert.equal(status, 1);
  assert.match(stderr, /StorageError: could not save/);
});

test(
  'persist() stores the whole document of a handle on a part of it',
  { skip: IS_REPO_2_5 && 'needs automerge-repo 2.6' },
  async () => {
    const { storage } = newAdapter(db);
    const handle = new Repo().create({ title: 'whole', cards: [{ title: 'part' }] });
    for (const path of [['cards', 0], ['title'], ['absent']]) {
      handle.change((doc) => (doc.last = path[0]));
      await storage.persist(handle.sub(...path));
      await assertStores(db, handle.documentId, headsOf(handle));
    }
  },
);

test('a save waits for a missing privilege', async () => {
  const user = `editor_${process.pid}`;
  await db.query(`CREATE ROLE ${user} LOGIN; GRANT USAGE ON SCHEMA automerge_store TO ${user}`);
  const { storage, errors, retries } = newAdapter({ ...db, user });
  const [id, typist] = [newDocumentId(), newTypist(10)];
  const saving = storage.save([id, 'snapshot', 'a'], typist.save());
  await eventually(() => assert.equal(retries[0].code, '42501'));
  await db.query(`GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA automerge_store TO ${user}`);
  await saving;
  await assertStores(db, id, typist.doc.getHeads());
  assert.deepEqual(errors, []);
});

test('a late save does not bring a deleted document back, but persist() may', async () => {
  const { storage, errors } = newAdapter(db);
  const repo = new Repo({ storage, saveDebounceRate: 10 });
  const handle = repo.create({ title: 'first' });
  const id = handle.documentId;
  await storage.save([id, 'sync-state', 'peer'], Uint8Array.of(1));
  await eventually(() => assertStores(db, id, headsOf(handle)));
  const [bytes, heads] = [Automerge.save(handle.doc()), headsOf(handle)];

  repo.delete(id);
  // 2.5 goes on to save the emptied handle.
  if (IS_REPO_2_5) await once(repo, 'doc-metrics');
  await eventually(async () => assert.equal(await stored(db, id), undefined));
  await storage.save([id, 'snapshot', 'late'], bytes);
  await storage.save([id, 'sync-state', 'late'], Uint8Array.of(1));
  assert.deepEqual(await storage.loadRange([id]), []);
  assert.deepEqual(
    errors.map(({ code }) => code),
    ['55000'],
  );

  const again = repo.import(bytes, { docId: id });
  await assert.rejects(storage.persist(again), { code: '55000' });
  await storage.persist(again, { revive: true });
  await assertStores(db, id, heads);
});

test('repos that start together agree on the storage id', async () => {
  const own = await newStore();
  const repos = [0, 1, 2, 3].map(() => new Repo({ storage: newAdapter(own).storage }));
  const ids = await Promise.all(
    repos.map(async (repo) => (await repo.networkSubsystem.peerMetadata).storageId),
  );
  const id = await own.value("SELECT convert_from(value, 'UTF8') FROM automerge_store.key_values");
  assert.deepEqual(ids, [id, id, id, id]);
});

test('keys stay text', async () => {
  const { storage } = newAdapter(db);
  const key = [`'); --`, '{"a",b}\\', 'NULL', '', '%'];
  await storage.save(key, Uint8Array.of(0, 255));
  assert.deepEqual(await storage.loadRange(key.slice(0, 2)), [{ key, data: Uint8Array.of(0, 255) }]);
});

test('a pool that would corrupt bytes or starve is refused', async () => {
  assert.throws(() => new PostgresStorageAdapter(new pg.Pool({ binary: true })), /corrupts bytea/);
  const pool = new pg.Pool({ database: db.database, max: 2 });
  const [first, second] = [0, 1].map(() => new PostgresStorageAdapter(pool));
  await first.follow(new Repo());
  await assert.rejects(second.follow(new Repo()), /a connection for each repo/);
  await first.close();
  await second.follow(new Repo());
  await second.close();
  await pool.end();
});

test('a pool just for listening needs no spare connection', async () => {
  const [pool, listenPool] = [0, 1].map(() => new pg.Pool({ database: db.database, max: 1 }));
  const [first, second] = [0, 1].map(() => new PostgresStorageAdapter(pool, { listenPool }));
  const repo = new Repo({ storage: first });
  await first.follow(repo);
  await assert.rejects(second.follow(new Repo()), /a connection for each repo/);
  await assertFollows(db, await newUntimedDocument(repo, { title: 'heard' }));
  await first.close();
  await Promise.all([pool.end(), listenPool.end()]);
});

// Which errors the adapter waits out, and which it lays on one document.
import assert from 'node:assert/strict';
import { writeFileSync } from 'node:fs';
import { describe, test } from 'node:test';
import { setTimeout } from 'node:timers/promises';
import * as Automerge from '@automerge/automerge';
import { connectTo } from '../support/database.js';
import { eventually } from '../support/eventually.js';
import {
  assertFollows,
  codesAndKeys,
  headsOf,
  newAdapter,
  newDocumentId,
  newEditor,
  newFollower,
  newUntimedDocument,
} from '../support/repos.js';
import { newServer } from '../support/server.js';
import { assertStores, newStore } from '../support/store.js';

const DOC = Automerge.from({ title: 'plan' });
const [BYTES, HEADS] = [Automerge.save(DOC), Automerge.getHeads(DOC)];
// Longer than the adapter pauses in all before it gives up on a document.
const PATIENCE_MS = 7000;

const keyOf = (id) => [id, 'snapshot', 'a'];

const trigger = (db, table, condition, statement) =>
  db.query(`CREATE FUNCTION ${table}_trigger() RETURNS trigger LANGUAGE plpgsql
              AS $$ BEGIN ${statement}; RETURN new; END $$;
            CREATE TRIGGER test BEFORE INSERT OR UPDATE ON automerge_store.${table}
              FOR EACH ROW WHEN (${condition}) EXECUTE FUNCTION ${table}_trigger()`);

const limitTime = (db) => db.query(`ALTER DATABASE ${db.database} SET statement_timeout = '500ms'`);

const onFolding = (statement) => (db, id) => trigger(db, 'folded', `new.id = '${id}'`, statement);

// What is wrong with one document, its SQLSTATE, and whether the adapter has to try again to be sure.
const FAULTS = [
  [
    "a trigger's denial",
    '42501',
    false,
    onFolding("RAISE insufficient_privilege USING MESSAGE = 'permission denied for table folded'"),
  ],
  ["a trigger's own SQLSTATE", 'U0001', false, onFolding("RAISE SQLSTATE 'U0001'")],
  ["a trigger's assertion", 'P0004', false, onFolding('ASSERT false')],
  ['a limit', '54000', false, onFolding("PERFORM repeat('x', 2000000000)")],
  ['a trigger that always calls for a retry', '40001', true, onFolding('RAISE serialization_failure')],
  ['a trigger that fails', '42P01', true, onFolding('PERFORM FROM absent')],
  [
    'a timeout',
    '57014',
    true,
    (db, id) => limitTime(db).then(() => onFolding('PERFORM pg_sleep(60)')(db, id)),
  ],
];

/** Starts a save, which must outlast the obstacle. */
async function assertWaits(db, config, code, clear) {
  const { storage, errors, retries } = newAdapter(config, { table: config.table });
  const id = config.id ?? newDocumentId();
  const saving = storage.save(keyOf(id), BYTES);
  await eventually(() => assert.equal(retries[0].code, code));
  await setTimeout(code === '57014' ? 2 * PATIENCE_MS : PATIENCE_MS);
  await clear();
  await saving;
  assert.deepEqual(errors, []);
  await assertStores(db, id, HEADS, config.table);
}

// These spend their time waiting.
describe('a save', { concurrency: true }, () => {
  for (const [name, code, isRetried, setUp] of FAULTS) {
    test(`is refused for ${name}, and others go on`, async () => {
      const db = await newStore();
      const [id, other] = [newDocumentId(), newDocumentId()];
      await setUp(db, id);
      const { storage, errors, retries } = newAdapter(await newEditor(db));
      await storage.save(keyOf(id), BYTES);
      assert.deepEqual(codesAndKeys(errors), [[code, keyOf(id)]]);
      assert.equal(errors[0].data, BYTES);
      assert.equal(retries.length, Number(isRetried));

      await storage.save(keyOf(other), BYTES);
      await assertStores(db, other, HEADS);
      assert.deepEqual(await db.rows('SELECT id FROM automerge_store.state'), [{ id: other }]);
    });
  }

  test("waits for a privilege that is missing under a live table's policy", async () => {
    const db = await newStore();
    const editor = await newEditor(db);
    await db.query(`
      CREATE TABLE members AS SELECT;
      CREATE TABLE notes (id text PRIMARY KEY);
      GRANT ALL ON notes TO ${editor.user};
      ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
      CREATE POLICY test ON notes USING (EXISTS (SELECT FROM members));
      SELECT automerge_store.attach('notes')`);
    const grant = () => db.query(`GRANT SELECT ON members TO ${editor.user}`);
    await assertWaits(db, { ...editor, table: 'notes' }, '42501', grant);
  });

  test('waits for a trigger that fails every document', async () => {
    const db = await newStore();
    await trigger(db, 'folded', 'true', 'PERFORM FROM public.audit');
    await assertWaits(db, db, '42P01', () => db.query('CREATE TABLE audit ()'));
  });

  test('waits for the store to be installed', async () => {
    const db = await newStore();
    await db.query('DROP EXTENSION pg_automerge_store');
    await assertWaits(db, db, '42883', () => db.query('CREATE EXTENSION pg_automerge_store'));
  });

  for (const [name, lock] of [
    ['its document', (id) => `SELECT automerge_store.save('${id}', '')`],
    ['a table', () => 'LOCK automerge_store.folded IN SHARE MODE'],
  ]) {
    test(`waits through timeouts for a lock on ${name}`, async () => {
      const db = await newStore();
      const [id, blocker] = [newDocumentId(), await connectTo(db)];
      await limitTime(db);
      await blocker.query(`BEGIN; ${lock(id)}`);
      await assertWaits(db, { ...db, id }, '57014', () => blocker.query('ROLLBACK'));
    });
  }

  test('waits for a database that is closed to logins, whose SQLSTATE is that of a removal', async () => {
    const db = await newStore();
    const admin = await connectTo({});
    const allow = (allowed) => admin.query(`ALTER DATABASE ${db.database} ALLOW_CONNECTIONS ${allowed}`);
    await allow(false);
    await assertWaits(db, db, '55000', () => allow(true));
  });
});

test('a save waits for a wrong password', async () => {
  const server = newServer();
  writeFileSync(`${server.host}/data/pg_hba.conf`, 'local all postgres trust\nlocal all all scram-sha-256\n');
  const db = await server.start().connect();
  await db.query('CREATE EXTENSION pg_automerge_store CASCADE');
  const editor = { ...(await newEditor(db)), password: 'new' };
  await db.query(`ALTER ROLE ${editor.user} PASSWORD 'old'`);
  const { storage, errors, retries } = newAdapter(editor);
  const id = newDocumentId();
  const saving = storage.save(keyOf(id), BYTES);
  await eventually(() => assert.equal(retries[0].code, '28P01'));
  await db.query(`ALTER ROLE ${editor.user} PASSWORD 'new'`);
  await saving;
  await assertStores(db, id, HEADS);
  assert.deepEqual(errors, []);
});

test('a denial ends persisting, catching up, removing and storing a value alike', async () => {
  const db = await newStore();
  const editor = await newEditor(db);
  const { storage, repo, errors, retries } = await newFollower(editor);
  const [denied, other] = [await newUntimedDocument(repo, DOC), await newUntimedDocument(repo, DOC)];
  const id = denied.documentId;
  await trigger(db, 'state', `new.id = '${id}'`, 'RAISE insufficient_privilege');
  await trigger(db, 'key_values', `new.key[1] = '${id}'`, 'RAISE insufficient_privilege');
  const stored = headsOf(denied);
  denied.change((doc) => (doc.title = 'denied'));

  await assert.rejects(storage.persist(denied), { name: 'StorageError', code: '42501' });
  await assert.rejects(storage.save([id, 'value'], BYTES), { code: '42501' });
  await storage.save([id, 'sync-state', 'peer'], BYTES);
  await assert.rejects(storage.removeRange([id]), { code: '42501' });
  assert.deepEqual(codesAndKeys(errors.splice(0)), [
    ['42501', [id, 'sync-state', 'peer']],
    ['42501', [id]],
  ]);
  assert.deepEqual(retries, []);

  // On reconnecting, the repo finds that the store is behind, and sends its document.
  await db.rows('SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE usename = $1', editor.user);
  await eventually(() => assert.deepEqual(codesAndKeys(errors), [['42501', [id]]]));
  await assertFollows(db, other);
  await assertStores(db, id, stored);

  await db.query('DROP TRIGGER test ON automerge_store.state');
  await storage.close();
  await assertStores(db, id, headsOf(denied));
});

test('catching up gives up on a document that cannot be read', async () => {
  const db = await newStore();
  const editor = await newEditor(db);
  await db.query(`CREATE TABLE notes (id text PRIMARY KEY, title text); GRANT ALL ON notes TO ${editor.user};
                  SELECT automerge_store.attach('notes', '{title}')`);
  const { repo, errors } = await newFollower(editor, { table: 'notes' });
  const [unreadable, other] = [await newUntimedDocument(repo, DOC), await newUntimedDocument(repo, DOC)];
  const id = unreadable.documentId;
  await db.query(`
    ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
    CREATE POLICY test ON notes USING (CASE WHEN id = '${id}' THEN length(title) / 0 = 0 ELSE true END);
    UPDATE notes SET title = 'later'`);
  await eventually(() => assert.equal(other.doc().title, 'later'));
  await eventually(() => assert.deepEqual(codesAndKeys(errors), [['22012', [id]]]));
});

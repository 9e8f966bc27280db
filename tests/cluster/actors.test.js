// A backend goes on with its own actors, and never issues two changes with one actor and seq.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { test } from 'node:test';
import { Writer } from '../support/changes.js';
import { connectTo, newDatabase } from '../support/database.js';
import { Random, seeds } from '../support/random.js';
import { content, withLoaded } from '../support/reference.js';

const COUNTER = `automerge_set('\\x', '{n}', '0', as_type => 'counter')`;
const INCREMENT = `automerge_increment(doc, '{n}')`;

/** A database whose table has this many documents, each a counter at 0. */
async function newCounters(count = 1) {
  const db = await newDatabase();
  await db.query(`CREATE TABLE docs AS SELECT id, ${COUNTER} AS doc FROM generate_series(1, ${count}) id`);
  return db;
}

const increment = (db) => db.query(`UPDATE docs SET doc = ${INCREMENT}`);
const actorCounts = (db) =>
  db.value('SELECT array_agg(DISTINCT (automerge_stats(doc)).actors::int) FROM docs');
const bytesOf = (db, expression = 'doc') => db.value(`SELECT (${expression})::bytea FROM docs`);

/** All these versions merge, here and in the reference, and the counter has had this many increments. */
async function assertMerge(db, versions, expected) {
  const sql = 'SELECT merge_agg(bytes::automerge)::jsonb FROM unnest($1::bytea[]) bytes';
  assert.deepEqual(await db.value(sql, versions), { n: expected });
  withLoaded(versions[0], (doc) => {
    for (const version of versions) doc.loadIncremental(version);
    assert.deepEqual(withLoaded(doc.save(), content), { n: expected });
  });
}

test('documents that are edited in rounds have one actor for each backend', async () => {
  const db = await newCounters(300);
  const other = await connectTo(db);
  for (let round = 0; round < 5; round++) for (const backend of [db, other]) await increment(backend);
  assert.deepEqual(await actorCounts(db), [2]);
});

test('an actor goes on after many changes by others', async () => {
  const db = await newCounters();
  const other = await connectTo(db);
  await other.query(`DO $$ BEGIN FOR i IN 1..1000 LOOP UPDATE docs SET doc = ${INCREMENT}; END LOOP; END $$`);
  await increment(db);
  assert.deepEqual(await actorCounts(db), [2]);
  await assertMerge(db, [await bytesOf(db)], 1001);
});

for (const [form, statement] of Object.entries({
  'lock the row first': `SELECT FROM docs FOR UPDATE; UPDATE docs SET doc = ${INCREMENT}`,
  upsert: `INSERT INTO docs VALUES (1, '\\x') ON CONFLICT (id) DO UPDATE SET doc = automerge_increment(docs.doc, '{n}')`,
})) {
  test(`writers that contend for a row keep their actors if they ${form}`, async () => {
    const db = await newCounters();
    await db.query('ALTER TABLE docs ADD PRIMARY KEY (id)');
    const backends = [db, await connectTo(db), await connectTo(db)];
    await Promise.all(
      backends.map(async (backend) => {
        for (let i = 0; i < 100; i++) await backend.query(statement);
      }),
    );
    assert.deepEqual(await actorCounts(db), [3]);
    await assertMerge(db, [await bytesOf(db)], 300);
  });
}

test('a change that escapes a rollback still merges', async () => {
  const db = await newCounters();
  const escaped = [];
  for (const [begin, rollback] of [
    ['BEGIN', 'ROLLBACK'],
    ['BEGIN; SAVEPOINT s', 'ROLLBACK TO s; COMMIT'],
    ['', ''],
  ]) {
    await db.query(begin);
    escaped.push(await bytesOf(db, INCREMENT));
    await db.query(rollback);
    await increment(db);
  }
  assert.deepEqual(await actorCounts(db), [4]);
  await assertMerge(db, [...escaped, await bytesOf(db)], 6);
});

test('an edit that fails, or changes nothing, costs no actor', async () => {
  const db = await newCounters();
  await db.refusal('22023', `SELECT automerge_increment(doc, '{absent}') FROM docs`);
  await db.query(`SELECT automerge_increment(doc, '{n}', 0) FROM docs`);
  await increment(db);
  assert.deepEqual(await actorCounts(db), [1]);
});

test('a restored dump takes edits that merge with those made since it was taken', async () => {
  const db = await newCounters();
  const dump = execFileSync('pg_dump', ['--data-only', db.database]);
  await increment(db);
  const lost = await bytesOf(db);
  await db.query('TRUNCATE docs');
  execFileSync('psql', ['-Xq', '-vON_ERROR_STOP=1', db.database], { input: dump });
  await increment(db);
  await assertMerge(db, [lost, await bytesOf(db)], 2);
});

test("an actor does not go on from another's change under its id", async () => {
  const db = await newCounters();
  const first = await db.row('SELECT actor, hash FROM docs, automerge_changes_meta(doc)');
  await bytesOf(db, INCREMENT);
  const forger = Object.assign(new Writer(first.actor), { seq: 1, counter: 1, heads: [first.hash] });
  await db.query('UPDATE docs SET doc = merge(doc, $1::bytea)', [
    forger.change([{ action: 'set', key: 'k', value: 1 }]),
  ]);
  await increment(db);
  assert.deepEqual(await actorCounts(db), [2]);
});

test('each author has an actor, and edits without an author have another', async () => {
  const db = await newCounters();
  const authors = ['a1', null, 'b2', 'A1', 'a1', null, 'b2'];
  for (const author of authors) {
    await db.query(`UPDATE docs SET doc = automerge_increment(doc, '{n}', author => $1)`, [author]);
  }
  assert.deepEqual(await actorCounts(db), [3]);
  const actors = await db.value('SELECT ARRAY(SELECT actor FROM docs, automerge_changes_meta(doc))');
  withLoaded(await bytesOf(db), (doc) => {
    const named = actors.map((actor) => doc.getAuthorForActor(actor) ?? null);
    assert.deepEqual(named, [null, 'a1', null, 'b2', 'a1', 'a1', null, 'b2']);
  });
});

test('parallel workers share no actor with their leader', async () => {
  const db = await newCounters();
  await db.query(`
    CREATE TABLE copies WITH (parallel_workers = 2) AS SELECT doc FROM docs, generate_series(1, 300);
    SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET parallel_leader_participation = off`);
  const { 'QUERY PLAN': plan } = await db.row(
    `EXPLAIN (ANALYZE, VERBOSE, FORMAT JSON) CREATE TABLE edits AS SELECT ${INCREMENT} AS doc FROM copies`,
  );
  assert.ok(plan[0].Plan['Workers Launched'] > 0);
  assert.match(plan[0].Plan.Plans[0].Output[0], /automerge_increment/);
  await increment(db);
  assert.deepEqual(await actorCounts(db), [1]);
  await assertMerge(
    db,
    [await bytesOf(db), ...(await db.value('SELECT array_agg(doc::bytea) FROM edits'))],
    301,
  );
});

test('a backend that edits more documents than it remembers goes on in most of them', async () => {
  const db = await newCounters(18_000);
  await increment(db);
  const continued = await db.value('SELECT count(*)::int FROM docs WHERE (automerge_stats(doc)).actors = 1');
  assert.ok(continued > 12_000 && continued <= 16_384, `${continued}`);
});

for (const seed of seeds(5)) {
  test(`edits, copies, merges and old versions by two backends all merge: ${seed}`, async () => {
    const random = new Random(seed);
    const db = await newCounters();
    const backends = [db, await connectTo(db)];
    const versions = [await bytesOf(db)];
    const some = () => (random.chance(70) ? versions.at(-1) : random.pick(versions));
    for (let edit = 0; edit < 100; edit++) {
      const sql = `SELECT automerge_increment(merge($1::automerge, $2::bytea), '{n}', author => $3)::bytea`;
      versions.push(
        await random
          .pick(backends)
          .value(sql, some(), random.chance(20) ? some() : null, random.pick([null, 'aa'])),
      );
    }
    await assertMerge(db, versions, 100);
  });
}

// docs/scaling.md on a coordinator, two shards and a replica. Each block's first line says where it runs.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { connectTo, newDatabase } from '../support/database.js';
import { eventually } from '../support/eventually.js';
import { assertBlocksRun, blocksOf } from '../support/pages.js';
import { Random } from '../support/random.js';
import { caughtUp, newServer } from '../support/server.js';
import { startingDocument, Typist, WRITES } from '../support/typist.js';

const coordinator = await newDatabase();
await coordinator.query('DROP EXTENSION pg_automerge');
const shardServers = [newServer().start(), newServer().start()];
const shards = await Promise.all(shardServers.map((server) => server.connect()));
const replica = await newServer().follow(shardServers[0]).start().connect();

test('the page', async () => {
  const places = {
    'On the coordinator': [coordinator],
    'On each shard': shards,
    'On a replica of shard 0': [replica],
  };
  const hosts = shards.map(({ host }, index) => `-vshard_${index}=${host}`);
  for (const block of blocksOf('docs/scaling.md', 'pgsql')) {
    for (const db of places[block.code.match(/^-- (.*)/)[1]]) {
      if (db === replica) await caughtUp(replica, shards[0]);
      assertBlocksRun([block], db, hosts);
    }
  }
  for (const shard of shards) assert.equal(await shard.value('SELECT count(*)::int FROM docs'), 1);
});

async function remoteSql(statement) {
  const plan = await coordinator.rows(`EXPLAIN (VERBOSE) ${statement}`);
  return plan.map((row) => row['QUERY PLAN']).findLast((line) => line.includes('Remote SQL'));
}

test('what is pushed down, and what is not', async () => {
  const fetchesDocuments = /Remote SQL: SELECT [^(]*doc[^(]* FROM/;
  for (const filter of [`doc @> '{"a": 1}'`, `doc @? '$.a'`, `doc @@ '$.a > 0'`]) {
    assert.match(await remoteSql(`SELECT id FROM docs WHERE ${filter}`), /SELECT id FROM public.docs WHERE/);
    assert.deepEqual(await coordinator.rows(`SELECT id FROM docs WHERE ${filter}`), [{ id: 'plan' }]);
  }
  for (const filter of [`doc->>'a' = '1'`, `doc#>'{a}' = '1'`, `doc ? 'a'`])
    assert.match(await remoteSql(`SELECT id FROM docs WHERE ${filter}`), fetchesDocuments);
  assert.match(await remoteSql(`SELECT doc->>'a' FROM docs`), fetchesDocuments);

  const update = `UPDATE docs SET doc = merge(doc, '\\x'::bytea) WHERE id = 'plan'`;
  for (const [preparation, statement] of [
    [
      'CREATE TABLE inbox (id text, change bytea)',
      'UPDATE docs SET doc = merge(doc, change) FROM inbox WHERE docs.id = inbox.id',
    ],
    ['ALTER SERVER shard_0 OPTIONS (DROP extensions)', update],
    [
      `CREATE TRIGGER t AFTER UPDATE ON docs FOR EACH ROW EXECUTE FUNCTION automerge_notify('docs', 'id')`,
      update,
    ],
    [`ALTER TABLE docs ADD a text GENERATED ALWAYS AS (doc->>'a') STORED`, update],
  ]) {
    await coordinator.query(`BEGIN; ${preparation}`);
    assert.match(await remoteSql(statement), /FOR UPDATE/);
    await coordinator.query('ROLLBACK');
  }
});

test('a second writer fails with 40001, unless both queue on the coordinator', async () => {
  const random = new Random(1);
  const start = startingDocument(random, 10);
  await WRITES.update(coordinator, 'plan', { bytes: start });
  const other = await connectTo(coordinator);
  const write = (db) => WRITES.update(db, 'plan', new Typist(random, start).type());
  const someoneWaitsOn = (db) =>
    eventually(async () => assert.ok(await db.value('SELECT bool_or(NOT granted) FROM pg_locks')));

  await coordinator.query('BEGIN');
  await write(coordinator);
  const failing = assert.rejects(write(other), { code: '40001' });
  await someoneWaitsOn(shards[0]);
  await coordinator.query('COMMIT');
  await failing;

  const count = () => shards[0].value('SELECT automerge_change_count(doc)::int FROM docs');
  const before = await count();
  await Promise.all(
    [coordinator, other].map(async (db) => {
      for (let made = 0; made < 20; made++) {
        await db.query(`BEGIN; SELECT pg_advisory_xact_lock(hashtextextended('plan', 0))`);
        await write(db);
        await db.query('COMMIT');
      }
    }),
  );
  assert.equal(await count(), before + 40);
});

// Documents through streaming and logical replication.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { withFooter } from '../support/changes.js';
import { eventually } from '../support/eventually.js';
import {
  addRows,
  announcedHeads,
  assertIndexed,
  assertWritable,
  LONG,
  retitle,
  SCHEMA,
  snapshot,
} from '../support/sample-data.js';
import { caughtUp, newServer } from '../support/server.js';

const primaryServer = newServer({ settings: { wal_level: 'logical' } }).start();
const primary = await primaryServer.connect();
await primary.query(`CREATE EXTENSION pg_automerge; ${SCHEMA}; CREATE PUBLICATION everything FOR ALL TABLES`);
await addRows(primary);

test('a streaming replica reads what the primary writes, and takes writes once promoted', async () => {
  const replica = await newServer().follow(primaryServer).start().connect();
  await retitle(primary, 'streamed');
  await caughtUp(replica, primary);
  assert.deepEqual(await snapshot(replica), await snapshot(primary));
  await assertIndexed(replica, 'streamed');

  assert.ok(await replica.value('SELECT pg_promote()'));
  await assertWritable(replica);
});

const subscriberServer = newServer({ settings: { wal_retrieve_retry_interval: '100ms' } }).start();
const subscriberAdmin = await subscriberServer.connect();

async function subscribe(name, options) {
  await subscriberAdmin.query(`CREATE DATABASE ${name}`);
  const db = await subscriberServer.connect(name);
  await db.query(`CREATE EXTENSION pg_automerge; ${SCHEMA}`);
  await db.query(`CREATE SUBSCRIPTION ${name} CONNECTION 'host=${primaryServer.host} dbname=postgres'
                  PUBLICATION everything WITH (${options})`);
  await eventually(async () =>
    assert.ok(await db.value("SELECT every(srsubstate = 'r') FROM pg_subscription_rel")),
  );
  return db;
}

async function assertFollows(subscriber) {
  const expected = await snapshot(primary);
  await eventually(async () => assert.deepEqual(await snapshot(subscriber), expected));
}

for (const format of ['text', 'binary']) {
  test(`logical replication as ${format}`, async () => {
    const subscriber = await subscribe(`as_${format}`, `binary = ${format === 'binary'}`);
    await assertFollows(subscriber);

    await subscriber.query('ALTER TABLE docs ENABLE ALWAYS TRIGGER announce');
    const announced = await announcedHeads(subscriber);
    const written = await retitle(primary, format);
    await eventually(() => assert.deepEqual(announced, [written.getHeads()]));
    await assertIndexed(subscriber, format);

    // A merge that adds nothing keeps its TOAST pointer, so the document is not sent again.
    await primary.query('UPDATE docs SET doc = merge(doc, doc), note = $1', [format]);
    await primary.query('INSERT INTO docs SELECT max(id) + 1, merge_agg(doc) FROM docs WHERE id <> $1', [
      LONG,
    ]);
    await assertFollows(subscriber);
    await subscriber.query(`DROP SUBSCRIPTION as_${format}`);
  });
}

test("a document over the subscriber's memory limit waits until the limit is raised", async () => {
  const subscriber = await subscribe('limited', 'binary = true');
  await subscriber.query('SELECT automerge_memory_reset()');
  await subscriber.query("ALTER DATABASE limited SET pg_automerge.max_load_memory = '1kB'");
  await subscriber.query(`SELECT pg_terminate_backend(pid, 10000) FROM pg_stat_subscription`);
  await retitle(primary, 'held back');
  await eventually(() =>
    assert.match(
      readFileSync(`${subscriberServer.host}/log`, 'utf8'),
      /exceeds "pg_automerge.max_load_memory"/,
    ),
  );
  await subscriber.query('ALTER DATABASE limited RESET pg_automerge.max_load_memory');
  await assertFollows(subscriber);
});

test('REPLICA IDENTITY FULL finds a row by its history', async () => {
  const table = 'CREATE EXTENSION pg_automerge; CREATE TABLE keyless (doc automerge)';
  await primary.query('CREATE DATABASE keyless');
  const publisher = await primaryServer.connect('keyless');
  await publisher.query(
    `${table}; ALTER TABLE keyless REPLICA IDENTITY FULL; CREATE PUBLICATION keyless FOR TABLE keyless`,
  );
  await subscriberAdmin.query('CREATE DATABASE keyless');
  const subscriber = await subscriberServer.connect('keyless');
  await subscriber.query(table);
  await subscriber.query(`CREATE SUBSCRIPTION keyless CONNECTION 'host=${primaryServer.host} dbname=keyless'
                          PUBLICATION keyless WITH (copy_data = false)`);
  await publisher.query(`
    INSERT INTO keyless SELECT automerge_from_jsonb('{"n": 1}') FROM generate_series(1, 3);
    INSERT INTO keyless SELECT automerge_from_jsonb(jsonb_build_object('n', 2, 'text', string_agg(md5(i::text), '')))
      FROM generate_series(1, 1000) i;
    UPDATE keyless SET doc = automerge_set(doc, '{edited}', 'true') WHERE ctid IN ('(0,2)', '(0,4)');
    DELETE FROM keyless WHERE ctid = '(0,3)'`);
  const all = 'SELECT automerge_heads(doc) FROM keyless ORDER BY doc';
  const expected = await publisher.rows(all);
  assert.equal(expected.length, 3);
  await eventually(async () => assert.deepEqual(await subscriber.rows(all), expected));

  // What 0.1.0 let in must not stop a subscription.
  await publisher.query('SET check_function_bodies = off');
  await publisher.query('INSERT INTO keyless VALUES ($1)', [Buffer.concat(withFooter('0101ab02'))]);
  await eventually(async () => assert.equal((await subscriber.rows(all)).length, 4));
});

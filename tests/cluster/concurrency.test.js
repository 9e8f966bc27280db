// Sixteen clients write to one row. Every change whose commit was acknowledged must be there at the end.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { connectTo, newDatabase } from '../support/database.js';
import { eventually } from '../support/eventually.js';
import { Random } from '../support/random.js';
import { content, load, withLoaded } from '../support/reference.js';
import { newServer } from '../support/server.js';
import { startingDocument, Typist, WRITES } from '../support/typist.js';

const WRITERS = 16;
const CHANGES_EACH = 6;
const SERIALIZATION_FAILURE = '40001';
const TABLE = 'CREATE TABLE docs (id int PRIMARY KEY, doc automerge NOT NULL)';

// Too large for its row, so that every write also replaces TOAST data.
const start = startingDocument(new Random(0), 4000);
const newTypists = () =>
  Array.from({ length: WRITERS }, (_, index) => new Typist(new Random(index + 1), start));

async function assertHoldsExactly(db, id, changes) {
  const expected = load(start);
  expected.loadIncremental(Buffer.concat(changes.map((change) => change.bytes)));
  const row = await db.row(
    'SELECT doc::bytea AS bytes, doc::jsonb AS content, automerge_change_count(doc)::int AS count FROM docs WHERE id = $1',
    id,
  );
  assert.equal(row.count, 1 + changes.length);
  assert.deepEqual(row.content, content(expected));
  withLoaded(row.bytes, (stored) => assert.deepEqual(stored.getHeads(), expected.getHeads()));
  expected.free();
}

const db = await newDatabase();
await db.query(TABLE);
const monitor = await connectTo(db);
const connections = await Promise.all(Array.from({ length: WRITERS }, () => connectTo(db)));
const waitingForLock = () =>
  monitor.value(
    `SELECT count(*)::int FROM pg_stat_activity WHERE datname = current_database() AND wait_event_type = 'Lock'`,
  );

let rows = 0;
for (const level of ['read committed', 'repeatable read', 'serializable']) {
  for (const [form, write] of Object.entries(WRITES)) {
    test(`${form} under ${level}`, async () => {
      const id = ++rows;
      const acknowledged = [];
      let retries = 0;

      async function work(typist, connection) {
        await connection.query(
          `SET default_transaction_isolation = '${level}'; SET synchronous_commit = off`,
        );
        for (let made = 0; made < CHANGES_EACH; made++) {
          const change = typist.type();
          for (;;) {
            try {
              await write(connection, id, change, typist);
              if (typist.random.chance(40)) await typist.pull(connection, id);
              break;
            } catch (error) {
              if (error.code !== SERIALIZATION_FAILURE) throw error;
              retries++;
            }
          }
          acknowledged.push(change);
        }
      }

      // All queue behind an open transaction, so that their first writes are certain to collide.
      await db.query('INSERT INTO docs VALUES ($1, $2::bytea)', [id, start]);
      await db.query('BEGIN; UPDATE docs SET doc = doc');
      const working = Promise.all(newTypists().map((typist, index) => work(typist, connections[index])));
      await eventually(async () => assert.equal(await waitingForLock(), WRITERS));
      await db.query('COMMIT');
      await working;

      if (level === 'read committed') assert.equal(retries, 0);
      else assert.ok(retries >= WRITERS);
      assert.equal(acknowledged.length, WRITERS * CHANGES_EACH);
      await assertHoldsExactly(db, id, acknowledged);
    });
  }
}

test('a server killed in mid-load recovers every acknowledged change', async () => {
  const KILLS = 3;
  const server = newServer({ initdb: ['--data-checksums'] }).start();
  let admin = await server.connect();
  await admin.query(`CREATE EXTENSION pg_automerge; ${TABLE}`);
  await admin.query('INSERT INTO docs VALUES (1, $1::bytea)', [start]);
  const clients = newTypists().map((typist, index) => ({ typist, write: Object.values(WRITES)[index % 3] }));
  const acknowledged = [];

  // A change that got no answer may or may not have been committed, so it is sent again.
  async function send(client, connection) {
    client.unanswered ??= client.typist.type();
    await client.write(connection, 1, client.unanswered, client.typist);
    acknowledged.push(client.unanswered);
    client.unanswered = null;
  }

  async function workUntilCutOff(client, connection) {
    try {
      for (;;) {
        await send(client, connection);
        if (client.typist.random.chance(20)) await client.typist.pull(connection, 1);
      }
    } catch (error) {
      assert.match(
        `${error.code} ${error.message}`,
        /57P01|ECONNRESET|EPIPE|Connection terminated|not queryable/,
      );
    }
  }

  for (let round = 0; round < KILLS; round++) {
    const target = acknowledged.length + 100;
    const opened = await Promise.all(clients.map(() => server.connect()));
    const working = Promise.all(clients.map((client, index) => workUntilCutOff(client, opened[index])));
    const killing = eventually(() => assert.ok(acknowledged.length >= target)).then(() => server.kill());
    await Promise.all([working, killing]);
    assert.ok(clients.some((client) => client.unanswered));

    admin = await server.start().connect();
    const stored = new Set(
      await admin.value('SELECT array_agg(hash) FROM docs, automerge_changes_meta(doc)'),
    );
    assert.deepEqual(
      acknowledged.filter((change) => !stored.has(change.hash)),
      [],
    );
  }

  for (const client of clients) await send(client, admin);
  await assertHoldsExactly(admin, 1, acknowledged);
  assert.equal(readFileSync(`${server.host}/log`, 'utf8').match(/automatic recovery/g).length, KILLS);
});

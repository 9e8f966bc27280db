// follow() behind PgBouncer, and on connections that are slow or silent.
import assert from 'node:assert/strict';
import { after, describe, test } from 'node:test';
import { setTimeout } from 'node:timers/promises';
import { Repo } from '@automerge/automerge-repo';
import pg from 'pg';
import oldestPg from 'pg-8.11';
import { connectTo } from '../support/database.js';
import { eventually } from '../support/eventually.js';
import { assertFollows, newAdapter, newFollower, newUntimedDocument } from '../support/repos.js';
import { newStore } from '../support/store.js';
import { newPooler, newRelay } from './sockets.js';

const REMEDY = /pooler in transaction mode.*`listenPool`/;
const NOTIFICATION = 'A'.charCodeAt(0);

const newDocument = (repo) => newUntimedDocument(repo, { title: 'plan' });

const through = ({ host }, { database }) => ({ host, database });

/** Its idle connections keep nothing alive, and a follower gives back its own on closing. */
const newListenPool = ({ host, database }, Pool = pg.Pool) =>
  new Pool({ host, database, max: 1, allowExitOnIdle: true });

const newSlowNotifier = () => newRelay((data) => data[0] === NOTIFICATION && setTimeout(600));

/** Runs a query on so many different server connections of a pooler. */
async function onServerConnections(config, count, sql) {
  const clients = await Promise.all(Array.from({ length: count }, () => connectTo(config)));
  for (const client of clients) await client.query('BEGIN');
  const rows = await Promise.all(clients.map((client) => client.rows(sql)));
  for (const client of clients) await client.query('COMMIT');
  return rows.flat();
}

const assertNoneListens = async (config, count) =>
  assert.deepEqual(await onServerConnections(config, count, 'SELECT pg_listening_channels()'), []);

for (const [default_pool_size, server_round_robin] of [
  [1, 0],
  [5, 0],
  [5, 1],
]) {
  const name = `${default_pool_size} server connections${server_round_robin ? ' in turn' : ''}`;
  test(`follow() is refused in transaction mode with ${name}, and leaves none listening`, async () => {
    const pooler = await newPooler({ pool_mode: 'transaction', default_pool_size, server_round_robin });
    const config = through(pooler, await newStore());
    await onServerConnections(config, default_pool_size, 'SELECT');
    const { storage, pool } = newAdapter(config);
    let isBusy = true;
    after(() => (isBusy = false));
    const keepBusy = async () => {
      while (isBusy) await pool.query('SELECT pg_sleep(random() / 200)');
    };
    await assert.rejects(storage.follow(new Repo()), REMEDY);
    const traffic = [keepBusy(), keepBusy()];
    for (let round = 0; round < 5; round++) await assert.rejects(storage.follow(new Repo()), REMEDY);
    isBusy = false;
    await Promise.all(traffic);
    await assertNoneListens(config, default_pool_size);
  });
}

test('a notification that the pooler happens to pass on does not count', async () => {
  const db = await newStore();
  const pooler = await newPooler(
    { pool_mode: 'transaction', default_pool_size: 1 },
    (await newSlowNotifier()).host,
  );
  const listenPool = newListenPool(through(pooler, db));
  let passedOn = 0;
  listenPool.on('connect', (client) => client.on('notification', () => passedOn++));
  await assert.rejects(newAdapter(db, { listenPool }).storage.follow(new Repo()), REMEDY);
  assert.ok(passedOn > 0);
});

test('a slow server is not taken for a pooler', async () => {
  const db = await newStore();
  const { repo } = await newFollower(through(await newSlowNotifier(), db));
  await assertFollows(db, await newDocument(repo));
});

test('a listenPool makes transaction mode work, unless it leads to another database', async () => {
  const db = await newStore();
  const config = through(await newPooler({ pool_mode: 'transaction', default_pool_size: 1 }), db);
  const { repo, errors } = await newFollower(config, { listenPool: newListenPool(db) });
  await assertFollows(db, await newDocument(repo));
  assert.deepEqual(errors, []);
  await assert.rejects(newFollower(config, { listenPool: newListenPool(await newStore()) }), /same database/);
});

// These wait for heartbeats.
describe('a follower', { concurrency: true }, () => {
  async function followInSessionMode() {
    const db = await newStore();
    const pooler = await newPooler({ pool_mode: 'session', default_pool_size: 5 });
    const follower = await newFollower(through(pooler, db));
    const handle = await newDocument(follower.repo);
    await assertFollows(db, handle, 'first');
    return { ...follower, db, pooler, handle };
  }

  test('keeps its connection in session mode', async () => {
    const { db, pool, handle, errors, retries } = await followInSessionMode();
    let dropped = 0;
    pool.on('release', (error) => (dropped += Number(Boolean(error))));
    await setTimeout(12_000);
    await assertFollows(db, handle);
    assert.deepEqual({ dropped, errors, retries }, { dropped: 0, errors: [], retries: [] });
  });

  test('reports transaction mode after a reconnect, and catches up when that is put right', async () => {
    const { db, pooler, handle, errors } = await followInSessionMode();
    await pooler.admin.query("SET pool_mode = 'transaction'");
    await pooler.admin.query(`KILL ${db.database}`);
    await pooler.admin.query(`RESUME ${db.database}`);
    await eventually(() => assert.match(errors[0].message, REMEDY), 9000);
    await pooler.admin.query("SET pool_mode = 'session'");
    await assertFollows(db, handle);
  });

  test('reports a pooler that changes its mode under an open connection', async () => {
    const { db, pooler, errors } = await followInSessionMode();
    await pooler.admin.query("SET pool_mode = 'transaction'");
    await eventually(() => assert.match(errors[0].message, REMEDY));
    await assertNoneListens(through(pooler, db), 5);
  });

  for (const [name, { Pool }] of [
    ['the oldest pg', oldestPg],
    ['the newest pg', pg],
  ]) {
    test(`replaces a connection that has gone silent, with ${name}`, async () => {
      const [db, relay] = [await newStore(), await newRelay()];
      const listenPool = newListenPool(through(relay, db), Pool);
      const { repo, errors } = await newFollower({ ...db, Pool }, { listenPool });
      const handle = await newDocument(repo);
      await assertFollows(db, handle, 'first');
      relay.silence();
      await assertFollows(db, handle);
      assert.deepEqual(errors, []);
    });
  }
});

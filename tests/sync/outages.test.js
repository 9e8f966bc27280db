// Instances, the network and the database fail, and clients converge all the same.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { setTimeout } from 'node:timers/promises';
import { hasHeads, load } from '@automerge/automerge';
import { decodeHeads } from '@automerge/automerge-repo';
import { eventually } from '../support/eventually.js';
import { Random, seeds } from '../support/random.js';
import { headsOf } from '../support/repos.js';
import { newServer } from '../support/server.js';
import { ephemeralsOf } from '../support/stock-client.js';
import { newInstance, newStockClient, newSyncDatabase, prepareInstance } from '../support/sync-server.js';
import {
  commit,
  copyOf,
  edit,
  ephemeralsAbout,
  newReader,
  reaches,
  setInSql,
  shows,
  storedNote,
  STORES,
} from './notes.js';

const server = newServer().start();
const database = await newSyncDatabase(await server.connect());
const [editor, viewer] = ['editor', 'viewer'].map((sub) => database.token(sub));

async function startDatabase() {
  server.start();
  database.db = await server.connect();
}

const unhealthy = (instance) =>
  eventually(async () => assert.equal((await instance.get('/health')).status, 503));

/** Stock clients that keep editing the same documents, and remember all heads that they were told had committed. */
class Crowd {
  edits = 0;
  reported = new Map();

  static async gather(instances, ids) {
    const crowd = Object.assign(new Crowd(), { ids });
    crowd.clients = await Promise.all([...instances, ...instances].map((at) => newStockClient(at, editor)));
    crowd.handles = await Promise.all(
      crowd.clients.map(({ repo }) => Promise.all(ids.map((id) => repo.find(id)))),
    );
    for (const id of ids) crowd.reported.set(id, new Set());
    for (const handle of crowd.handles.flat())
      handle.on('remote-heads', ({ heads }) => {
        for (const head of decodeHeads(heads)) crowd.reported.get(handle.documentId).add(head);
      });
    return crowd;
  }

  edit(handle) {
    handle.change((doc) => (doc[`edit ${this.edits++}`] = true));
  }

  /** Edits until the work is done, but not without bound on a slow machine. */
  async editDuring(random, work) {
    let left = 25;
    const timer = setInterval(() => left-- > 0 && this.edit(random.pick(this.handles.flat())), 25);
    await work().finally(() => clearInterval(timer));
  }

  async assertReportedAreStored(table) {
    for (const [id, heads] of this.reported) {
      const reported = [...heads];
      const stored = load(await database.db.value('SELECT automerge_store.load($1, of => $2)', id, table));
      assert.ok(reported.length && hasHeads(stored, reported));
    }
  }

  converges(table) {
    return eventually(async () => {
      for (const [index, id] of this.ids.entries()) {
        const heads = await database.heads(id, table);
        for (const [number, client] of this.clients.entries()) {
          const handle = this.handles[number][index];
          assert.deepEqual([headsOf(handle), client.committedHeads(handle)], [heads, heads]);
        }
      }
    });
  }
}

const FAULTS = {
  async 'an instance is killed'({ random, instances }) {
    const victim = random.pick(instances);
    await victim.kill();
    await victim.start();
  },
  async 'an instance is killed and its clients move'({ random, instances, crowd, table }) {
    const [victim, survivor] = random.shuffled(instances);
    const moved = crowd.clients.filter(({ proxy }) => proxy.target === victim);
    await victim.kill();
    for (const { proxy } of moved) proxy.target = survivor;
    await Promise.all([victim.start(), crowd.converges(table)]);
    for (const { proxy } of moved) Object.assign(proxy, { target: victim }).cut();
  },
  async 'bytes are dropped'({ random, crowd }) {
    const losses = random.shuffled(['client', 'server', ['client', 'server']]);
    const proxies = random.shuffled(crowd.clients).map(({ proxy }) => proxy);
    losses.forEach((towards, index) => proxies[index].drop(towards));
    await setTimeout(250);
    for (const proxy of proxies.slice(0, losses.length)) proxy.cut('client');
  },
  async 'the database is killed'() {
    await server.kill();
    await startDatabase();
  },
  async 'the database is killed, and no client can send its edits again'({ crowd, instances, table }) {
    await server.kill();
    await Promise.all(instances.map((instance) => instance.kill()));
    await startDatabase();
    await crowd.assertReportedAreStored(table);
    await Promise.all(instances.map((instance) => instance.start()));
  },
};

for (const seed of seeds(2)) {
  const [name, table] = Object.entries(STORES)[seed % 2];
  test(`clients converge on ${name} through every fault, seed ${seed}`, async () => {
    const random = new Random(seed);
    const instances = [await newInstance(database, { table }), await newInstance(database, { table })];
    const ids = [(await storedNote(database, {}, table)).id, (await storedNote(database, {}, table)).id];
    const crowd = await Crowd.gather(instances, ids);
    const refusals = crowd.handles.flat().map(ephemeralsOf);
    for (const handle of crowd.handles.flat()) crowd.edit(handle);
    await crowd.converges(table);

    for (const [fault, happen] of random.shuffled(Object.entries(FAULTS))) {
      await crowd.editDuring(random, async () => {
        await setTimeout(100 + random.below(100));
        await happen({ random, instances, crowd, table });
      });
      await crowd.converges(table).catch((cause) => assert.fail(new Error(`After ${fault}`, { cause })));
    }
    await crowd.assertReportedAreStored(table);
    const contents = await Promise.all(ids.map((id) => database.content(id, table)));
    assert.equal(contents.flatMap(Object.keys).length, ids.length + crowd.edits);
    assert.deepEqual(refusals.flat(), []);
  });
}

test('while the database is down, connections stay and edits wait, and an instance can start', async () => {
  const [instance, note] = [await newInstance(database), await storedNote(database)];
  const [writer, reader] = [await newReader(instance, editor, note), await newReader(instance, viewer, note)];
  server.stop();
  await unhealthy(instance);
  const late = await prepareInstance(database).listen();
  await unhealthy(late);
  const arriving = [instance, late].map((at) =>
    newReader(at, editor).then(async (client) => (await client.request(note.id), client)),
  );
  edit(writer, note, { title: 'Meanwhile' });
  await Promise.all([writer.ping(), reader.ping()]);
  for (const { messages } of [writer, reader])
    assert.deepEqual(
      messages.map(({ type }) => type),
      ['peer', 'sync', 'pong'],
    );

  await startDatabase();
  await Promise.all([instance.healthy(), late.healthy(), reaches(writer, note)]);
  const readers = [reader, ...(await Promise.all(arriving))];
  for (const client of readers) {
    await reaches(client, note);
    assert.deepEqual(copyOf(client, note), { title: 'Meanwhile' });
  }
  await eventually(() => {
    writer.sendPresence(note.id, 'back');
    for (const client of readers) assert.ok(ephemeralsAbout(client, note).length);
  });
});

test('an instance stops cleanly while the database is down', async () => {
  const [instance, note] = [await newInstance(database), await storedNote(database)];
  const client = await newReader(instance, editor, note);
  server.stop();
  await unhealthy(instance);
  await instance.stop();
  await startDatabase();
  assert.equal(await client.closed(), 1001);
});

test('a database that is restored to an older state is healed by the clients who may edit', async () => {
  const instance = await newInstance(database);
  const [kept, returning, viewed] = [
    await storedNote(database),
    await storedNote(database),
    await storedNote(database),
  ];
  server.stop();
  server.run('cp', '-a', 'data', 'older');
  await startDatabase();

  const clients = await Promise.all([editor, editor, viewer].map((token) => newStockClient(instance, token)));
  const [connected, away] = clients;
  const notes = [kept, returning, viewed];
  const writer = await newReader(instance, editor, ...notes);
  for (const note of notes) await commit(writer, note, { title: 'After the backup' });
  writer.end();
  const handles = await Promise.all(notes.map(({ id }, index) => clients[index].repo.find(id)));
  const created = connected.repo.create({ title: 'After the backup' });
  await connected.committed(created);
  const refusals = ephemeralsOf(handles[2]);
  away.proxy.isOffline = true;
  away.proxy.cut();

  server.stop();
  server.run('sh', '-c', 'rm -r data && mv older data');
  await startDatabase();
  await database.db.rows("UPDATE notes SET status = 'done' WHERE id = $1", returning.id);
  away.proxy.isOffline = false;
  for (const id of [kept.id, returning.id, created.documentId])
    await eventually(async () => assert.equal((await database.content(id))?.title, 'After the backup'));
  await shows(handles[1], { status: 'done' });
  await eventually(() => assert.equal(refusals[0]?.code, '42501'));
  assert.deepEqual(await database.content(viewed.id), { title: 'Plan' });
  handles[0].change((doc) => (doc.status = 'open'));
  await connected.committed(handles[0]);
});

test('an edit is sent again that a restore has lost between its commit and its confirmation', async () => {
  const [instance, note] = [await newInstance(database), await storedNote(database)];
  const client = await newStockClient(instance, editor);
  const handle = await client.repo.find(note.id);
  // To confirm an edit that met another takes an answer, which cannot be had for now.
  await database.db.query('ALTER FUNCTION automerge_store._sync_answer RENAME TO hidden');
  await setInSql(database, note.id, 'other');
  server.stop();
  server.run('cp', '-a', 'data', 'older');
  await startDatabase();
  handle.change((doc) => (doc.title = 'Lost'));
  await eventually(async () => assert.equal((await database.content(note.id)).title, 'Lost'));

  server.stop();
  server.run('sh', '-c', 'rm -r data && mv older data');
  await startDatabase();
  await database.db.query('ALTER FUNCTION automerge_store.hidden RENAME TO _sync_answer');
  await shows(handle, { other: true });
  await client.committed(handle);
  assert.deepEqual(await database.content(note.id), { title: 'Lost', other: true });
});

test('edits and logins wait while a migration has taken the table away', async () => {
  const [instance, note] = [await newInstance(database), await storedNote(database)];
  const writer = await newReader(instance, editor, note);
  await database.db.query('ALTER TABLE notes RENAME TO moved');
  edit(writer, note, { title: 'Meanwhile' });
  const arriving = newReader(instance, viewer);
  await eventually(() => assert.match(instance.log, /has to wait: 42P01/));
  await database.db.query('ALTER TABLE moved RENAME TO notes');
  await Promise.all([reaches(writer, note), arriving]);
  assert.deepEqual(ephemeralsAbout(writer, note), []);
});

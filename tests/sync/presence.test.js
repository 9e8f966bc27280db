// Ephemeral messages go from those who may edit to those who may read, and to nobody else.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { describe, test } from 'node:test';
import { connectTo } from '../support/database.js';
import { eventually } from '../support/eventually.js';
import { ephemeralsOf } from '../support/stock-client.js';
import {
  newInstance,
  newStockClient,
  newSyncDatabase,
  newUnjoinedClient,
  newWireClient,
} from '../support/sync-server.js';
import { ephemeralsAbout, newReader, roundTrip, storedNote, STORES } from './notes.js';

const CHANNEL = 'automerge_sync';

const database = await newSyncDatabase();
const [first, second] = [await newInstance(database), await newInstance(database)];
const [editor, viewer, stranger] = ['editor', 'viewer', 'stranger'].map((sub) => database.token(sub));

const hears = (client, expected) => client.receives(({ payload }) => payload === expected);

/** A note with a viewer on each instance. `heard()` gives what both have got before a marker that it sends. */
async function newRoom() {
  const note = await storedNote(database);
  const viewers = [await newReader(first, viewer, note), await newReader(second, viewer, note)];
  async function heard() {
    const marker = randomBytes(4).toString('hex');
    (await newReader(first, editor, note)).sendPresence(note.id, marker);
    await Promise.all(viewers.map((client) => hears(client, marker)));
    const [near, far] = viewers.map((client) => ephemeralsAbout(client, note).slice(0, -1));
    assert.deepEqual(near, far);
    return near;
  }
  return { note, viewers, heard };
}

describe('presence', { concurrency: true }, () => {
  test("arrives in order under its sender's ids, and does not come back", async () => {
    const { note, viewers, heard } = await newRoom();
    const sender = await newReader(first, editor, note);
    const positions = [...Array(20).keys()].map((caret) => ({ caret }));
    for (const position of positions) sender.sendPresence(note.id, position);
    for (const client of viewers) {
      const { senderId, sessionId, count, targetId } = await client.receives(
        ({ payload }) => payload?.caret === 19,
      );
      assert.deepEqual(
        [senderId, sessionId, count, targetId],
        [sender.senderId, sender.sessionId, 20, client.senderId],
      );
    }
    assert.deepEqual(await heard(), positions);
    await sender.ping();
    assert.ok(sender.messages.every(({ senderId }) => senderId !== sender.senderId));
  });

  test('crosses instances although it is larger than a notification', async () => {
    const { note, viewers } = await newRoom();
    const sender = await newReader(first, editor, note);
    for (const size of [2900, 4000, 30_000]) {
      const large = randomBytes(size).toString('hex');
      sender.sendPresence(note.id, large);
      for (const client of viewers) assert.equal((await hears(client, large)).payload.length, 2 * size);
    }
  });

  for (const [name, table] of Object.entries(STORES))
    test(`reaches each stock client once, though they send it on, on ${name}`, async () => {
      const { id } = await storedNote(database, {}, table);
      const [near, far] = table
        ? [first, second]
        : [await newInstance(database, { table }), await newInstance(database, { table })];
      const clients = await Promise.all([near, near, far, far].map((at) => newStockClient(at, editor)));
      const handles = await Promise.all(clients.map(({ repo }) => repo.find(id)));
      const heard = handles.map(ephemeralsOf);
      for (const round of [1, 2, 3]) {
        handles.forEach((handle, index) => handle.broadcast({ round, index }));
        await eventually(() => heard.forEach((messages) => assert.equal(messages.length, 3 * round)));
      }
      // The repo hides repeats, so count what reached it.
      for (const { received } of clients)
        assert.equal(received.filter(({ type }) => type === 'ephemeral').length, 9);
    });

  test('reaches neither a stranger nor the readers of another document', async () => {
    const [{ note, heard }, elsewhere] = [await newRoom(), await newRoom()];
    const strangers = [await newWireClient(first, stranger), await newWireClient(second, stranger)];
    for (const client of strangers) await client.request(note.id);
    await heard();
    for (const client of [...strangers, ...elsewhere.viewers]) {
      await roundTrip(client);
      assert.deepEqual(
        client.messages.filter(({ type }) => type === 'ephemeral'),
        [],
      );
    }
  });

  for (const [name, token] of Object.entries({ viewer, stranger }))
    test(`of a ${name} is dropped`, async () => {
      const { note, heard } = await newRoom();
      const client = await newWireClient(first, token);
      client.sendPresence(note.id, 'before asking');
      const asking = client.request(note.id);
      client.sendPresence(note.id, 'while asking');
      await asking;
      client.sendPresence(note.id, 'afterwards');
      await roundTrip(client);
      assert.deepEqual(await heard(), []);
    });

  test("of a viewer is relayed with --viewer-presence, but still not a stranger's", async () => {
    const { note, viewers, heard } = await newRoom();
    const lenient = await newInstance(database, { args: ['--viewer-presence'] });
    const outsider = await newWireClient(lenient, stranger);
    await outsider.request(note.id);
    outsider.sendPresence(note.id, 'stranger');
    await roundTrip(outsider);
    (await newReader(lenient, viewer, note)).sendPresence(note.id, 'viewer');
    for (const client of viewers) await hears(client, 'viewer');
    assert.deepEqual(await heard(), ['viewer']);
  });

  test("cannot be sent under the server's id", async () => {
    const { note, viewers, heard } = await newRoom();
    const forged = { type: 'refused', code: '42501', message: 'Forged', heads: note.heads };
    for (const senderId of [...viewers.map(({ peer }) => peer.senderId), 'pg-automerge-sync-other']) {
      assert.match(senderId, /^pg-automerge-sync/);
      const forger = await newReader(first, editor, note);
      forger.sendPresence(note.id, forged, { senderId });
      await roundTrip(forger).catch(() => forger.closed());
      const impostor = await newUnjoinedClient(first, editor, { senderId });
      await assert.rejects(impostor.join(), /Closed with 1002/);
    }
    assert.deepEqual(await heard(), []);
  });

  test('does not reach an instance on another table that has the same id', async () => {
    const { note, heard } = await newRoom();
    await database.db.rows('SELECT automerge_store.save($1, $2::bytea)', note.id, note.whole());
    const [near, far] = [
      await newInstance(database, { table: null }),
      await newInstance(database, { table: null }),
    ];
    const [sender, reader] = [await newReader(near, stranger, note), await newReader(far, stranger, note)];
    sender.sendPresence(note.id, 'in the store');
    await hears(reader, 'in the store');
    assert.deepEqual(await heard(), []);
  });
});

test('a role that listens can neither read presence nor make it up', async () => {
  const { note, viewers, heard } = await newRoom();
  const listener = await connectTo(database.db);
  const payloads = [];
  listener.on('notification', ({ payload }) => payloads.push(payload));
  await listener.query(`SET ROLE ${database.roles.member}; LISTEN ${CHANNEL}`);
  const sender = await newReader(first, editor, note);
  const secret = 'confidential'.repeat(10);
  sender.sendPresence(note.id, secret);
  await hears(viewers[1], secret);
  await eventually(() => assert.ok(payloads.length));
  await listener.query('UNLISTEN *');

  for (const payload of payloads) {
    const runs = payload.match(/[\w+/=-]+/g);
    const readings = [
      payload,
      ...['base64', 'hex'].flatMap((encoding) => runs.map((run) => Buffer.from(run, encoding))),
    ];
    for (const plain of ['confidential', note.id, sender.senderId])
      assert.ok(
        readings.every((reading) => !reading.includes(plain)),
        plain,
      );
    const middle = payload.length >> 1;
    const altered =
      payload.slice(0, middle) + (payload[middle] === '0' ? '1' : '0') + payload.slice(middle + 1);
    for (const madeUp of ['', '{}', payload.slice(0, middle), altered])
      await listener.rows('SELECT pg_notify($1, $2)', CHANNEL, madeUp);
  }
  assert.deepEqual(await heard(), [secret]);
});

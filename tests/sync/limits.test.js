// What one connection may cost, and that others go on meanwhile.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { describe, test } from 'node:test';
import { setTimeout } from 'node:timers/promises';
import { cbor } from '@automerge/automerge-repo';
import { eventually } from '../support/eventually.js';
import { withLoaded } from '../support/reference.js';
import { newInstance, newSyncDatabase, newWireClient } from '../support/sync-server.js';
import { EMPTY_HANDED, having, newDocumentId } from '../support/wire.js';
import { addGates, closeGate, lockRow } from './gate.js';
import {
  assertClosed,
  changesOf,
  commit,
  edit,
  ephemeralsAbout,
  newReader,
  reaches,
  refusalOf,
  roundTrip,
  storedNote,
  upload,
} from './notes.js';

const KB = 1024;
const MAX_MESSAGE_BYTES = 100 * KB;

const database = await newSyncDatabase();
await addGates(database);
const instance = await newInstance(database);
const strict = await newInstance(database, {
  args: ['--max-message-bytes', `${MAX_MESSAGE_BYTES}`, '--max-documents', '5'],
});
const editor = database.token('editor');

const noise = (size) => new Uint8Array(randomBytes(size));
const pongsOf = (client) => client.messages.filter(({ type }) => type === 'pong').length;

async function assertServes(target) {
  const note = await storedNote(database);
  const [writer, reader] = [await newReader(target, editor, note), await newReader(target, editor, note)];
  for (let round = 0; round < 5; round++) await commit(writer, note, { round });
  await reaches(reader, note);
}

describe('a connection closes', { concurrency: true }, () => {
  function pingOfSize(size) {
    const padded = (length) => cbor.encode({ type: 'ping', padding: Buffer.alloc(length) });
    return padded(2 * size - padded(size).length);
  }

  test('for a message of one byte more than --max-message-bytes', async () => {
    const client = await newWireClient(strict, editor);
    client.socket.send(pingOfSize(MAX_MESSAGE_BYTES));
    await client.next(({ type }) => type === 'pong');
    client.socket.send(pingOfSize(MAX_MESSAGE_BYTES + 1));
    assert.equal(await client.closed(), 1009);
    await assertServes(strict);
  });

  test('for fragments that add up to more, before the message ends', async () => {
    const client = await newWireClient(strict, editor);
    for (let sent = 0; sent < 11; sent++) client.socket.send(Buffer.alloc(10 * KB), { fin: false });
    assert.equal(await client.closed(), 1009);
  });

  test('for more heads than any document has', async () => {
    const client = await newWireClient(instance, editor);
    const heads = Array.from({ length: 50_001 }, (_, index) => index.toString(16).padStart(64, '0'));
    client.sendSync(newDocumentId(), { have: having(heads) });
    await assertClosed(client, 1008);
  });

  test('for one document more than --max-documents', async () => {
    const notes = await Promise.all(Array.from({ length: 5 }, () => storedNote(database)));
    const client = await newReader(strict, editor, ...notes);
    await commit(client, notes[0], { title: 'Counts once' });
    client.send({ type: 'request', documentId: newDocumentId(), data: EMPTY_HANDED });
    await assertClosed(client, 1008);
    await assertServes(strict);
  });
});

describe('a flood', { concurrency: true }, () => {
  test('is read at --max-rate, loses nothing, and delays no other client', async () => {
    const slow = await newInstance(database, { args: ['--max-rate', '200'] });
    const [endless, brief] = [await newWireClient(slow, editor), await newWireClient(slow, editor)];
    const started = performance.now();
    for (let sent = 0; sent < 20_000; sent++) endless.sendRaw({ type: 'ping' });
    for (let sent = 0; sent < 500; sent++) brief.sendRaw({ type: 'ping' });
    await assertServes(slow);
    await eventually(() => assert.equal(pongsOf(brief), 500));
    // A second's worth may come at once.
    assert.ok(pongsOf(endless) <= 200 * (1.1 + (performance.now() - started) / 1000), `${pongsOf(endless)}`);
    endless.end();
  });

  test('of requests is answered in full, beside other clients, on a pool of one', async () => {
    const narrow = await newInstance(database, { args: ['--pool', '1'] });
    const flooder = await newWireClient(narrow, database.token('stranger'));
    const ids = Array.from({ length: 2000 }, newDocumentId);
    for (const documentId of ids) flooder.send({ type: 'request', documentId, data: EMPTY_HANDED });
    await assertServes(narrow);
    await eventually(() => assert.equal(flooder.messages.length, 1 + ids.length));
    assert.deepEqual(
      flooder.messages
        .slice(1)
        .map(({ documentId }) => documentId)
        .sort(),
      ids.sort(),
    );
  });

  test('of presence is thinned to 200 messages a second', async () => {
    const note = await storedNote(database);
    const [sender, reader] = [
      await newReader(instance, editor, note),
      await newReader(instance, editor, note),
    ];
    const started = performance.now();
    for (let sent = 0; sent < 3000; sent++) sender.sendPresence(note.id, 'flood');
    await sender.ping();
    await eventually(() => {
      sender.sendPresence(note.id, 'marker');
      assert.ok(ephemeralsAbout(reader, note).includes('marker'));
    });
    const { length } = ephemeralsAbout(reader, note);
    assert.ok(length >= 100 && length <= 200 * (1.1 + (performance.now() - started) / 1000), `${length}`);
  });
});

test('presence beyond 64 KiB is dropped', async () => {
  const note = await storedNote(database);
  const [sender, reader] = [await newReader(instance, editor, note), await newReader(instance, editor, note)];
  for (const size of [65 * KB, 63 * KB]) sender.sendPresence(note.id, 'x'.repeat(size));
  assert.equal((await reader.receives(({ payload }) => payload)).payload.length, 63 * KB);
});

test('a client that stops reading holds up nobody, and later gets what it missed, except presence', async () => {
  const tight = await newInstance(database, {
    args: ['--max-queued-bytes', `${64 * KB}`, '--timeout', '600'],
  });
  // The kernel takes some megabytes before the server notices. Several notes keep each of them small.
  const notes = await Promise.all(Array.from({ length: 16 }, () => storedNote(database)));
  const [writer, slow, quick] = await Promise.all([0, 1, 2].map(() => newReader(tight, editor, ...notes)));
  slow.socket.pause();
  for (const note of notes) {
    await commit(writer, note, { attachment: noise(1024 * KB) });
    await reaches(quick, note);
  }
  const last = notes.at(-1);
  await commit(writer, last, { title: 'Missed' });
  await reaches(quick, last);
  writer.sendPresence(last.id, 'missed');
  await quick.receives(({ payload }) => payload);

  slow.socket.resume();
  for (const note of notes) {
    await reaches(slow, note);
    assert.deepEqual(
      withLoaded(Buffer.concat(changesOf(slow, note)), (doc) => doc.getHeads()),
      note.heads,
    );
  }
  await roundTrip(slow);
  assert.deepEqual(ephemeralsAbout(slow, last), []);
});

test('a client whose edits wait for the database is not read from until they are stored', async () => {
  const note = await storedNote(database);
  const writer = await newReader(instance, editor, note);
  const gate = await closeGate(database, note.id);
  edit(writer, note, { title: 'Blocks' });
  await gate.reached();
  for (let sent = 0; sent < 8; sent++) edit(writer, note, { attachment: noise(256 * KB) });
  writer.sendRaw({ type: 'ping' });
  await Promise.all([assertServes(instance), setTimeout(300)]);
  assert.equal(pongsOf(writer), 0);
  await gate.open();
  await Promise.all([reaches(writer, note), writer.receives(({ type }) => type === 'pong')]);
});

describe('while the server does not read, --timeout', { concurrency: true }, async () => {
  const TIMEOUT_MS = 3000;
  const impatient = await newInstance(database, { args: ['--timeout', `${TIMEOUT_MS / 1000}`] });
  const large = await storedNote(database, { attachment: noise(24 * KB * KB) });

  /** Asks for the large note, and then says something more, which finds the server's queue full. */
  async function newDownload() {
    const client = await newWireClient(impatient, editor);
    const socket = client.socket._socket;
    const answer = client.request(large.id);
    await once(socket, 'data');
    client.socket.pause();
    client.sendRaw({ type: 'ping' });
    return { client, socket, answer };
  }

  test('spares a client whose edits wait for the database', async () => {
    const note = await storedNote(database);
    const writer = await newReader(impatient, editor, note);
    const unlock = await lockRow(database, note);
    edit(writer, note, { attachment: noise(1200 * KB) });
    await setTimeout(TIMEOUT_MS * 1.5);
    await unlock();
    await reaches(writer, note);
  });

  test('spares a client that takes its output slowly', async () => {
    const { socket, answer } = await newDownload();
    const start = Date.now();
    const isAhead = () => socket.bytesRead > ((Date.now() - start) / TIMEOUT_MS) * 12 * KB * KB;
    socket.on('data', () => isAhead() && socket.pause());
    const timer = setInterval(() => socket.resume(), 20);
    assert.deepEqual((await answer.finally(() => clearInterval(timer))).sync.heads, large.heads);
  });

  test('closes a client that takes none', async () => {
    const { client, answer } = await newDownload();
    const failed = assert.rejects(answer, /Closed with 1006/);
    await setTimeout(TIMEOUT_MS * 3);
    client.socket.resume();
    await failed;
  });
});

test('refused edits beyond the size of a message bar that document until the client reconnects', async () => {
  const [note, other] = [await storedNote(database), await storedNote(database)];
  const client = await newReader(strict, editor, note, other);
  const codes = [];
  for (const fields of [
    { status: 'lost' },
    ...[0, 1, 2].map(() => ({ attachment: noise(40 * KB) })),
    { status: 'done' },
  ]) {
    edit(client, note, fields);
    codes.push((await refusalOf(client, note)).code);
  }
  assert.deepEqual([...codes.slice(0, 3), codes.at(-1)], ['23514', '23514', '23514', '54000']);
  await commit(client, other, { title: 'Unaffected' });

  const returning = await newWireClient(instance, editor, { senderId: client.senderId });
  upload(returning, note);
  await reaches(returning, note);
  assert.equal((await database.content(note.id)).status, 'done');
});

// Input that no client would send closes its own connection at most. SEEDS=10000 fuzzes for longer.
import assert from 'node:assert/strict';
import { connect } from 'node:net';
import { test } from 'node:test';
import * as Automerge from '@automerge/automerge';
import { cbor } from '@automerge/automerge-repo';
import { hashOf } from '../support/changes.js';
import { blob, frame, join, unsigned } from '../support/chunks.js';
import { eventually } from '../support/eventually.js';
import { Random, seeds } from '../support/random.js';
import { newInstance, newSyncDatabase, newUnjoinedClient, newWireClient } from '../support/sync-server.js';
import { EMPTY_HANDED, having, syncData, WireClient } from '../support/wire.js';
import { assertClosed, commit, newReader, reaches, refusalOf, roundTrip, storedNote } from './notes.js';

const database = await newSyncDatabase();
const instance = await newInstance(database);
const editor = database.token('editor');
const shared = await storedNote(database);
const [writer, reader] = [
  await newReader(instance, editor, shared),
  await newReader(instance, editor, shared),
];

async function assertOthersGoOn() {
  await commit(writer, shared, { round: (shared.doc.round ?? 0) + 1 });
  await reaches(reader, shared);
}

const ids = { senderId: 'someone', targetId: 'server' };
const JOIN = { type: 'join', senderId: 'someone', peerMetadata: {}, supportedProtocolVersions: ['1'] };
const sync = (data, members) =>
  cbor.encode({ type: 'sync', ...ids, documentId: shared.id, data, ...members });
const ephemeral = (members) =>
  sync(cbor.encode('here'), { type: 'ephemeral', sessionId: 's', count: 1, ...members });
const open = (options) =>
  WireClient.open(instance.url, { token: editor, senderId: ids.senderId, ...options });

/** Waits until the server has dealt with what was sent, whether it closes the connection or not. */
async function settle(client) {
  await roundTrip(client).catch((error) => assert.ok([1002, 1009].includes(client.closeCode), error));
  client.end();
}

const MALFORMED = {
  'a text frame': '{"type": "ping"}',
  'an empty frame': Buffer.alloc(0),
  'bytes that are no CBOR': join('ff ff ff'),
  'CBOR that ends early': sync(EMPTY_HANDED).subarray(0, -1),
  'a list': cbor.encode(['sync']),
  'a map that claims 2^63 members': join('bb 8000000000000000'),
  'a list that claims 2^32 items': join('a1 6161 9a ffffffff'),
  'bytes that claim 2^62': join('a1 6161 5b 4000000000000000'),
  'lists nested a million deep': join('a1 6161', Buffer.alloc(1e6, 0x81)),
  'tags nested a million deep': join('a1 6161', Buffer.alloc(1e6, 0xc6)),
  'strings of no fixed length nested a million deep': join('a1 6161', Buffer.alloc(1e6, 0x7f)),
  'no type': cbor.encode(ids),
  'a type that is a number': cbor.encode({ ...ids, type: 1 }),
  'no document id': sync(EMPTY_HANDED, { documentId: undefined }),
  'a document id that is a number': sync(EMPTY_HANDED, { documentId: 1 }),
  'no data': sync(undefined),
  'data that is text': sync('42000000'),
  'empty data': sync(Buffer.alloc(0)),
  'a sync message of an unknown kind': sync(join('41 00 00 00 00')),
  'a sync message that ends early': sync(join('42 00 00')),
  'half a hash': sync(join('42 01', '00'.repeat(16))),
  'a count of 2^60 heads': sync(join('42', unsigned(2n ** 60n))),
  'a count of 2^60 chunks': sync(join('42 00 00 00', unsigned(2n ** 60n))),
  'a count beyond 64 bits': sync(join('42', unsigned(2n ** 70n), '00 00 00')),
  'a chunk that is longer than its message': sync(join('42 00 00 00 01 7f 00')),
  'presence without data': ephemeral({ data: undefined }),
};

test('a malformed message closes its connection with 1002', async (t) => {
  for (const [name, bytes] of Object.entries(MALFORMED))
    await t.test(name, async () => {
      const client = await newWireClient(instance, editor, ids);
      client.socket.send(bytes);
      await assertClosed(client, 1002);
    });
  await assertOthersGoOn();
});

test('so does a first message that is not a valid join', async (t) => {
  for (const [name, bytes] of Object.entries({
    'a request': sync(EMPTY_HANDED, { type: 'request' }),
    presence: ephemeral(),
    'a join without a sender': cbor.encode({ ...JOIN, senderId: undefined }),
    'a join for another version': cbor.encode({ ...JOIN, supportedProtocolVersions: ['2'] }),
  }))
    await t.test(name, async () => {
      const client = await newUnjoinedClient(instance, editor);
      client.socket.send(bytes);
      await assertClosed(client, 1002);
      assert.equal(client.messages.length, 1);
    });
});

test('gossip about heads is ignored', async () => {
  const client = await newWireClient(instance, editor);
  client.send({ type: 'remote-subscription-change', add: ['storage'] });
  const newHeads = { storage: { heads: shared.heads, timestamp: Date.now() } };
  client.send({ type: 'remote-heads-changed', documentId: shared.id, newHeads });
  await roundTrip(client);
  assert.equal(client.messages.length, 2);
});

test('a change that is no change is refused, and the connection stays', async () => {
  const note = await storedNote(database);
  const client = await newReader(instance, editor, note);
  const garbage = frame(1, 'ff ff ff');
  const heads = [hashOf(garbage)];
  client.push(note.id, [garbage], heads);
  assert.equal((await refusalOf(client, { id: note.id, heads })).code, '22P02');
  await roundTrip(client);
});

test('absurd Bloom filters and document ids harm nobody', async () => {
  const filter = (entries, bits, probes, size) =>
    sync(
      join('42 00 00 01 00', blob([[entries, bits, probes].map(unsigned), Buffer.alloc(size, 0xff)]), '00'),
    );
  const odd = ['', 'a\0b', '{"a",b}\\', "'; --", 'x'.repeat(257), 'x'.repeat(1e6)];
  for (const bytes of [
    filter(1, 10, 2 ** 32 - 1, 2),
    filter(1, 0, 7, 0),
    filter(0, 10, 7, 0),
    filter(2 ** 32 - 1, 2 ** 32 - 1, 7, 1),
    ...odd.map((documentId) => sync(EMPTY_HANDED, { documentId })),
    ...odd.map((documentId) =>
      sync(syncData({ heads: shared.heads, changes: [shared.whole()] }), { documentId }),
    ),
  ]) {
    const client = await open();
    client.socket.send(bytes);
    await settle(client);
  }
  await assertOthersGoOn();
});

/** Bytes at which the lengths and types of CBOR, LEB128 and WebSocket frames turn. */
const EDGES = [0x00, 0x01, 0x1b, 0x5b, 0x5f, 0x7e, 0x7f, 0x80, 0x9f, 0xbf, 0xc2, 0xf6, 0xfb, 0xff];

function mutated(random, original) {
  let bytes = Buffer.from(original);
  for (let left = 1 + random.below(3); left > 0; left--) {
    const at = random.below(bytes.length);
    const replace = (length, ...parts) => join(bytes.subarray(0, at), parts, bytes.subarray(at + length));
    bytes = random.pick([
      () => replace(1, Buffer.of(bytes[at] ^ (1 << random.below(8)))),
      () => replace(1, Buffer.of(random.pick(EDGES))),
      () => replace(1, unsigned(2n ** BigInt(random.below(66)))),
      () => replace(1 + random.below(8)),
      () => replace(0, random.bytes(1 + random.below(8))),
      () => replace(0, bytes.subarray(random.below(bytes.length))),
      () => replace(bytes.length),
    ])();
  }
  return bytes;
}

/** With a mask of zeros, so that a mutation does to the payload what it seems to. */
function webSocketFrame(first, payload) {
  const { length } = payload;
  const size = length < 126 ? [0x80 | length] : [0xfe, length >> 8, length & 0xff];
  return join(Buffer.of(first, ...size), '00000000', payload);
}

/** Sends bytes over TCP, ends its side, and waits for the server to end the other. */
async function sendOverTcp(bytes) {
  const socket = connect(instance.port, '127.0.0.1').on('error', () => {});
  await new Promise((resolve) => socket.on('close', resolve).resume().end(bytes));
}

const UPGRADE = Buffer.from(
  [
    `GET /?token=${editor} HTTP/1.1`,
    'Host: localhost',
    'Origin: http://localhost',
    'Cookie: a=b; token=c',
    'Upgrade: websocket',
    'Connection: Upgrade',
    'Sec-WebSocket-Version: 13',
    `Sec-WebSocket-Key: ${Buffer.alloc(16).toString('base64')}`,
    '\r\n',
  ].join('\r\n'),
);

/** A valid edit, and a valid sync message with a Bloom filter that carries it. */
function newEdit(random, note) {
  const copy = note.fork(random.bytes(16).toString('hex'));
  const change = random.pick([
    () => copy.type('word'),
    () => copy.set({ title: 'Fuzzed', list: [1, { a: 2.5 }] }),
  ])();
  const have = [{ lastSync: note.heads, bloom: join('01 0a 07', random.bytes(2)) }];
  const data = syncData({ heads: copy.heads, need: note.heads, have, changes: [change] });
  Automerge.free(copy.doc);
  return { change, data, message: sync(data, { documentId: note.id }) };
}

async function sendAndSettle(bytes) {
  const client = await open();
  client.socket.send(bytes);
  await settle(client);
}

const ODD_VALUES = [
  undefined,
  null,
  true,
  -1,
  2 ** 53,
  2n ** 64n,
  NaN,
  '',
  'a\0b',
  [],
  [[]],
  {},
  Buffer.alloc(0),
  new Date(0),
];

const FUZZERS = {
  'HTTP requests': (random) => sendOverTcp(mutated(random, UPGRADE)),

  async 'WebSocket frames'(random, note) {
    const { message } = newEdit(random, note);
    const [start, rest] = [message.subarray(0, 40), message.subarray(40)];
    const frames = [
      [0x82, message],
      [0x02, start],
      [0x89, start],
      [0x80, rest],
      [0x88, join('03e8')],
    ];
    const client = await open();
    // ws has no public way to write beneath its framing.
    client.socket._socket.end(mutated(random, join(frames.map((parts) => webSocketFrame(...parts)))));
    await client.closed();
  },

  async joins(random) {
    const client = await WireClient.connect(instance.url, { token: editor, ...ids });
    client.socket.send(mutated(random, cbor.encode(JOIN)));
    client.peer = { senderId: ids.targetId };
    await settle(client);
  },

  async CBOR(random, note) {
    const message = random.pick([newEdit(random, note).message, ephemeral({ documentId: note.id })]);
    const client = await open();
    await client.request(note.id);
    const members = cbor.decode(message);
    const retyped = { ...members, [random.pick(Object.keys(members))]: random.pick(ODD_VALUES) };
    client.socket.send(random.chance(25) ? cbor.encode(retyped) : mutated(random, message));
    await settle(client);
  },

  'sync messages'(random, note) {
    const { data } = newEdit(random, note);
    return sendAndSettle(sync(mutated(random, random.pick([data, EMPTY_HANDED])), { documentId: note.id }));
  },

  changes(random, note) {
    const { change } = newEdit(random, note);
    // A right checksum lets the damage get past the first check.
    const body = change.subarray(change[9] < 0x80 ? 10 : 11);
    const damaged = random.chance(80) ? frame(1, mutated(random, body)) : mutated(random, change);
    const data = syncData({ heads: [hashOf(damaged)], have: having(note.heads), changes: [damaged] });
    return sendAndSettle(sync(data, { documentId: note.id }));
  },
};

for (const [name, fuzz] of Object.entries(FUZZERS))
  test(`fuzzed ${name} harm no other connection`, async () => {
    const all = seeds(100);
    // Some damaged edits are valid, so each batch takes a new note.
    for (let batch; (batch = all.splice(0, 50)).length;) {
      const note = await storedNote(database, { body: 'Once' });
      const watcher = await newReader(instance, editor, note);
      for (const seed of batch)
        await fuzz(new Random(seed), note).catch((cause) =>
          assert.fail(new Error(`Seed ${seed}`, { cause })),
        );
      await eventually(async () =>
        assert.deepEqual(watcher.heads.get(note.id), await database.heads(note.id)),
      );
      await roundTrip(watcher);
      watcher.end();
      await assertOthersGoOn();
    }
  });

// Connections, documents, refusals and presence that keep changing, on two long-lived instances:
// `make soak-sync MINUTES=15`. It fails if a client ends up with other heads than the database,
// an instance does not stop cleanly, or its memory grows.
import assert from 'node:assert/strict';
import { readdirSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { Writer } from '../support/changes.js';
import { Connection } from '../support/database.js';
import { Random } from '../support/random.js';
import { withLoaded } from '../support/reference.js';
import { SyncDatabase } from '../support/sync-database.js';
import { Instance } from '../support/sync-instance.js';
import { secondsFromNow } from '../support/tokens.js';
import { newDocumentId, WireClient } from '../support/wire.js';

const MINUTES = Number(process.argv[2] ?? 15);
const ROOMS = 4;
const STEPS_PER_SECOND = 40;
// Documents are replaced at this age, so that the work per step is the same all along.
const STEPS_PER_DOCUMENT = 60;
const SAMPLES = 15;
const WARM_UP_SAMPLES = 5;
// In 15 minutes, a leak of 45 bytes a step, or of 200 a connection, would pass this.
const ALLOWED_GROWTH_KB = 1024;
assert.ok(MINUTES > 0, 'MINUTES must be a positive number');

const random = new Random(1);
const database = await SyncDatabase.create(await Connection.open());
const args = ['--table', 'notes', '--fold-after', '1', '--log-level', 'info', database.connectionString];
const instances = [await new Instance(args).start(), await new Instance(args).start()];
const counts = { edits: 0, refusals: 0, presence: 0, connections: 0, documents: 0 };

/** Each token differs, so that nothing that the server keeps for one is used again. */
function tokenFor(sub) {
  return database.token(sub, { jti: ++counts.connections, exp: secondsFromNow(3600) });
}

const connectAs = (sub) => WireClient.open(random.pick(instances).url, { token: tokenFor(sub) });

/** One document with a writer and two viewers, who come and go. */
class Room {
  id = newDocumentId();
  author = new Writer(random.bytes(16).toString('hex'));
  /** The operation that last set each key. */
  setters = {};

  static async open() {
    const room = new Room();
    room.writer = await connectAs('editor');
    await room.commit('title', 'Plan');
    room.viewers = [await room.enter('viewer'), await room.enter('viewer')];
    counts.documents++;
    return room;
  }

  async enter(sub) {
    const client = await connectAs(sub);
    await client.request(this.id);
    return client;
  }

  edit(key, value) {
    const pred = this.setters[key] ?? [];
    this.setters[key] = [this.author.id()];
    this.writer.push(this.id, [this.author.change([{ action: 'set', key, value, pred }])], this.author.heads);
    counts.edits++;
  }

  commit(key, value) {
    this.edit(key, value);
    return this.writer.reaches(this.id, this.author.heads);
  }

  async refused(client, code) {
    const { payload } = await client.next(({ payload }) => payload?.type === 'refused');
    assert.equal(payload.code, code);
    counts.refusals++;
  }

  async breakAndRepair() {
    this.edit('status', 'lost');
    await this.refused(this.writer, '23514');
    await this.commit('status', 'open');
  }

  async intrude() {
    const intruder = await this.enter(random.pick(['viewer', 'stranger']));
    const forger = new Writer(random.bytes(16).toString('hex'), this.author);
    intruder.push(this.id, [forger.change([{ action: 'set', key: 'defaced', value: true }])], forger.heads);
    await this.refused(intruder, '42501');
    intruder.socket.send(random.bytes(20));
    await intruder.closed();
  }

  async knock() {
    const client = await WireClient.connect(random.pick(instances).url, { token: `${tokenFor('editor')}x` });
    await assert.rejects(client.join(), /4401/);
  }

  async replaceViewer() {
    const leaving = this.viewers.shift();
    if (random.chance(50)) leaving.end();
    else leaving.socket.close();
    this.viewers.push(await this.enter('viewer'));
  }

  async wave() {
    const gesture = random.bytes(random.chance(10) ? 6000 : 20).toString('hex');
    this.writer.sendPresence(this.id, gesture);
    await Promise.all(this.viewers.map((viewer) => viewer.next(({ payload }) => payload === gesture)));
    counts.presence++;
  }

  async step() {
    await this.commit(
      random.pick(['title', 'body', 'color']),
      random.bytes(random.below(200)).toString('hex'),
    );
    if (random.chance(50)) await this.wave();
    if (random.chance(25))
      await random.pick([this.breakAndRepair, this.intrude, this.knock, this.replaceViewer]).call(this);
  }

  async close(db) {
    const { heads } = this.author;
    const stored = await db.value("SELECT heads FROM automerge_store.heads(ARRAY[$1], 'notes')", this.id);
    assert.deepEqual(stored, heads);
    for (const viewer of this.viewers) {
      await viewer.reaches(this.id, heads);
      const received = Buffer.concat(viewer.messages.flatMap(({ sync }) => sync?.changes ?? []));
      assert.deepEqual(
        withLoaded(received, (doc) => doc.getHeads()),
        heads,
      );
    }
    await db.rows('DELETE FROM notes WHERE id = $1', this.id);
    for (const client of [this.writer, ...this.viewers]) client.end();
  }
}

const started = Date.now();
const elapsedMinutes = () => (Date.now() - started) / 60_000;
const samples = [];
const openFiles = (instance) => readdirSync(`/proc/${instance.process.pid}/fd`).length;

async function sample() {
  console.log('minute    edits  connections  each instance: resident kB/open files');
  while (samples.length < SAMPLES) {
    await setTimeout((MINUTES * 60_000) / SAMPLES);
    samples.push(instances.map((instance) => instance.residentKb('RssAnon')));
    const shown = instances.map((instance, index) => `${samples.at(-1)[index]}/${openFiles(instance)}`);
    const figures = [
      elapsedMinutes().toFixed(1).padStart(6),
      `${counts.edits}`.padStart(8),
      `${counts.connections}`.padStart(12),
    ];
    console.log(`${figures.join(' ')}  ${shown.join('  ')}`);
  }
}

async function occupyRooms() {
  const db = await Connection.open();
  while (samples.length < SAMPLES) {
    const room = await Room.open();
    for (let steps = 0; steps < STEPS_PER_DOCUMENT && samples.length < SAMPLES; steps++)
      await Promise.all([room.step(), setTimeout((1000 * ROOMS) / STEPS_PER_SECOND)]);
    await room.close(db);
  }
  await db.end();
}

// One pair stays all along, since what a connection gathers is freed when it ends.
async function stay() {
  const room = await Room.open();
  while (samples.length < SAMPLES)
    await Promise.all([room.commit('title', `${counts.edits}`).then(() => room.wave()), setTimeout(200)]);
  await room.close(database.db);
}

await Promise.all([sample(), stay(), ...Array.from({ length: ROOMS }, occupyRooms)]);
await Promise.all([...instances.map((instance) => instance.stop()), database.db.end()]);
console.log('All clients reached the heads of the database:', counts);

const most = (some, index) => Math.max(...some.map((sample) => sample[index]));
const growth = Math.max(
  ...instances.map((_, index) => most(samples, index) - most(samples.slice(0, WARM_UP_SAMPLES), index)),
);
console.log(`Greatest growth after the first third: ${growth} kB`);
assert.ok(growth <= ALLOWED_GROWTH_KB, `more than ${ALLOWED_GROWTH_KB} kB`);

// The sync protocol in SQL, on a column and on the store, with Automerge and with itself as the other peer.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import * as Current from '@automerge/automerge';
import { next as Version22 } from 'automerge-2.2';
import * as Version35 from 'automerge-3.5';
import { randomHistory } from '../support/history.js';
import { Random, seeds } from '../support/random.js';
import { withLoaded } from '../support/reference.js';
import { newStore } from '../support/store.js';

const db = await newStore();
await db.query(`
  SET synchronous_commit = off;
  CREATE TABLE docs (id text PRIMARY KEY, doc automerge);
  CREATE TABLE notes (id text PRIMARY KEY);
  SELECT automerge_store.attach('notes')`);

const EMPTY_HANDED = Buffer.from('42000001000000020284', 'hex');
let documents = 0;

// Each peer has one copy of a document, and one connection at a time.
class LibraryPeer {
  constructor(Automerge) {
    this.Automerge = Automerge;
    this.doc = Automerge.init();
    this.state = Automerge.initSyncState();
  }

  reconnect(remembers) {
    const { initSyncState, decodeSyncState, encodeSyncState } = this.Automerge;
    this.state = remembers ? decodeSyncState(encodeSyncState(this.state)) : initSyncState();
  }

  add(bytes) {
    this.doc = this.Automerge.loadIncremental(this.doc, bytes);
  }

  edit(value) {
    this.doc = this.Automerge.change(this.doc, { time: 0 }, (doc) => (doc.library = value));
  }

  generate() {
    let message;
    [this.state, message] = this.Automerge.generateSyncMessage(this.doc, this.state);
    return message;
  }

  receive(message) {
    [this.doc, this.state] = this.Automerge.receiveSyncMessage(this.doc, this.state, message);
  }

  heads() {
    return this.Automerge.getHeads(this.doc);
  }
}

class SqlPeer {
  id = `document-${++documents}`;
  state = null;

  reconnect() {
    this.state = null;
  }

  async edit(value) {
    const sql = "SELECT automerge_set(coalesce($1::bytea, '')::automerge, '{sql}', $2)::bytea";
    await this.add(await db.value(sql, await this.bytes(), value));
  }

  async generate() {
    const { state, message } = await db.row(this.generating, this.id, this.state);
    this.state = state;
    return message;
  }

  async receive(message) {
    this.state = await db.value(this.receiving, this.id, this.state, message);
  }

  async heads() {
    return db.value("SELECT automerge_heads(coalesce($1::bytea, '')::automerge)", await this.bytes());
  }
}

class ColumnPeer extends SqlPeer {
  generating = 'SELECT * FROM automerge_sync_generate((SELECT doc FROM docs WHERE id = $1), $2)';
  receiving = `
    WITH step AS (SELECT * FROM automerge_sync_receive((SELECT doc FROM docs WHERE id = $1), $2, $3)),
      stored AS (INSERT INTO docs SELECT $1, doc FROM step ON CONFLICT (id) DO UPDATE SET doc = excluded.doc)
    SELECT state FROM step`;

  add(bytes) {
    const sql = `INSERT INTO docs VALUES ($1, merge((SELECT doc FROM docs WHERE id = $1), $2::bytea))
                 ON CONFLICT (id) DO UPDATE SET doc = excluded.doc`;
    return db.rows(sql, this.id, bytes);
  }

  bytes() {
    return db.value('SELECT (SELECT doc::bytea FROM docs WHERE id = $1)', this.id);
  }
}

class StorePeer extends SqlPeer {
  constructor(table = 'NULL') {
    super();
    this.of = `of => ${table}`;
    this.generating = `SELECT * FROM automerge_store.sync_generate($1, $2, ${this.of})`;
    this.receiving = `SELECT automerge_store.sync_receive($1, $2, $3, ${this.of})`;
  }

  add(bytes) {
    return db.rows(`SELECT automerge_store.save($1, $2::bytea, ${this.of})`, this.id, bytes);
  }

  bytes() {
    return db.value(`SELECT automerge_store.load($1, ${this.of})`, this.id);
  }
}

const OURS = {
  'a column': () => new ColumnPeer(),
  'the built-in store': () => new StorePeer(),
  'a live table': () => new StorePeer("'notes'"),
};
const THEIRS = {
  'Automerge 3.6': () => new LibraryPeer(Current),
  'Automerge 3.5': () => new LibraryPeer(Version35),
  'Automerge 2.2': () => new LibraryPeer(Version22),
  itself: () => new ColumnPeer(),
};

/** Messages stay in order, and are lost only with the connection. */
class Link {
  inFlight = [[], []];
  /** What each side has sent. */
  sent = [[], []];

  constructor(...peers) {
    this.peers = peers;
  }

  async speak(side) {
    const message = await this.peers[side].generate();
    for (const list of message ? [this.inFlight[side], this.sent[side]] : []) list.push(message);
  }

  async deliver(side) {
    if (this.inFlight[side].length > 0) await this.peers[1 - side].receive(this.inFlight[side].shift());
  }

  drop(remembers) {
    this.inFlight = [[], []];
    for (const peer of this.peers) peer.reconnect(remembers);
  }

  /** Runs until both are silent, and gives the heads that they must then share. */
  async settle() {
    for (let round = 0; ; round++) {
      assert.ok(round < 12, 'They never fall silent');
      for (const side of [0, 1]) await this.speak(side);
      if (this.inFlight.flat().length === 0) break;
      for (const side of [0, 1]) while (this.inFlight[side].length > 0) await this.deliver(side);
    }
    const heads = await this.peers[0].heads();
    assert.deepEqual(await this.peers[1].heads(), heads);
    return heads;
  }

  changesFrom(side) {
    return this.sent[side].flatMap((message) => Current.decodeSyncMessage(message).changes);
  }
}

/** Replicas that set keys and now and then merge. Unlike randomHistory(), it has nothing that 2.2 cannot read. */
function plainHistory(random) {
  const replicas = [0, 1, 2].map(() => Current.init(random.bytes(16).toString('hex')));
  for (let left = random.pick([3, 20, 60]); left > 0; left--) {
    const index = random.below(replicas.length);
    if (random.chance(30))
      replicas[index] = Current.loadIncremental(replicas[index], Current.save(random.pick(replicas)));
    replicas[index] = Current.change(replicas[index], { time: 0 }, (doc) => (doc[random.below(5)] = left));
  }
  return { saves: replicas.map(Current.save) };
}

const headsOf = (...saves) => withLoaded(Buffer.concat(saves), (doc) => doc.getHeads());

function chain(actor, length, base = Current.init()) {
  let doc = Current.clone(base, actor);
  for (let count = 0; count < length; count++)
    doc = Current.change(doc, { time: 0 }, (root) => (root[actor] = count));
  return doc;
}

for (const [where, newOurs] of Object.entries(OURS)) {
  describe(where, () => {
    for (const [whom, newTheirs] of Object.entries(THEIRS)) {
      test(`converges with ${whom} through edits, delays and lost connections`, async () => {
        for (const seed of seeds(12)) {
          const random = new Random(seed);
          const { saves } = whom.endsWith('2.2') ? plainHistory(random) : randomHistory(random, 20);
          const link = new Link(newOurs(), newTheirs());
          const edits = [];
          for (let step = 0; step < 40; step++) {
            const side = random.below(2);
            const peer = link.peers[side];
            const roll = random.below(100);
            if (roll < 40) await link.speak(side);
            else if (roll < 75) await link.deliver(side);
            else if (roll < 80) link.drop(random.chance(50));
            else await (roll < 90 ? peer.add(random.pick(saves)) : peer.edit(step));
            if (roll >= 80) edits.push(...(await peer.heads()));
          }
          await link.settle().catch((error) => assert.fail(`seed ${seed}: ${error.message}`));
          const sql =
            'SELECT count(*)::int FROM unnest($2::text[]) h, automerge_get_change($1::bytea::automerge, h) c WHERE c.hash = h';
          assert.equal(await db.value(sql, await link.peers[0].bytes(), edits), edits.length, `seed ${seed}`);
        }
      });
    }

    test('sends only what is new to a peer that comes back', async () => {
      const link = new Link(newOurs(), new LibraryPeer(Current));
      await link.peers[0].add(Current.save(chain('aa', 50)));
      await link.settle();
      link.drop(true);
      link.sent = [[], []];
      for (const peer of link.peers) await peer.edit(1);
      await link.speak(1);
      await link.deliver(1);
      await link.settle();
      assert.deepEqual([link.changesFrom(0).length, link.changesFrom(1).length], [1, 1]);
    });

    for (const [whom, Automerge] of [
      ['3.6', Current],
      ['3.5', Version35],
      ['2.2', Version22],
    ]) {
      test(`has Automerge ${whom} send a change again that was lost before it was confirmed`, async () => {
        const [ours, theirs] = [newOurs(), new LibraryPeer(Automerge)];
        const link = new Link(ours, theirs);
        await ours.add(Current.save(chain('aa', 3)));
        await link.settle();
        const backup = await ours.bytes();
        theirs.edit(1);
        await link.speak(1);
        await link.deliver(1);
        ours.id += '-restored';
        await ours.add(backup);
        const heads = theirs.heads();
        assert.deepEqual(await link.settle(), heads);
      });

      test(`makes up for false positives in a filter of Automerge ${whom}`, async () => {
        const base = chain('aa', 3);
        const sides = [chain('bb', 5, base), chain('cc', 5, base)].map(Current.save);
        // No change of ours but the first, or none at all, seems to be lacking.
        for (const hidden of [1, 5]) {
          const link = new Link(newOurs(), new LibraryPeer(Automerge));
          for (const side of [0, 1]) await link.peers[side].add(sides[side]);
          const asked = Current.decodeSyncMessage(link.peers[1].generate());
          const claimed = Current.merge(Current.load(sides[1]), chain('bb', hidden, base));
          const [, claim] = Current.generateSyncMessage(claimed, Current.initSyncState());
          const { have } = Current.decodeSyncMessage(claim);
          await link.peers[0].receive(Current.encodeSyncMessage({ ...asked, have }));
          await link.speak(0);
          assert.equal(link.changesFrom(0).length, 5 - hidden);
          assert.deepEqual(await link.settle(), headsOf(...sides));
        }
      });
    }

    test('gets a change that its own filter seems to hold', async () => {
      const base = chain('aa', 1);
      let falsePositives = 0;
      for (let attempt = 0; falsePositives === 0; attempt++) {
        const theirs = new LibraryPeer(Current);
        theirs.add(Current.save(chain(attempt.toString(16).padStart(8, '0'), 1, base)));
        const link = new Link(newOurs(), theirs);
        await link.peers[0].add(Current.save(base));
        await link.speak(0);
        await link.deliver(0);
        await link.speak(1);
        if (link.changesFrom(1).length === 0) falsePositives++;
        assert.deepEqual(await link.settle(), theirs.heads());
      }
    });

    test('is healed by its peer after it has gone back to an older state', async () => {
      const older = chain('aa', 3);
      const link = new Link(newOurs(), new LibraryPeer(Current));
      await link.peers[0].add(Current.save(chain('bb', 3, older)));
      const heads = await link.settle();
      link.peers[0].id += '-restored';
      await link.peers[0].add(Current.save(older));
      assert.deepEqual(await link.settle(), heads);
    });

    test('does not answer a peer that repeats itself', async () => {
      const ours = newOurs();
      await ours.add(Current.save(chain('aa', 3)));
      await ours.receive(EMPTY_HANDED);
      assert.notEqual(await ours.generate(), null);
      await ours.receive(EMPTY_HANDED);
      assert.equal(await ours.generate(), null);
    });

    test('refuses a malformed message or state', async () => {
      const { receiving, generating, id } = newOurs();
      const hugeFilter = '420000010007ffffffff0f0a0700';
      const manyProbes = '420000010006010affff030000';
      for (const hex of ['', '41000000', '42ff', '4201aa', hugeFilter, manyProbes]) {
        const error = await db.refusal('22P02', receiving, id, null, Buffer.from(hex, 'hex'));
        assert.match(error.message, /^invalid automerge sync message/);
      }
      await db.refusal('22P02', receiving, id, null, Buffer.from('42000000010300ff00', 'hex'));
      const error = await db.refusal('22P02', generating, id, EMPTY_HANDED);
      assert.match(error.message, /^invalid automerge sync state/);
    });
  });
}

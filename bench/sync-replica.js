// A client that plays a script. It answers as Automerge would, but holds counts of changes instead of a document.
import assert from 'node:assert/strict';
import { hashOf } from '../tests/support/changes.js';
import { join, unsigned } from '../tests/support/chunks.js';
import { WireClient } from '../tests/support/wire.js';
import { newToken } from './sync-servers.js';

/** @typedef {import('./sync-script.js').Script} Script */
/** @typedef {import('../tests/support/wire.js').SyncMessage} SyncMessage */

const WHOLE_SAVE = 0;
const BITS_PER_ENTRY = 10;
const PROBES = 7;

/** @param {string[]} hashes */
function bloomFilter(hashes) {
  if (hashes.length === 0) return new Uint8Array();
  const bits = Buffer.alloc(Math.ceil((hashes.length * BITS_PER_ENTRY) / 8));
  const size = bits.length * 8;
  for (const hash of hashes) {
    const words = Buffer.from(hash, 'hex');
    let [bit, step, growth] = [0, 4, 8].map((offset) => words.readUInt32LE(offset) % size);
    for (let probe = 0; probe < PROBES; probe++) {
      bits[bit >> 3] |= 1 << (bit & 7);
      bit = (bit + step) % size;
      step = (step + growth) % size;
    }
  }
  return join(unsigned(hashes.length), Buffer.of(BITS_PER_ENTRY, PROBES), bits);
}

/** @param {Uint8Array} bytes chunks end to end, each with its type at byte 8 and then its length */
function* chunksIn(bytes) {
  for (let start = 0, end; start < bytes.length; start = end) {
    let length = 0;
    end = start + 9;
    for (let scale = 1, more = true; more; scale *= 128) {
      more = bytes[end] >= 128;
      length += (bytes[end++] & 127) * scale;
    }
    end += length;
    yield { type: bytes[start + 8], chunk: bytes.subarray(start, end) };
  }
}

export class Replica {
  /** @type {Set<string>} changes that came before one that they depend on */
  #early = new Set();

  /**
   * Connects, and fetches the document as it is before any typing.
   * @param {string} url
   * @param {Script} script
   */
  static async open(url, script) {
    const wire = await WireClient.open(url, { token: newToken(), keep: false });
    const { sync } = await wire.request(script.id);
    assert.ok(sync?.changes.length, 'The server sent no document');
    assert.deepEqual(sync.heads, script.firstHeads);
    return new Replica(wire, script);
  }

  /**
   * @param {WireClient} wire
   * @param {Script} script
   */
  constructor(wire, script) {
    this.wire = wire;
    this.script = script;
    /** How many changes of each typist it has. */
    this.counts = script.countsAt([]);
    /** How many the server last said that it has. */
    this.serverCounts = script.countsAt([]);
    wire.on('message', (message) => {
      if (!message.sync) assert.fail(`The server sent ${JSON.stringify(message.payload ?? message)}`);
      this.#receive(message.sync);
    });
    this.#send([]);
  }

  get heads() {
    return this.script.headsAt(this.counts);
  }

  /** Sends a typist's next change, and gives its number. @param {number} typist */
  type(typist) {
    const { bytes, number } = this.script.branches[typist][this.counts[typist]++];
    this.#send([bytes]);
    return number;
  }

  /**
   * Waits until it has a change, and the server has said that it has it too.
   * @param {number} typist
   * @param {number} number
   */
  async shares(typist, number) {
    const isShared = () => Math.min(this.counts[typist], this.serverCounts[typist]) >= number;
    if (!isShared()) await this.wire.next(isShared);
  }

  /** @param {SyncMessage} message */
  #receive({ heads, need, changes }) {
    const before = this.counts.join();
    this.serverCounts = this.script.countsAt(heads);
    for (const bytes of changes) {
      for (const { type, chunk } of chunksIn(bytes)) {
        if (type === WHOLE_SAVE) this.counts = this.counts.map((n, i) => Math.max(n, this.serverCounts[i]));
        else this.#early.add(hashOf(chunk));
      }
    }
    this.script.branches.forEach((branch, typist) => {
      while (this.#early.delete(branch[this.counts[typist]]?.hash)) this.counts[typist]++;
    });
    const now = this.counts.join();
    if (now !== before || now !== this.serverCounts.join() || need.length) this.#send([]);
  }

  /** @param {Buffer[]} changes */
  #send(changes) {
    const { script, counts, serverCounts } = this;
    const shared = counts.map((count, typist) => Math.min(count, serverCounts[typist]));
    const unconfirmed = script.branches.flatMap((branch, i) => branch.slice(shared[i], counts[i]));
    // A false positive of the filter keeps a change back until it is asked for.
    const lacking = script.branches.flatMap((branch, i) => branch.slice(counts[i], serverCounts[i]));
    const bloom = bloomFilter(unconfirmed.map(({ hash }) => hash));
    this.wire.sendSync(script.id, {
      heads: this.heads,
      need: lacking.map(({ hash }) => hash).filter((hash) => !this.#early.has(hash)),
      have: [{ lastSync: script.headsAt(shared).toSorted(), bloom }],
      changes,
    });
  }
}

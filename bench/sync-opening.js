// How long a sync server takes to deliver a document that it has not yet read.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { withLoaded } from '../tests/support/reference.js';
import { newDocumentId, WireClient } from '../tests/support/wire.js';
import { GENERATED } from './documents.js';
import { times } from './live.js';
import { percentile } from './measure.js';
import { memoryMb } from './processes.js';
import { newToken } from './sync-servers.js';

/** @typedef {import('./sync.js').Document} Document */

const STARTS = 3;
const WARM_UPS = 16;

/** @type {Map<string, string[]>} by digest, since Automerge takes a second to load a large document */
const loadedHeads = new Map();

/** @param {Buffer} bytes */
function headsOf(bytes) {
  const digest = createHash('sha256').update(bytes).digest('hex');
  if (!loadedHeads.has(digest))
    loadedHeads.set(
      digest,
      withLoaded(bytes, (doc) => doc.getHeads()),
    );
  return loadedHeads.get(digest);
}

/** @type {(url: string, id: string) => Promise<{ ms: number, bytes: Buffer }>} */
async function timeOpen(url, id) {
  const wire = await WireClient.open(url, { token: newToken(), keep: false });
  let arrived = 0;
  // This runs before the client decodes the message.
  wire.socket.prependListener('message', () => (arrived = performance.now()));
  const asked = performance.now();
  const { sync } = await wire.request(id);
  const ms = arrived - asked;
  wire.end();
  assert.ok(sync?.changes.length, 'The server sent no document');
  return { ms, bytes: Buffer.concat(sync.changes) };
}

/**
 * The median milliseconds for each document, and the server's memory once it has delivered them all.
 * @param {import('./sync-servers.js').Server} server
 * @param {Document[]} documents
 */
export async function measureOpening(server, documents) {
  const timed = documents.map((document) => ({
    ...document,
    id: newDocumentId(),
    samples: /** @type {number[]} */ ([]),
  }));
  const warmUps = times(WARM_UPS, () => ({ id: newDocumentId(), save: GENERATED.card() }));
  await server.create([...timed, ...warmUps]);
  let residentMb = 0;
  for (let round = 0; round < STARTS; round++) {
    const { url, pid, stop } = await server.start();
    // Neither compiling WebAssembly nor a database connection's first query is part of opening a document.
    await Promise.all(warmUps.map(({ id }) => timeOpen(url, id)));
    for (const { id, start, samples } of timed) {
      const { ms, bytes } = await timeOpen(url, id);
      assert.deepEqual(headsOf(bytes), start.heads);
      samples.push(ms);
    }
    residentMb = memoryMb([pid], 'VmRSS');
    await stop();
  }
  await server.destroy();
  return { ms: timed.map(({ samples }) => percentile(samples, 50)), residentMb };
}

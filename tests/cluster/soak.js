// A steady mixed load on a few long-lived backends: `make soak MINUTES=15`. It fails if a transaction fails, a
// change or a notification goes missing, or a backend's memory grows.
import assert from 'node:assert/strict';
import { readFileSync } from 'node:fs';
import { setTimeout } from 'node:timers/promises';
import { Connection } from '../support/database.js';
import { eventually } from '../support/eventually.js';
import { Random } from '../support/random.js';
import { content } from '../support/reference.js';
import { startingDocument, Typist, WRITES } from '../support/typist.js';

const MINUTES = Number(process.argv[2] ?? 15);
const CLIENTS = 4;
const STEPS_PER_SECOND = 20;
// Documents are replaced at this age, so that the work per step is the same all along.
const STEPS_PER_DOCUMENT = 200;
const SAMPLES = 15;
const WARM_UP_SAMPLES = 5;
// Caches fill a block at a time. In 15 minutes, a leak of 90 bytes a step would pass the first figure.
const ALLOWED_GROWTH_KB = { contexts: 256, resident: 1024 };
assert.ok(MINUTES > 0, 'MINUTES must be a positive number');

const random = new Random(1);
const admin = await Connection.open();
await admin.query(`
  CREATE TABLE docs (id int PRIMARY KEY, doc automerge NOT NULL);
  CREATE INDEX ON docs USING gin ((doc::jsonb - 'text'));
  CREATE INDEX ON docs ((doc->>'title'));
  CREATE TRIGGER announce AFTER UPDATE ON docs FOR EACH ROW EXECUTE FUNCTION automerge_notify('docs', 'id');
  CREATE FUNCTION refuses(doc automerge, changes bytea) RETURNS boolean LANGUAGE plpgsql AS $$
    BEGIN
      doc := merge(doc, changes);
      RETURN false;
    EXCEPTION WHEN invalid_text_representation THEN
      RETURN true;
    END $$;
  LISTEN docs`);
const counts = { changes: 0, notifications: 0, reads: 0, refusals: 0, documents: 0 };
admin.on('notification', () => counts.notifications++);
const connections = await Promise.all(Array.from({ length: CLIENTS }, () => Connection.open()));

const READS = [
  'SELECT doc::jsonb, doc::bytea FROM docs WHERE id = $1',
  "SELECT doc->>'title', doc#>'{text}', doc['title'], to_jsonb(docs) FROM docs WHERE id = $1",
  "SELECT automerge_spans(doc, '{text}'), automerge_to_jsonb(doc, automerge_heads(doc)) FROM docs WHERE id = $1",
  'SELECT (automerge_changes(doc)).hash FROM docs WHERE id = $1 LIMIT 2',
  'SELECT count(*) FROM docs, automerge_changes_meta(doc) WHERE id = $1',
  'SELECT automerge_heads(doc::text::automerge) FROM docs WHERE id = $1',
  'SELECT automerge_heads(merge_agg(doc)) FROM docs WHERE id >= $1 - 1',
];

async function step(id, typist, db) {
  const change = typist.type();
  await random.pick(Object.values(WRITES))(db, id, change, typist);
  counts.changes++;
  if (random.chance(30)) await typist.pull(db, id);
  await db.query(random.pick(READS), [id]);
  counts.reads++;
  if (random.chance(20)) {
    assert.ok(
      await db.value('SELECT refuses(doc, $2) FROM docs WHERE id = $1', id, change.bytes.subarray(0, -1)),
    );
    counts.refusals++;
  }
}

async function memoryOf(db) {
  const { pid, contexts, ...library } = await db.row(`
    SELECT pg_backend_pid() AS pid, live_documents::int, allocated_bytes::int,
      (SELECT sum(total_bytes)::int / 1024 FROM pg_backend_memory_contexts) AS contexts
    FROM automerge_memory_usage()`);
  assert.deepEqual(library, { live_documents: 0, allocated_bytes: 0 });
  return {
    contexts,
    resident: Number(readFileSync(`/proc/${pid}/status`, 'utf8').match(/RssAnon:\s+(\d+)/)[1]),
  };
}

const started = Date.now();
const elapsedMinutes = () => (Date.now() - started) / 60_000;
const samples = [];

async function sampleIfDue() {
  if (elapsedMinutes() < ((samples.length + 1) * MINUTES) / SAMPLES) return;
  const backends = await Promise.all(connections.map(memoryOf));
  samples.push(backends);
  const shown = backends.map(({ contexts, resident }) => `${contexts}/${resident}`).join('  ');
  console.log(`${elapsedMinutes().toFixed(1).padStart(6)} ${String(counts.changes).padStart(8)}  ${shown}`);
}

async function liveOneDocument(id) {
  const save = startingDocument(random, 20_000);
  await admin.query('INSERT INTO docs VALUES ($1, $2::bytea)', [id, save]);
  await admin.query('DELETE FROM docs WHERE id < $1 - 1', [id]);
  const typists = connections.map(() => new Typist(random, save));
  for (let steps = 0; steps < STEPS_PER_DOCUMENT && samples.length < SAMPLES; steps += CLIENTS) {
    const pace = setTimeout((1000 * CLIENTS) / STEPS_PER_SECOND);
    await Promise.all([pace, ...typists.map((typist, index) => step(id, typist, connections[index]))]);
    await sampleIfDue();
  }
  const [whole, ...others] = typists.map((typist) => typist.doc);
  for (const other of others) whole.merge(other);
  assert.deepEqual(
    await admin.row('SELECT automerge_heads(doc) AS heads, doc::jsonb FROM docs WHERE id = $1', id),
    {
      heads: whole.getHeads(),
      doc: content(whole),
    },
  );
  for (const typist of typists) typist.doc.free();
}

console.log('minute  changes  kB of each backend: memory contexts/resident');
while (samples.length < SAMPLES) await liveOneDocument(++counts.documents);
await eventually(() => assert.equal(counts.notifications, counts.changes));

for (const [measure, allowed] of Object.entries(ALLOWED_GROWTH_KB)) {
  const most = (some, backend) => Math.max(...some.map((sample) => sample[backend][measure]));
  const growth = Math.max(
    ...connections.map(
      (_, backend) => most(samples, backend) - most(samples.slice(0, WARM_UP_SAMPLES), backend),
    ),
  );
  console.log(`Greatest growth after the first third, ${measure}: ${growth} kB`);
  assert.ok(growth <= allowed, `more than ${allowed} kB`);
}
console.log('No transaction failed:', counts);
await Promise.all([admin, ...connections].map((db) => db.end()));

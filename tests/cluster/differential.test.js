// Random histories through SQL, against the reference. SEEDS and FIRST_SEED choose others.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { decodeChange } from '@automerge/automerge';
import { newDatabase } from '../support/database.js';
import { objectsOf, randomHistory } from '../support/history.js';
import { Random, seeds } from '../support/random.js';
import { asJson, buffer, canonical, content, create, load, withLoaded } from '../support/reference.js';

const db = await newDatabase();
await db.query(`
  SET synchronous_commit = off;
  CREATE TABLE docs (id int PRIMARY KEY, doc automerge NOT NULL);
  -- Statistics that arrived in the middle of a slow run would change the plan.
  CREATE TABLE forks (position int, doc automerge) WITH (parallel_workers = 2, autovacuum_enabled = off)`);

const store = (bytes) =>
  db.query('INSERT INTO docs VALUES (1, $1::bytea) ON CONFLICT (id) DO UPDATE SET doc = excluded.doc', [
    bytes,
  ]);
const merge = (bytes) => db.value('UPDATE docs SET doc = merge(doc, $1::bytea) RETURNING doc::bytea', bytes);

/** The bytes must be exactly what the reference saves after loading them, and hold the whole history. */
function assertComplete(bytes, whole) {
  withLoaded(bytes, (doc) => {
    assert.deepEqual(doc.getHeads(), whole.getHeads());
    assert.deepEqual(bytes, canonical(doc));
    assert.deepEqual(content(doc), content(whole));
  });
}

/** Merges each input here and in the reference, and compares the bytes. */
async function assertSameBytes(inputs) {
  const expected = create();
  await store(Buffer.alloc(0));
  for (const input of inputs) {
    expected.loadIncremental(input);
    assert.deepEqual(await merge(input), canonical(expected));
  }
  expected.free();
}

async function checkChanges(random, { changes }, whole) {
  await assertSameBytes(changes);

  const batches = [];
  for (let start = 0, end; start < changes.length; start = end) {
    end = start + 1 + random.below(12);
    batches.push(random.shuffled(changes.slice(Math.max(0, start - random.below(3)), end)));
  }
  await assertSameBytes(batches.map((batch) => Buffer.concat(batch)));

  await store(Buffer.alloc(0));
  for (const batch of batches)
    await merge(buffer(whole.saveBundle(batch.map((change) => decodeChange(change).hash))));
  assertComplete(await db.value('SELECT doc::bytea FROM docs'), whole);

  // In any order at all, when what cannot be merged yet is offered again.
  await store(Buffer.alloc(0));
  let pending = Buffer.alloc(0);
  for (const batch of random.shuffled(batches)) {
    pending = await db.value(
      `WITH m AS (SELECT p.* FROM docs, automerge_merge_partial(doc, $1) p)
       UPDATE docs SET doc = m.doc FROM m RETURNING pending`,
      Buffer.concat([pending, ...batch]),
    );
  }
  assert.equal(pending.length, 0);
  assertComplete(await db.value('SELECT doc::bytea FROM docs'), whole);
}

async function checkSaves(random, { saves }, whole) {
  for (const save of saves)
    assert.deepEqual(await db.value('SELECT $1::bytea::automerge::bytea', save), withLoaded(save, canonical));
  await store(saves[0]);
  for (const save of saves.slice(1)) await merge(save);
  assertComplete(await db.value('SELECT doc::bytea FROM docs'), whole);

  const [a, b] = random.shuffled(saves);
  const contains = withLoaded(a, (doc) => withLoaded(b, (other) => doc.getChangesAdded(other).length === 0));
  assert.deepEqual(
    await db.row(
      `SELECT automerge_contains(a, b::automerge) AS document, automerge_contains(a, b) AS bytes,
              automerge_heads(a || b::automerge) = automerge_heads(b::automerge || a) AS commutes
       FROM (SELECT $1::bytea::automerge, $2::bytea) AS t (a, b)`,
      a,
      b,
    ),
    { document: contains, bytes: contains, commutes: true },
  );

  await db.query('DELETE FROM forks');
  await db.query('INSERT INTO forks SELECT n, save FROM unnest($1::bytea[]) WITH ORDINALITY AS t (save, n)', [
    random.shuffled([...saves, ...saves, null]),
  ]);
  assertComplete(await db.value('SELECT merge_agg(doc ORDER BY position)::bytea FROM forks'), whole);
  if (random.chance(10)) {
    await db.query('BEGIN; SET LOCAL parallel_setup_cost = 0; SET LOCAL parallel_tuple_cost = 0');
    assert.match(
      JSON.stringify(await db.rows('EXPLAIN SELECT merge_agg(doc) FROM forks')),
      /Partial Aggregate/,
    );
    assertComplete(await db.value('SELECT merge_agg(doc)::bytea FROM forks'), whole);
    await db.query('COMMIT');
  }
}

async function checkVersion(random, stored, heads) {
  assert.deepEqual(
    await db.row(
      `SELECT automerge_to_jsonb(doc, $1) AS content, automerge_changes_bytes(doc, $1) AS since,
              ARRAY(SELECT hash FROM automerge_changes_meta(doc, $1)) AS hashes FROM docs`,
      heads,
    ),
    {
      content: content(stored, heads),
      since: buffer(stored.saveSince(heads)),
      hashes: stored.getChangesMeta(heads).map((change) => change.hash),
    },
  );
  const texts = objectsOf(stored, heads).filter(
    ({ type, path }) => type === 'text' && !/[\0\ufffd]/.test(path.join()),
  );
  for (const { id, path } of random.shuffled(texts).slice(0, 3)) {
    const spans = await db.value('SELECT automerge_spans(doc, $1, $2) FROM docs', path, heads);
    assert.deepEqual(spans, asJson(stored.spans(id, heads)));
  }
}

async function checkPaths(random, stored) {
  const steps = ['a', 'title', 'n', '😀', 'a\ufffdb', '0', '1', '-1', '-2', ' +1', '1 ', '99', '', null];
  const paths = objectsOf(stored).flatMap(({ path }) => [
    path,
    [...path, random.pick(steps)],
    [...path, random.pick(steps)],
  ]);
  const disagreements = await db.rows(
    `SELECT p FROM docs, CAST(doc AS jsonb) AS j, jsonb_array_elements($1) AS e,
                   LATERAL (SELECT ARRAY(SELECT jsonb_array_elements_text(e)) AS p) AS t
     WHERE NOT ROW(doc #> p, doc #>> p, doc -> p[1], doc ->> p[1], doc -> 0, doc ->> 0, doc[p[1]], doc[p[1]][p[2]], doc[p[1]][-1], j)::record
            *= ROW(j #> p, j #>> p, j -> p[1], j ->> p[1], j -> 0, j ->> 0, j[p[1]], j[p[1]][p[2]], j[p[1]][-1], j::text::jsonb)::record`,
    JSON.stringify(asJson(paths)),
  );
  assert.deepEqual(disagreements, []);
}

async function checkReads(random, { versions }) {
  const stored = load(await db.value('SELECT doc::bytea FROM docs'));
  assert.deepEqual(await db.value('SELECT doc::jsonb FROM docs'), content(stored));
  await checkPaths(random, stored);
  const mixed = [...new Set([...random.pick(versions), ...random.pick(versions)])];
  for (const heads of [stored.getHeads(), random.pick(versions), random.pick(versions), mixed]) {
    await checkVersion(random, stored, heads);
  }
  const hash = random.pick(random.pick(versions));
  assert.deepEqual(
    await db.value('SELECT (automerge_get_change(doc, $1)).change FROM docs', hash),
    buffer(stored.getChangeByHash(hash)),
  );
  stored.free();
}

test('random histories merge and read as in the reference', async () => {
  for (const seed of seeds(300)) {
    const random = new Random(seed);
    try {
      const history = randomHistory(random);
      const whole = withLoaded(Buffer.concat(history.changes), (live) => load(live.save()));
      await checkChanges(random, history, whole);
      await checkReads(random, history);
      await checkSaves(random, history, whole);
      await checkReads(random, history);
      whole.free();
    } catch (cause) {
      throw new Error(`seed ${seed}`, { cause });
    }
    if (seed % 100 === 99) await db.query('VACUUM');
  }
  assert.deepEqual(await db.row('SELECT allocated_bytes, live_documents FROM automerge_memory_usage()'), {
    allocated_bytes: '0',
    live_documents: '0',
  });
});

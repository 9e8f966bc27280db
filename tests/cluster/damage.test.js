// Accepted means loadable: damaged input is refused, or else the reference loads what was stored to the same
// heads and content. Each seed makes 600 inputs.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { test } from 'node:test';
import { newDatabase } from '../support/database.js';
import { inputsOf, randomHistory } from '../support/history.js';
import { Random, seeds } from '../support/random.js';
import { asJson, canonical, withLoaded } from '../support/reference.js';

const build = process.env.EXTENSION_BUILD;
execFileSync('cmake', ['--build', build, '--target', 'damage']);

const db = await newDatabase();
await db.query(`
  CREATE FUNCTION attempt(base automerge, input bytea, OUT refusal text, OUT doc automerge) LANGUAGE plpgsql AS $$
  BEGIN
    doc := CASE WHEN base IS NULL THEN input::automerge ELSE merge(base, input) END;
  EXCEPTION WHEN OTHERS THEN
    refusal := SQLSTATE;
  END $$`);

/** Where the first chunk ends. */
function firstChunkSize(bytes) {
  let [size, offset] = [0, 9];
  do size += (bytes[offset] & 127) * 128 ** (offset - 9);
  while (bytes[offset++] > 127);
  return offset + size;
}

/** The reference's content, but for what JavaScript shows in its own way: tables, unknown types, far dates. */
function typedContent(doc, id, shown, ours) {
  const steps = Array.isArray(shown) ? [...shown.keys()] : doc.keys(id);
  const values = steps.map((step) => {
    const [type, child] = doc.getWithType(id, step);
    const ourChild = ours?.[asJson(step)];
    if (type === 'map' || type === 'list') return typedContent(doc, child, shown[step], ourChild);
    if (type === 'table' && ourChild?.constructor === Object) return ourChild;
    if (type === 'timestamp' && Number.isNaN(child.getTime()) && /^[+-]\d{6,9}-/.test(ourChild))
      return ourChild;
    return type.startsWith('unknown') ? null : asJson(shown[step]);
  });
  return Array.isArray(shown)
    ? values
    : Object.fromEntries(steps.map((step, i) => [asJson(step), values[i]]));
}

async function check(base, inputs, counts) {
  const rows = await db.rows(
    `SELECT encode(input, 'hex') AS input, refusal, doc::bytea AS bytes, automerge_heads(doc) AS heads, doc::jsonb AS json
     FROM unnest($2::bytea[]) AS input, attempt($1::bytea::automerge, input)`,
    base,
    inputs,
  );
  for (const { input, refusal, bytes, heads, json } of rows) {
    counts[refusal ?? 'accepted']++;
    try {
      if (refusal) assert.match(refusal, /^(22P02|22000|53400)$/);
      else
        withLoaded(bytes, (doc) =>
          assert.deepEqual(
            [heads, json, bytes],
            [doc.getHeads(), typedContent(doc, '_root', doc.materialize('_root'), json), canonical(doc)],
          ),
        );
    } catch (cause) {
      throw new Error(`base ${base?.toString('hex')}, input ${input}`, { cause });
    }
  }
}

test('damaged saves, changes and bundles', async (t) => {
  const counts = { accepted: 0, '22P02': 0, 22000: 0, 53400: 0 };
  for (const seed of seeds(20)) {
    const random = new Random(seed);
    for (const input of inputsOf(random, randomHistory(random, random.pick([4, 10, 30])))) {
      const split = firstChunkSize(input) % input.length;
      const lines = execFileSync(`${build}/tests/fuzz/damage`, [seed, 100], {
        input: input.subarray(split),
        maxBuffer: 2 ** 28,
      });
      const inputs = lines
        .toString()
        .slice(0, -1)
        .split('\n')
        .map((hex) => Buffer.from(hex, 'hex'));
      await check(split ? input.subarray(0, split) : null, inputs, counts);
    }
  }
  t.diagnostic(JSON.stringify(counts));
  assert.ok(counts.accepted > 0 && counts['22P02'] > 0);
});

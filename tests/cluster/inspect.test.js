// Diffs, conflicts, blame, forks and saves of random histories, against the reference.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { isDeepStrictEqual } from 'node:util';
import * as Automerge from '@automerge/automerge';
import { newDatabase } from '../support/database.js';
import { objectsOf, randomHistory } from '../support/history.js';
import { Random, seeds } from '../support/random.js';
import { asJson, buffer, canonical, content, load, withLoaded } from '../support/reference.js';

const db = await newDatabase();
await db.query('CREATE TEMP TABLE docs (doc automerge)');
const diff = (before, after) => db.value('SELECT automerge_diff(doc, $1, $2) FROM docs', before, after);

async function store(bytes) {
  await db.query('DELETE FROM docs');
  await db.query('INSERT INTO docs VALUES ($1::bytea)', [bytes]);
}

/** applyPatches() of Automerge 3.6 refuses to delete a key, even for a patch of its own. */
function applyPatch(target, patch) {
  const key = patch.path.at(-1);
  if (patch.action !== 'del' || typeof key !== 'string') return Automerge.applyPatches(target, [patch]);
  const parent = patch.path.slice(0, -1).reduce((value, step) => value?.[step], target);
  if (typeof parent === 'object') delete parent[key];
}

/** Two keys that differ only in NUL and U+FFFD are one key in jsonb. */
const hasTwinKeys = (patch) => patch.path.includes('a\ufffdb');
const withoutTwinKeys = (value) =>
  JSON.parse(JSON.stringify(value, (key, item) => (key === 'a\ufffdb' ? undefined : item)));

/**
 * The reference sometimes gives a splice the wrong marks, or a text the mark patch of the next one. So the
 * patches are compared without marks, and the marks are checked against its spans.
 */
function withoutMarks(patches) {
  const plain = [];
  for (const patch of structuredClone(patches).filter(({ action }) => action !== 'mark')) {
    delete patch.marks;
    const last = plain.at(-1);
    const continues =
      last?.action === 'splice' &&
      patch.action === 'splice' &&
      isDeepStrictEqual(patch.path, [...last.path.slice(0, -1), last.path.at(-1) + last.value.length]);
    if (continues) last.value += patch.value;
    else plain.push(patch);
  }
  return plain;
}

/** The marks of each UTF-16 unit of a text, or null for a block. */
const marksByUnit = (doc, id, heads) =>
  doc
    .spans(id, heads)
    .flatMap(({ type, value, marks }) =>
      type === 'block' ? [null] : Array.from({ length: value.length }, () => ({ ...marks })),
    );

function checkMarks(whole, before, after, patches) {
  const earlier = new Set(objectsOf(whole, before).map(({ id }) => id));
  for (const { id, type, path } of objectsOf(whole, after)) {
    if (type !== 'text' || hasTwinKeys({ path: asJson(path) })) continue;
    const replaced = patches.some(
      (patch) => patch.action === 'put' && isDeepStrictEqual(patch.path, path.slice(0, patch.path.length)),
    );
    const units = earlier.has(id) && !replaced ? marksByUnit(whole, id, before) : [];
    for (const { action, path: target, value, values, length = 1, marks } of patches) {
      if (!isDeepStrictEqual(action === 'mark' ? target : target.slice(0, -1), path)) continue;
      const index = target.at(-1);
      if (action === 'del') units.splice(index, length);
      if (action === 'insert') units.splice(index, 0, ...values.map(() => null));
      if (action === 'splice')
        units.splice(index, 0, ...Array.from({ length: value.length }, () => ({ ...marks })));
      for (const mark of action === 'mark' ? marks : []) {
        for (const unit of units.slice(mark.start, mark.end)) {
          assert.notEqual(unit[mark.name] ?? null, mark.value);
          if (mark.value === null) delete unit[mark.name];
          else unit[mark.name] = mark.value;
        }
      }
    }
    assert.deepEqual(units, marksByUnit(whole, id, after));
  }
}

async function checkDiff(whole, before, after) {
  const patches = await diff(before, after);
  assert.deepEqual(withoutMarks(patches), withoutMarks(asJson(whole.diff(before, after))));
  checkMarks(whole, before, after, patches);
  const state = content(whole, before);
  for (const patch of patches) if (!hasTwinKeys(patch)) applyPatch(state, patch);
  assert.deepEqual(withoutTwinKeys(state), withoutTwinKeys(content(whole, after)));
}

const stepsOf = (doc, { id, type }) => (type === 'map' ? doc.keys(id) : [...Array(doc.length(id)).keys()]);
const sorted = (rows) => rows.map((row) => JSON.stringify(asJson(row))).sort();

async function checkConflicts(whole) {
  const expected = [];
  for (const object of objectsOf(whole).filter(({ type }) => type !== 'text')) {
    for (const step of stepsOf(whole, object)) {
      const all = whole.getAll(object.id, step);
      for (const entry of all.length > 1 ? all : []) {
        const value = entry.length === 2 ? whole.materialize(entry[1]) : entry[1];
        const path = [...object.path, step].map(String);
        expected.push({ path, op_id: entry.at(-1), value, winner: entry === all.at(-1) });
      }
    }
  }
  assert.deepEqual(
    sorted(await db.rows('SELECT c.* FROM docs, automerge_conflicts(doc) c')),
    sorted(expected),
  );
}

async function checkBlame(random, whole, changes) {
  const origins = new Map();
  for (const { hash, actor, time, startOp, ops } of changes.map(Automerge.decodeChange)) {
    const author = whole.getAuthorForActor(actor) ?? null;
    const origin = { actor, author, hash, time: time === 0 ? null : new Date(time * 1000) };
    ops.forEach((_, index) => origins.set(`${startOp + index}@${actor}`, origin));
  }
  const originAt = (id, step) => origins.get(whole.getAll(id, step).at(-1).at(-1));
  const blame = (path) => db.rows('SELECT b.* FROM docs, automerge_blame(doc, $1) b', path.map(String));
  const plain = (step) => !/[\0\ufffd]/.test(step);

  for (const object of objectsOf(whole).filter(({ path }) => path.every(plain))) {
    if (object.type === 'text') {
      const runs = [];
      let offset = 0;
      [...asJson(whole.text(object.id))].forEach((character, start) => {
        const origin = originAt(object.id, offset);
        if (runs.at(-1)?.hash !== origin.hash) runs.push({ start: String(start), text: '', ...origin });
        runs.at(-1).text += character;
        offset += character.length;
      });
      assert.deepEqual(await blame(object.path), runs);
      continue;
    }
    const step = random.pick(stepsOf(whole, object).filter(plain));
    if (step === undefined || whole.getWithType(object.id, step)[0] === 'text') continue;
    assert.deepEqual(await blame([...object.path, step]), [
      { start: null, text: null, ...originAt(object.id, step) },
    ]);
  }
}

async function checkSummaries(whole) {
  const authors = whole
    .getAuthors()
    .flatMap((author) => whole.getActorsForAuthor(author).map((actor) => ({ author, actor })));
  assert.deepEqual(sorted(await db.rows('SELECT a.* FROM docs, automerge_authors(doc) a')), sorted(authors));

  const changes = whole.getChanges([]).map(Automerge.decodeChange);
  const ops = changes.flatMap(({ ops, startOp, actor }) =>
    ops.map((op, index) => ({ ...op, id: `${startOp + index}@${actor}` })),
  );
  const counters = new Set(ops.filter((op) => op.datatype === 'counter').map((op) => op.id));
  const deleted = new Set(
    ops.flatMap((op) => op.pred.filter((id) => op.action !== 'inc' || !counters.has(id))),
  );
  assert.deepEqual(await db.value('SELECT to_jsonb(automerge_stats(doc)) FROM docs'), {
    changes: changes.length,
    operations: whole.stats().numOps,
    deleted_operations: deleted.size,
    actors: new Set(changes.map(({ actor }) => actor)).size,
    heads: whole.getHeads().length,
    bytes: canonical(whole).length,
  });
  assert.deepEqual(
    withLoaded(await db.value('SELECT automerge_save(doc) FROM docs'), canonical),
    canonical(whole),
  );
}

async function checkFork(whole, heads) {
  withLoaded(await db.value('SELECT automerge_fork_at(doc, $1)::bytea FROM docs', heads), (fork) => {
    assert.deepEqual(fork.getHeads(), heads);
    assert.deepEqual(content(fork), content(whole, heads));
  });
}

for (const seed of seeds(40)) {
  test(`history ${seed}`, async () => {
    const random = new Random(seed);
    const { changes, versions } = randomHistory(random);
    await store(Buffer.concat(changes));
    const whole = load(await db.value('SELECT doc::bytea FROM docs'));
    versions.push([], whole.getHeads(), whole.getHeads());
    for (let i = 0; i < 6; i++) {
      const [one, other] = [random.pick(versions), random.pick(versions)];
      await checkDiff(whole, one, other);
      await checkDiff(whole, other, one);
    }
    await checkDiff(whole, [], whole.getHeads());
    await checkConflicts(whole);
    await checkBlame(random, whole, changes);
    await checkSummaries(whole);
    await checkFork(whole, random.pick(versions));
    whole.free();
  });
}

test('patches bring a live document to the later text, blocks and marks', async () => {
  const block = (type) => ({ type, parents: [], attrs: {} });
  const earlier = Automerge.change(
    Automerge.from({ text: 'one 😀 two three', count: new Automerge.Counter(1) }),
    (doc) => {
      Automerge.splitBlock(doc, ['text'], 0, block('paragraph'));
      Automerge.mark(doc, ['text'], { start: 1, end: 4 }, 'bold', true);
    },
  );
  const later = Automerge.change(Automerge.clone(earlier), (doc) => {
    Automerge.splice(doc, ['text'], 8, 3, '2');
    Automerge.splitBlock(doc, ['text'], 10, block('heading'));
    Automerge.unmark(doc, ['text'], { start: 2, end: 4 }, 'bold');
    Automerge.mark(doc, ['text'], { start: 5, end: 7 }, 'link', 'url');
    doc.count.increment(4);
  });
  await store(buffer(Automerge.save(later)));
  for (const [from, to] of [
    [earlier, later],
    [later, earlier],
  ]) {
    const patches = await diff(Automerge.getHeads(from), Automerge.getHeads(to));
    assert.deepEqual(
      patches,
      Automerge.diff(Automerge.load(Automerge.save(later)), Automerge.getHeads(from), Automerge.getHeads(to)),
    );
    const patched = Automerge.change(Automerge.clone(from), (doc) => Automerge.applyPatches(doc, patches));
    assert.deepEqual(Automerge.spans(patched, ['text']), Automerge.spans(to, ['text']));
    assert.equal(patched.count.value, to.count.value);
  }
});

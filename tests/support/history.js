// Random editing histories, made by the reference.
import { decodeChange } from '@automerge/automerge';
import { canonical, create, load, withLoaded } from './reference.js';

const KEYS = ['a', 'b', 'title', 'n', 'list', 'ключ', '～', '😀', '0', '-1', 'a\0b', 'a\ufffdb'];
const WORDS = ['a', 'b', ' ', 'hello world', 'é', '😀', '日本語', '👨‍👩‍👧', '\n', 'x\0y', '\ufffc'];

function randomScalar(random) {
  return random.pick([
    () => [random.below(2000) - 1000, 'int'],
    () => [random.below(2 ** 31) * 4096, 'uint'],
    () => [(random.below(2e6) - 1e6) * 10 ** (random.below(40) - 25), 'f64'],
    () => [random.pick([NaN, Infinity, -0, 3, 1e15, 1e16, 5e-324, 1.7976931348623157e308]), 'f64'],
    () => [random.pick(WORDS), 'str'],
    () => [random.chance(50), 'boolean'],
    () => [null, 'null'],
    () => [random.below(100), 'counter'],
    () => [random.below(100), 'counter'],
    () => [new Date((random.below(2e9) - 1e9) * 10 ** random.below(7)), 'timestamp'],
    () => [new Uint8Array(random.bytes(random.below(7))), 'bytes'],
  ])();
}

const isObject = (type) => ['map', 'list', 'text'].includes(type);

/** The visible objects of a document, each with its id, type and path. */
export function objectsOf(doc, heads) {
  const objects = [{ id: '_root', type: 'map', path: [] }];
  for (const { id, type, path } of objects) {
    if (type === 'text') continue;
    const steps = type === 'map' ? doc.keys(id, heads) : [...Array(doc.length(id, heads)).keys()];
    for (const step of steps) {
      const [childType, child] = doc.getWithType(id, step, heads);
      if (isObject(childType)) objects.push({ id: child, type: childType, path: [...path, step] });
    }
  }
  return objects;
}

function editSlot(random, doc, id, step) {
  const [type] = doc.getWithType(id, step) ?? [];
  if (type === 'counter' && random.chance(70)) doc.increment(id, step, random.below(20) - 5);
  else if (type && random.chance(isObject(type) ? 8 : 25)) doc.delete(id, step);
  else if (isObject(type) && random.chance(85)) return;
  else if (random.chance(35)) doc.putObject(id, step, random.pick([{}, [], '', 'seed text']));
  else doc.put(id, step, ...randomScalar(random));
}

function editList(random, doc, id) {
  const length = doc.length(id);
  const index = random.below(length + 1);
  const roll = random.below(100);
  if (index < length && roll < 40) editSlot(random, doc, id, index);
  else if (roll < 52) doc.insertObject(id, index, random.pick([{}, [], 'in a list']));
  else if (roll < 62) doc.splice(id, index, random.below(Math.min(4, length - index + 1)), [1, 2, 3]);
  else doc.insert(id, index, ...randomScalar(random));
}

function editText(random, doc, id) {
  const offsets = [0];
  for (const character of doc.text(id)) offsets.push(offsets.at(-1) + character.length);
  const first = random.below(offsets.length);
  const start = offsets[first];
  const end = offsets[Math.min(first + random.below(8), offsets.length - 1)];
  const range = { start, end, expand: random.pick(['before', 'after', 'both', 'none']) };
  const name = random.pick(['bold', 'link', '😀']);
  random.pick([
    () => doc.splice(id, start, 0, random.pick(WORDS)),
    () => doc.splice(id, start, end - start, random.pick(WORDS)),
    () => doc.splice(id, start, end - start, ''),
    () => [...'back'].forEach((letter) => doc.splice(id, start, 0, letter)),
    () => {
      for (let i = first; i > 0 && i > first - 4; i--)
        doc.splice(id, offsets[i - 1], offsets[i] - offsets[i - 1], '');
    },
    () => start < end && doc.mark(id, range, name, random.pick([true, 'url', 7])),
    () => start < end && doc.unmark(id, range, name),
    () => doc.splitBlock(id, start, { type: 'paragraph', parents: [], attrs: { level: random.below(3) } }),
  ])();
}

/** Makes one change, which may be empty. */
export function edit(random, doc) {
  const objects = objectsOf(doc);
  for (let left = random.pick([0, 1, 1, 1, 2, 3, 8]); left > 0; left--) {
    const { id, type } = random.pick([objects.at(-1), ...objects]);
    if (type === 'map') editSlot(random, doc, id, random.pick(KEYS));
    else if (type === 'list') editList(random, doc, id);
    else editText(random, doc, id);
  }
  const details = [
    random.pick([null, null, 'a message', 'née']),
    random.pick([0, 1700000000 + random.below(99)]),
  ];
  if (doc.pendingOps() > 0) doc.commit(...details);
  else doc.emptyChange(...details);
}

/**
 * Replicas that edit, sync and now and then come back as a new actor. Gives the last save of each, every change
 * in the order it was made, and heads that some replica had on the way.
 */
export function randomHistory(random, steps = random.pick([5, 20, 40, 40, 150])) {
  const newActor = () => random.bytes(random.pick([4, 16])).toString('hex');
  const replicas = Array.from({ length: 2 + random.below(3) }, () => create(newActor()));
  const changes = [];
  const versions = [];
  for (let step = 0; step < steps; step++) {
    const index = random.below(replicas.length);
    if (random.chance(30)) replicas[index].loadIncremental(random.pick(replicas).saveSince([]));
    if (random.chance(8)) {
      const old = replicas[index];
      const reopened = load(old.save());
      const author = random.chance(50) ? random.bytes(4).toString('hex') : null;
      replicas[index] = reopened.forkWithAuthor(author, newActor());
      reopened.free();
      old.free();
    }
    const before = replicas[index].getHeads();
    edit(random, replicas[index]);
    changes.push(Buffer.from(replicas[index].saveSince(before)));
    versions.push(replicas[index].getHeads());
  }
  const saves = replicas.map((replica) => Buffer.from(replica.save()));
  replicas.forEach((replica) => replica.free());
  return { saves, changes, versions };
}

/** Parts of a history as clients send them: a save, changes, and a save followed by changes, a bundle or a save. */
export function inputsOf(random, { saves, changes }) {
  const split = 1 + random.below(changes.length - 1);
  const later = changes.slice(split, split + 4);
  const earlier = withLoaded(Buffer.concat(changes.slice(0, split)), canonical);
  const hashes = later.map((change) => decodeChange(change).hash);
  const [bundle, newer] = withLoaded(Buffer.concat([earlier, ...later]), (doc) => [
    doc.saveBundle(hashes),
    doc.save(),
  ]);
  return [
    [saves[0]],
    changes.slice(0, 12),
    [earlier, ...later],
    [earlier, bundle],
    [earlier, newer],
    saves.slice(0, 2),
  ].map((chunks) => Buffer.concat(chunks));
}

// The documents that the benchmark generates.
import { existsSync, mkdirSync, readFileSync, writeFileSync } from 'node:fs';
import { deserialize, serialize } from 'node:v8';
import { actorId, Writer } from '../tests/support/changes.js';
import { Random } from '../tests/support/random.js';
import { buffer, create, withLoaded } from '../tests/support/reference.js';

/** @typedef {import('../tests/support/reference.js').Reference} Reference */

const TIME = 1750000000;
const VOCABULARY = new Random(1);
const WORDS = Array.from({ length: 4000 }, () =>
  Array.from({ length: 2 + VOCABULARY.below(7) }, () => VOCABULARY.pick([...'eeettaaoinshrdlucmfwyp'])).join(
    '',
  ),
);

/**
 * Inputs take the reference minutes to make, so they are kept under build/.
 * @template T
 * @param {string} name
 * @param {() => T} make
 * @returns {T}
 */
export function cached(name, make) {
  const file = `build/bench/${name}`;
  mkdirSync('build/bench', { recursive: true });
  if (!existsSync(file)) writeFileSync(file, serialize(make()));
  return deserialize(readFileSync(file));
}

/** @type {(random: Random, length: number) => string} */
export function prose(random, length) {
  let text = '';
  while (text.length < length) text += `${WORDS[random.below(1 + random.below(WORDS.length))]} `;
  return text.slice(0, length);
}

/** @type {(fill: (doc: Reference, random: Random) => void) => () => Buffer} */
const written = (fill) => () => {
  const doc = create(actorId(0));
  fill(doc, new Random(7));
  doc.commit(null, TIME);
  const save = buffer(doc.save());
  doc.free();
  return save;
};

/** @param {number} count */
const smallMaps = (count) =>
  written((doc, random) => {
    const list = doc.putObject('_root', 'items', []);
    for (let i = 0; i < count; i++) {
      const item = doc.pushObject(list, { id: i, done: random.chance(50), score: random.below(1000) / 8 });
      doc.putObject(item, 'title', prose(random, 20));
      if (i % 10 === 9) doc.commit(null, TIME + i);
    }
  });

/** @param {number} count */
const keystrokes = (count) =>
  written((doc, random) => {
    const text = doc.putObject('_root', 'text', '');
    const letters = prose(random, count);
    for (let i = 0, length = 0, cursor = 0; i < count; i++) {
      if (random.chance(2)) cursor = random.below(length + 1);
      const deleting = cursor > 0 && random.chance(12);
      if (deleting) doc.splice(text, --cursor, 1, '');
      else doc.splice(text, cursor++, 0, letters[i]);
      length += deleting ? -1 : 1;
      doc.commit(null, TIME + (i >> 2));
    }
  });

/**
 * A task card, edited a few times.
 * @param {Reference} doc
 * @param {Random} random
 * @param {number} textLength sets the size: 420 gives about 1 kB
 */
export function writeCard(doc, random, textLength) {
  doc.putObject('_root', 'title', prose(random, 30));
  doc.putObject('_root', 'notes', prose(random, textLength));
  doc.putObject('_root', 'tags', [prose(random, 6), prose(random, 8)]);
  doc.put('_root', 'priority', random.below(5));
  doc.put('_root', 'votes', 0, 'counter');
  for (const status of ['new', 'open', random.pick(['open', 'done', 'blocked'])]) {
    doc.putObject('_root', 'status', status);
    doc.increment('_root', 'votes', 1);
    doc.commit(null, TIME + random.below(1e6));
  }
}

function manyActors() {
  let writer = new Writer(actorId(0));
  const obj = writer.id();
  const changes = [writer.change([{ action: 'makeText', key: 'text' }])];
  for (let i = 1, elemId = '_head'; i < 5000; i++) {
    writer = new Writer(actorId(i), writer);
    const ops = [...'word '].map((value, offset) => ({
      action: 'set',
      obj,
      insert: true,
      value,
      elemId: offset ? writer.id(offset - 1) : elemId,
    }));
    elemId = writer.id(ops.length - 1);
    changes.push(writer.change(ops));
  }
  return withLoaded(Buffer.concat(changes), (doc) => buffer(doc.save()));
}

/** @type {Record<string, () => Buffer>} */
export const GENERATED = {
  card: written((doc, random) => writeCard(doc, random, 420)),
  'text-3m': written((doc, random) => doc.putObject('_root', 'text', prose(random, 3e6))),
  'maps-2k': smallMaps(2000),
  'maps-20k': smallMaps(20000),
  'keys-5k': keystrokes(5000),
  'keys-500k': keystrokes(500000),
  'rich-20k': written((doc, random) => {
    const text = doc.putObject('_root', 'text', '');
    for (let i = 0, end = 0; i < 20000; i++, end += 61) {
      doc.splitBlock(text, end, { type: 'paragraph', parents: [], attrs: {} });
      doc.splice(text, end + 1, 0, prose(random, 60));
      const start = end + 1 + random.below(40);
      doc.mark(text, { start, end: start + 10, expand: 'none' }, random.pick(['bold', 'italic']), true);
      if (i % 10 === 9) doc.commit(null, TIME + i);
    }
  }),
  'map-100k': written((doc, random) => {
    for (let i = 0; i < 100000; i++) doc.put('_root', `${random.pick(WORDS)}-${i}`, i);
  }),
  'overwrite-100k': written((doc, random) => {
    for (let i = 0; i < 100000; i++) {
      doc.put('_root', 'position', i * 1000 + random.below(1000));
      doc.commit(null, TIME + i);
    }
  }),
  'actors-5k': manyActors,
};

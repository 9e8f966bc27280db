// What the statements need around one document, and the answers they must give. The reference makes it all.
import { actorId } from '../tests/support/changes.js';
import { asJson, buffer, canonical, content, load } from '../tests/support/reference.js';

/** @typedef {import('../tests/support/reference.js').Reference} Reference */
/** @typedef {ReturnType<typeof makeWorkload>} Workload */

/**
 * The longest text that maps lead to, if there is one.
 * @param {Reference} doc
 */
export function longestText(doc) {
  /** @type {{ id: string, path: string[] }[]} */
  const maps = [{ id: '_root', path: [] }];
  const texts = [];
  for (const { id, path } of maps) {
    for (const key of doc.keys(id).slice(0, 100)) {
      const [type, child] = doc.getWithType(id, key) ?? [];
      if (type === 'map') maps.push({ id: String(child), path: [...path, key] });
      if (type === 'text') texts.push({ id: String(child), path: [...path, key] });
    }
  }
  texts.sort((a, b) => doc.length(b.id) - doc.length(a.id));
  return texts.at(0);
}

/**
 * Types in the middle of a text, a change for each letter. Gives the changes and the heads after them.
 * @param {Reference} doc
 * @param {string} text
 * @param {string} letters
 */
function type(doc, text, letters) {
  const before = doc.getHeads();
  const middle = doc.text(text).indexOf(' ', doc.length(text) / 2) + 1;
  [...letters].forEach((letter, offset) => {
    doc.splice(text, middle + offset, 0, letter);
    doc.commit(null, 1760000000);
  });
  return { bytes: buffer(doc.saveSince(before)), heads: doc.getHeads() };
}

/**
 * The stored document is the given one plus a small field, a keystroke by each of two actors, and ten more by
 * the second.
 * @param {Uint8Array} original
 */
export function makeWorkload(original) {
  const slow = load(original, actorId(-1));
  const text = longestText(slow) ?? { id: slow.putObject('_root', 'note', 'A short note.'), path: ['note'] };
  slow.put('_root', 'state', 'in review');
  type(slow, text.id, 'a');
  const doc = slow.fork(actorId(-2));
  const recentHeads = type(doc, text.id, 'b').heads;
  const lastTen = type(doc, text.id, 'ten more. ').bytes;

  const forks = Array.from({ length: 9 }, (_, index) => {
    const fork = doc.fork(actorId(-3 - index));
    const edits = [type(fork, text.id, 'c'), type(fork, text.id, 'fork')];
    fork.free();
    return { first: edits[0], bytes: Buffer.concat(edits.map((edit) => edit.bytes)), heads: edits[1].heads };
  });
  const stored = {
    save: buffer(doc.save()),
    canonical: canonical(doc),
    heads: doc.getHeads(),
    stats: doc.stats(),
    json: JSON.stringify(content(doc)),
    recentJson: JSON.stringify(content(doc, recentHeads)),
    spansJson: JSON.stringify(asJson(doc.spans(text.id))),
    allChanges: buffer(doc.saveSince([])),
  };
  const keystroke = type(doc, text.id, 'd');
  const newerSave = buffer(doc.save());
  const orphan = type(doc, text.id, 'e');
  const concurrent = type(slow, text.id, 'f');
  doc.free();
  slow.free();
  return {
    ...stored,
    path: text.path,
    recentHeads,
    lastTen,
    forks,
    keystroke,
    newerSave,
    orphan,
    concurrent,
  };
}

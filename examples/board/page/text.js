// Translates between a text field's positions and Automerge's text.
import { getCursor, getCursorPosition } from '@automerge/automerge/slim';

/** @typedef {{ doc: import('./cards.js').Board, path: (string | number)[], text: string }} Version */

/** @type {(text: string, index: number) => boolean} */
const splitsCharacter = (text, index) => (text.codePointAt(index - 1) ?? 0) > 0xffff;

/**
 * The one splice that turns `before` into `after`. Typing ends at the caret, which tells one "l" of "hello" from
 * the other.
 * @param {string} before
 * @param {string} after
 * @param {number} caret
 */
export function spliceBetween(before, after, caret) {
  let tail = 0;
  const longestTail = Math.min(before.length, after.length - caret);
  while (tail < longestTail && before.at(-1 - tail) === after.at(-1 - tail)) tail++;
  if (splitsCharacter(before, before.length - tail)) tail--;
  let start = 0;
  const latestStart = Math.min(before.length, after.length) - tail;
  while (start < latestStart && before[start] === after[start]) start++;
  if (splitsCharacter(before, start)) start--;
  return { start, deleted: before.length - tail - start, inserted: after.slice(start, after.length - tail) };
}

/**
 * Where a caret is in a later version of the same text. It stays with the character before it, so that a word
 * goes on where it was begun.
 * @param {number} caret
 * @param {Version} from
 * @param {Version} to
 */
export function followCaret(caret, from, to) {
  if (caret === 0) return 0;
  const width = splitsCharacter(from.text, caret - 1) ? 2 : 1;
  try {
    const cursor = getCursor(from.doc, from.path, caret - width);
    const position = getCursorPosition(to.doc, to.path, cursor);
    const wasDeleted = getCursor(to.doc, to.path, position) !== cursor;
    return wasDeleted ? position : position + width;
  } catch (error) {
    // The value was replaced whole, so the character has no place in it.
    if (error instanceof RangeError) return to.text.length;
    throw error;
  }
}

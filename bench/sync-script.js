// What the typists of one document will send, prepared before any timing. Each types on a branch of its own, so
// a count of changes for each typist says all that a replica has.
import { newDocumentId } from '../tests/support/wire.js';
import { Editor } from './live.js';

/** @typedef {{ bytes: Buffer, hash: string, typist: number, number: number }} Change `number` counts from 1 */

export class Script {
  id = newDocumentId();

  /**
   * @param {{ save: Buffer, start: import('./live.js').Start }} document
   * @param {number} typists
   * @param {number} changesEach
   */
  constructor({ save, start }, typists, changesEach) {
    this.save = save;
    this.firstHeads = start.heads;
    /** @type {Change[][]} */
    this.branches = Array.from({ length: typists }, (_, typist) => {
      const editor = new Editor(start);
      return Array.from({ length: changesEach }, (_, index) => {
        const bytes = index === 0 ? editor.first : editor.keystroke();
        return { bytes, hash: editor.writer.heads[0], typist, number: index + 1 };
      });
    });
    this.byHash = new Map(this.branches.flat().map((change) => [change.hash, change]));
  }

  /** @param {number[]} counts */
  headsAt(counts) {
    const tips = counts.flatMap((count, typist) => (count ? [this.branches[typist][count - 1].hash] : []));
    return tips.length ? tips : this.firstHeads;
  }

  /** @param {string[]} heads */
  countsAt(heads) {
    const counts = this.branches.map(() => 0);
    for (const hash of heads) {
      const change = this.byHash.get(hash);
      if (change) counts[change.typist] = change.number;
      else if (!this.firstHeads.includes(hash)) throw new Error(`Nobody made the head ${hash}`);
    }
    return counts;
  }
}

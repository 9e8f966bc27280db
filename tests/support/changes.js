// Changes written operation by operation, for shapes that an editor makes slowly or not at all.
import { createHash } from 'node:crypto';
import { encodeChange } from '@automerge/automerge';
import { setRaw } from './chunks.js';

/** @type {(chunk: Uint8Array) => string} */
export const hashOf = (chunk) => createHash('sha256').update(chunk.subarray(8)).digest('hex');

/** @type {(number: number) => string} */
export const actorId = (number) => createHash('md5').update(String(number)).digest('hex');

/**
 * An actor's first two changes, of which the second ends with these extra bytes.
 * @param {string} extra
 */
export function withFooter(extra) {
  const first = setRaw(0, '');
  return [first, setRaw(2, '', { extra, seq: 2, startOp: 2, deps: [hashOf(first)] })];
}

/** One actor's changes, each following from what the writer has seen. */
export class Writer {
  seq = 0;
  counter = 0;
  /** @type {string[]} */
  heads = [];

  /**
   * @param {string} actor
   * @param {Writer} [base] the writer whose state this one starts from
   */
  constructor(actor, base) {
    this.actor = actor;
    if (base) ({ counter: this.counter, heads: this.heads } = base);
  }

  /** The id of the operation at `offset` in the next change. */
  id(offset = 0) {
    return `${this.counter + 1 + offset}@${this.actor}`;
  }

  /**
   * @param {object[]} ops as decodeChange() shows them; `obj` and `pred` may be left out
   * @param {object} [fields] overrides the change's own
   */
  change(ops, fields) {
    const change = {
      actor: this.actor,
      seq: ++this.seq,
      startOp: this.counter + 1,
      time: 0,
      message: null,
      deps: this.heads,
    };
    const complete = ops.map((op) => ({ obj: '_root', pred: [], ...op }));
    const chunk = Buffer.from(encodeChange(/** @type {never} */ ({ ...change, ops: complete, ...fields })));
    this.counter += ops.length;
    this.heads = [hashOf(chunk)];
    return chunk;
  }
}

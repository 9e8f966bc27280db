/** A seeded source of choices. */
export class Random {
  /** @param {number} seed */
  constructor(seed) {
    this.state = Math.imul(seed + 1, 0x9e3779b1) || 1;
  }

  /**
   * An integer in [0, bound).
   * @param {number} bound
   */
  below(bound) {
    this.state ^= this.state << 13;
    this.state ^= this.state >>> 17;
    this.state ^= this.state << 5;
    return Math.floor(((Math.imul(this.state, 0x2c1b3c6d) >>> 0) / 2 ** 32) * bound);
  }

  /** @param {number} percent */
  chance(percent) {
    return this.below(100) < percent;
  }

  /**
   * @template T
   * @param {readonly T[]} items
   */
  pick(items) {
    return items[this.below(items.length)];
  }

  /**
   * @template T
   * @param {readonly T[]} items
   */
  shuffled(items) {
    const left = [...items];
    return items.map(() => left.splice(this.below(left.length), 1)[0]);
  }

  /** @param {number} size */
  bytes(size) {
    return Buffer.from(Array.from({ length: size }, () => this.below(256)));
  }
}

/**
 * The seeds of a property test: SEEDS of them (or `usual`), from FIRST_SEED on.
 * @param {number} usual
 */
export function seeds(usual) {
  const first = Number(process.env.FIRST_SEED ?? 0);
  return Array.from({ length: Number(process.env.SEEDS ?? usual) }, (_, index) => first + index);
}

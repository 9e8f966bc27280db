// The tables that compare documents.
import { figure, geometricMean, printTable } from './measure.js';

/** @typedef {import('./compare.js').Timing} Timing */
/** @typedef {{ name: string, bytes: number, operations: number, changes: number, timings: Timing[] }} Result */

/** @type {(results: Result[], index: number) => number} */
export const meanSpeedup = (results, index) =>
  geometricMean(results.map(({ timings }) => timings[index].peer / timings[index].ours));

/**
 * @param {string} title
 * @param {Result[]} results
 */
export function printComparison(title, results) {
  const names = results.map(({ name }) => name);
  const statements = results[0].timings;
  /** @type {(index: number, cell: (timing: Timing) => string) => string[]} */
  const cells = (index, cell) => results.map(({ timings }) => cell(timings[index]));

  printTable(
    `${title}: milliseconds, ours / floor / peer`,
    ['Statement', ...names],
    statements.map(({ name }, i) => [
      name,
      ...cells(i, ({ ours, floor, peer }) => [ours, floor, peer].map(figure).join(' / ')),
    ]),
  );
  printTable(
    `${title}: times faster than the peer (! is under 2x, and over 1.5x the floor)`,
    ['Statement', ...names, 'mean', 'target', 'over floor'],
    statements.map(({ name, target }, i) => [
      name,
      ...cells(
        i,
        ({ ours, floor, peer }) =>
          `${peer < 2 * ours && ours > 1.5 * floor ? '! ' : ''}${figure(peer / ours)}`,
      ),
      figure(meanSpeedup(results, i)),
      String(target ?? ''),
      figure(geometricMean(results.map(({ timings }) => timings[i].ours / timings[i].floor))),
    ]),
  );
}

/** @param {Result[]} results */
export function printMemory(results) {
  printTable(
    'Peak memory: validating, in bytes per operation beyond the bytes in and out and 100 per change; then in document sizes',
    ['Document', 'bytes', 'operations', 'changes', 'validate', 'read', 'keystroke'],
    results.map(({ name, bytes, operations, changes, timings }) => {
      /** @param {string} statement */
      const peak = (statement) => timings.find((timing) => timing.name === statement)?.peak ?? NaN;
      const perOperation = Math.max(0, peak('INSERT a save') - 2 * bytes - 100 * changes) / operations;
      const figures = [perOperation, peak('doc::jsonb') / bytes, peak('keystroke by a new actor') / bytes];
      return [name, ...[bytes, operations, changes].map(String), ...figures.map(figure)];
    }),
  );
}

// Timing and tables.

/**
 * The least time of several runs, in milliseconds. Slow work gets fewer of them.
 * @template T
 * @param {(prepared: T) => unknown} work
 * @param {() => Promise<T>} [prepare] is not timed
 */
export async function bestTime(work, prepare) {
  let best = Infinity;
  for (let runs = 0, spent = 0; runs < 3 || (runs < 15 && spent < 100); runs++) {
    const prepared = /** @type {T} */ (await prepare?.());
    const start = performance.now();
    await work(prepared);
    const elapsed = performance.now() - start;
    best = Math.min(best, elapsed);
    spent += elapsed;
  }
  return best;
}

/** @type {(values: number[]) => number} */
export const geometricMean = (values) =>
  Math.exp(values.reduce((sum, value) => sum + Math.log(value), 0) / values.length);

/** @type {(values: number[], percent: number) => number} */
export const percentile = (values, percent) =>
  values.toSorted((a, b) => a - b)[Math.ceil((values.length * percent) / 100) - 1];

/** @type {(value: number) => string} */
export const figure = (value) => value.toFixed(value < 1 ? 2 : value < 20 ? 1 : 0);

/**
 * Prints a Markdown table.
 * @param {string} title
 * @param {string[]} header
 * @param {string[][]} rows
 */
export function printTable(title, header, rows) {
  const widths = header.map((name, column) =>
    Math.max(3, name.length, ...rows.map((row) => row[column].length)),
  );
  const rule = widths.map((width, column) =>
    column === 0 ? '-'.repeat(width) : `${'-'.repeat(width - 1)}:`,
  );
  console.log(`\n${title}\n`);
  for (const row of [header, rule, ...rows]) {
    const cells = row.map((cell, column) =>
      column === 0 ? cell.padEnd(widths[0]) : cell.padStart(widths[column]),
    );
    console.log(`| ${cells.join(' | ')} |`);
  }
}

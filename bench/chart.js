// The README's chart.
import { figure } from './measure.js';
import { meanSpeedup } from './report.js';

/**
 * An SVG of each statement's mean speed-up, on a logarithmic scale.
 * @param {import('./report.js').Result[]} results
 */
export function chart(results) {
  const bars = results[0].timings
    .map(({ name, target }, index) => ({ name, target, speedup: meanSpeedup(results, index) }))
    .filter(({ target }) => target)
    .sort((a, b) => b.speedup - a.speedup);
  const height = 64 + 24 * bars.length;
  /** @param {number} speedup */
  const x = (speedup) => Math.round(190 + 150 * Math.log10(speedup));
  const grid = [1, 10, 100, 1000].map(
    (mark) =>
      `<path d="M${x(mark)} 34V${height - 24}" stroke="#ddd"/><text x="${x(mark)}" y="${height - 8}" text-anchor="middle">${mark}×</text>`,
  );
  const rows = bars.map(({ name, speedup }, index) => {
    const y = 40 + 24 * index;
    return `<text x="182" y="${y + 13}" text-anchor="end">${name.replaceAll('>', '&gt;')}</text>
<rect x="190" y="${y}" width="${x(speedup) - 190}" height="17" fill="#336791"/>
<text x="${x(speedup) + 6}" y="${y + 13}">${figure(speedup)}×</text>`;
  });
  return `<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 720 ${height}" width="720" font-family="sans-serif" font-size="13">
<rect width="100%" height="100%" fill="white"/>
<text x="360" y="20" text-anchor="middle" font-weight="bold">Times faster than wrapping the Automerge library (${results.length} real documents, log scale)</text>
${[...grid, ...rows].join('\n')}
</svg>\n`;
}

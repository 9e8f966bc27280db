// make bench [DOCUMENTS=folder] [ARGS="--parts real --storages lz4 --documents essay --statements keystroke"]
// The method is in docs/performance.md.
import { createHash } from 'node:crypto';
import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { basename } from 'node:path';
import { parseArgs } from 'node:util';
import pg from 'pg';
import { chart } from './chart.js';
import { compare, STORAGES, timeReference } from './compare.js';
import { cached, GENERATED } from './documents.js';
import { benchmarkEditing, benchmarkManyEdits } from './editing.js';
import { benchmarkLimits } from './limits.js';
import { benchmarkLiveLoad } from './live-load.js';
import { benchmarkLiveSaves } from './live-saves.js';
import { printComparison, printMemory } from './report.js';
import { benchmarkScaling } from './scaling.js';
import { benchmarkSmallDocuments } from './small.js';
import { benchmarkStore } from './store.js';
import { benchmarkSync } from './sync.js';
import { makeWorkload } from './workload.js';

// The targets are means over these, from Automerge's own benchmark data.
const HEADLINE = ['essay', 'C1', 'A1', 'S1', 'moby-dick'];

// Each option but the last is a pattern that names must match.
const pattern = /** @type {const} */ ({ type: 'string', default: '' });
const { values: options } = parseArgs({
  options: {
    parts: pattern,
    storages: pattern,
    documents: pattern,
    statements: pattern,
    chart: { type: 'string' },
  },
});

async function connect() {
  const db = new pg.Client();
  await db.connect();
  return db;
}

/**
 * @param {string} title
 * @param {[string, () => Buffer][]} documents
 */
async function compareAll(title, documents) {
  /** @type {Map<string, import('./report.js').Result[]>} */
  const byStorage = new Map(
    Object.keys(STORAGES)
      .filter((name) => name.match(options.storages))
      .map((name) => [name, []]),
  );
  const chosen = documents.filter(([name]) => name.match(options.documents));
  if (chosen.length === 0) return [];
  for (const [name, read] of chosen) {
    console.error(`Timing ${name}`);
    const original = read();
    const workload = cached(createHash('sha256').update(original).digest('hex'), () =>
      makeWorkload(original),
    );
    const reference = await timeReference(workload);
    const sizes = {
      bytes: workload.canonical.length,
      operations: workload.stats.numOps,
      changes: workload.stats.numChanges,
    };
    for (const [storage, results] of byStorage) {
      const timings = await compare(db, other, {
        storage,
        workload,
        ...reference,
        only: new RegExp(options.statements),
      });
      results.push({ name, ...sizes, timings });
    }
  }
  for (const [storage, results] of byStorage) printComparison(`${title}, ${storage}`, results);
  const [first] = byStorage.values();
  printMemory(first);
  return first;
}

/** @type {(folder: string) => [string, () => Buffer][]} */
const documentsIn = (folder) =>
  readdirSync(folder)
    .filter((file) => file.endsWith('.automerge'))
    .map((file) => [basename(file, '.automerge'), () => readFileSync(`${folder}/${file}`)]);

/** @type {[string, () => Buffer][]} */
const generated = Object.entries(GENERATED).map(([name, make]) => [name, () => cached(name, make)]);

async function benchmarkRealDocuments() {
  const folder = process.env.DOCUMENTS;
  if (!folder)
    return console.log('Real documents are skipped: set DOCUMENTS to a folder of .automerge files.');
  const files = documentsIn(folder);
  const headline = await compareAll(
    'Headline documents',
    files.filter(([name]) => HEADLINE.includes(name)),
  );
  if (options.chart) writeFileSync(options.chart, chart(headline));
  await compareAll(
    'Other real documents',
    files.filter(([name]) => !HEADLINE.includes(name)),
  );
}

const realOrGenerated = () =>
  (process.env.DOCUMENTS ? documentsIn(process.env.DOCUMENTS) : generated).filter(([name]) =>
    name.match(options.documents),
  );

const PARTS = {
  real: benchmarkRealDocuments,
  generated: () => compareAll('Generated documents', generated),
  editing: () => benchmarkEditing(db, realOrGenerated()),
  series: () => benchmarkManyEdits(db),
  small: () => benchmarkSmallDocuments(db),
  scaling: () => benchmarkScaling(db),
  limits: () => benchmarkLimits(db),
  store: () => benchmarkStore(db),
  'live-saves': () => benchmarkLiveSaves(db, realOrGenerated()),
  'live-load': () => benchmarkLiveLoad(db),
  sync: () => benchmarkSync(db, realOrGenerated()),
};

const db = await connect();
const other = await connect();
// Neither the disk nor background work should decide a comparison of CPU time.
const SETTINGS = {
  synchronous_commit: 'off',
  autovacuum: 'off',
  max_wal_size: '8GB',
  max_parallel_workers_per_gather: '0',
  jit: 'off',
};
for (const [name, value] of Object.entries(SETTINGS)) await db.query(`ALTER SYSTEM SET ${name} = '${value}'`);
await db.query('SELECT pg_reload_conf()');

for (const [name, run] of Object.entries(PARTS)) if (name.match(options.parts)) await run();
await Promise.all([db.end(), other.end()]);

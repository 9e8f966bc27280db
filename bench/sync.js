// pg_automerge_sync beside automerge-repo's own server.
import { actorId } from '../tests/support/changes.js';
import { Random } from '../tests/support/random.js';
import { buffer, create } from '../tests/support/reference.js';
import { cached, writeCard } from './documents.js';
import { cachedStartOf, startOf } from './live.js';
import { figure, geometricMean, printTable } from './measure.js';
import { measureOpening } from './sync-opening.js';
import { Script } from './sync-script.js';
import { ourServer, repoServer } from './sync-servers.js';
import { measureTyping } from './sync-typing.js';

/** @typedef {import('./sync-servers.js').Server} Server */
/** @typedef {{ name: string, save: Buffer, start: import('./live.js').Start }} Document */

const LARGE_DOCUMENTS = 8;
const SMALL_DOCUMENTS = 50;
const TYPISTS_ON_SMALL = 4;
// A faster server ends its run early, when it has taken them all.
const PREPARED_KEYSTROKES = 48_000;

/** Task cards with notes of 10,000 to 100,000 letters. */
const smallDocuments = () =>
  cached('sync-cards', () =>
    Array.from({ length: SMALL_DOCUMENTS }, (_, index) => {
      const doc = create(actorId(0));
      writeCard(doc, new Random(index + 1), Math.round(10_000 * 10 ** (index / (SMALL_DOCUMENTS - 1))));
      const save = buffer(doc.save());
      doc.free();
      return { save, start: startOf(save) };
    }),
  );

/**
 * @template T
 * @param {Server[]} servers
 * @param {(server: Server) => Promise<T>} measure
 */
async function onEach(servers, measure) {
  const results = [];
  for (const server of servers) results.push(await measure(server));
  return results;
}

/** @type {(ratio: number) => string} */
const factor = (ratio) => `${figure(ratio)}x`;

/**
 * @param {Server[]} servers automerge-repo's first
 * @param {Document[]} documents
 */
async function compareOpening(servers, documents) {
  const results = await onEach(servers, (server) => measureOpening(server, documents));
  /** @type {(name: string, pick: (result: (typeof results)[0]) => number) => string[]} */
  const row = (name, pick) => {
    const [peer, ...ours] = results.map(pick);
    return [name, figure(peer), ...ours.map((value) => `${figure(value)} (${factor(peer / value)})`)];
  };
  printTable(
    'First open, ms (target: 30x for the mean)',
    ['Document', ...servers.map(({ name }) => name)],
    [
      ...documents.map(({ name }, index) => row(name, ({ ms }) => ms[index])),
      row('geometric mean', ({ ms }) => geometricMean(ms)),
      row('resident afterwards, MB', ({ residentMb }) => residentMb),
    ],
  );
}

/**
 * @param {Server[]} servers automerge-repo's first
 * @param {string} title
 * @param {import('./sync-typing.js').Load} load
 */
async function compareTyping(servers, title, load) {
  const results = await onEach(servers, (server) => measureTyping(server, load));
  const labels = /** @type {const} */ ([
    ['median', 'Median, ms'],
    ['p99', 'p99, ms'],
    ['serverCpu', 'CPU for each, server, ms'],
    ['databaseCpu', 'CPU for each, database, ms'],
    ['clientCpu', 'CPU for each, clients, ms'],
    ['residentMb', 'Resident, server, MB'],
    ['databaseMb', 'Private memory, database, MB'],
  ]);
  const [peer, ...ours] = results.map(({ perSecond }) => perSecond);
  printTable(
    title,
    ['Measure', ...servers.map(({ name }) => name)],
    [
      [
        'Keystrokes a second',
        figure(peer),
        ...ours.map((rate) => `${figure(rate)} (${factor(rate / peer)})`),
      ],
      ...labels.map(([key, label]) => [label, ...results.map((result) => figure(result[key]))]),
    ],
  );
}

/** @type {(documents: Omit<Document, 'name'>[], typists: number) => Script[]} */
const scriptsFor = (documents, typists) =>
  documents.map(
    (document) => new Script(document, typists, Math.ceil(PREPARED_KEYSTROKES / documents.length / typists)),
  );

/**
 * @param {import('./live.js').Db} db
 * @param {[string, () => Buffer][]} sources
 */
export async function benchmarkSync(db, sources) {
  const servers = [repoServer(), ourServer(db, 'on'), ourServer(db, 'off')];
  const documents = sources.map(([name, read]) => {
    const save = read();
    return { name, save, start: cachedStartOf(save) };
  });
  if (documents.length > 0) {
    await compareOpening(servers, documents);
    const large = documents.toSorted((a, b) => b.save.length - a.save.length).slice(0, LARGE_DOCUMENTS);
    const title = `A typist and a watcher on each of ${large.map(({ name }) => name).join(', ')} (target: 100x)`;
    await compareTyping(servers, title, { scripts: scriptsFor(large, 1), watchers: 1, seconds: 8 });
  }

  const crowd = `${SMALL_DOCUMENTS * TYPISTS_ON_SMALL} typists on ${SMALL_DOCUMENTS} small documents`;
  const load = { scripts: scriptsFor(smallDocuments(), TYPISTS_ON_SMALL), watchers: 0, seconds: 5 };
  await compareTyping(servers, `${crowd}, at full speed`, load);
  await compareTyping(servers, `${crowd}, at a keystroke a second each`, { ...load, intervalMs: 1000 });
}

// A live table that many edit: queries beside them, notifications, and storage over time.
import pg from 'pg';
import { PostgresStorageAdapter } from 'pg-automerge-repo';
import { Random } from '../tests/support/random.js';
import { prose } from './documents.js';
import { Editor, SAVE, startOf, timeEach, times, withNotes } from './live.js';
import { figure, printTable } from './measure.js';

/** @typedef {import('./live.js').Db} Db */
/** @typedef {{ id: string, editor: Editor }} Session */

const NOTES = 20_000;
const BEING_EDITED = 1000;
const CLIENTS = 16;

/** @type {(db: Db, count: number) => Promise<Session[]>} */
async function openSessions(db, count) {
  const { rows } = await db.query(
    "SELECT id, automerge_store.load(id, 'notes') AS save FROM (SELECT id FROM notes ORDER BY id LIMIT $1) AS ids",
    [count],
  );
  const sessions = rows.map(({ id, save }) => ({ id, editor: new Editor(startOf(save)) }));
  for (const { id, editor } of sessions) await db.query(SAVE, [id, editor.first]);
  return sessions;
}

/** @type {(db: Db, sql: string) => Promise<unknown>} */
const asOwner = (db, sql) =>
  db
    .query('RESET ROLE')
    .then(() => db.query(sql))
    .then(() => db.query('SET ROLE editor'));

/** @param {Db} db */
async function compareQueries(db) {
  const random = new Random(1);
  const texts = times(NOTES, () => prose(random, 4000));
  const start = performance.now();
  await db.query(
    "INSERT INTO notes (bench_status, body) SELECT 'status ' || i % 1000, body FROM unnest($1::text[]) WITH ORDINALITY AS t (body, i)",
    [texts],
  );
  const inserting = (performance.now() - start) / NOTES;
  // Row security keeps the planner from an index on an operator that is not leakproof, such as @@.
  await asOwner(
    db,
    'CREATE INDEX ON notes (bench_status); CREATE INDEX ON notes USING gin (search); ANALYZE',
  );
  const { rows } = await db.query(
    "SELECT word FROM ts_stat('SELECT search FROM notes LIMIT 2000') ORDER BY ndoc, word LIMIT 1",
  );
  const queries = {
    'A mirrored column': "SELECT id FROM notes WHERE bench_status = 'status 7'",
    'Full text of a lagging column': `SELECT id FROM notes WHERE search @@ '${rows[0].word}'`,
  };
  const timeAll = async () => {
    await db.query('RESET ROLE');
    const best = [];
    for (const sql of Object.values(queries)) {
      let least = Infinity;
      for (let run = 0; run < 2000; run++) {
        const before = performance.now();
        await db.query(sql);
        least = Math.min(least, performance.now() - before);
      }
      best.push(least);
    }
    await db.query('SET ROLE editor');
    return best;
  };
  const idle = await timeAll();
  for (const { id, editor } of await openSessions(db, BEING_EDITED))
    await timeEach(
      db,
      SAVE,
      id,
      times(20, () => editor.keystroke()),
    );
  const edited = await timeAll();
  printTable(
    `An indexed query over ${NOTES} notes of 4 kB, inserted in ${figure(inserting)} ms each (target: 1.2x)`,
    ['Query', 'None edited, ms', `${BEING_EDITED} edited, ms`, 'Ratio'],
    Object.keys(queries).map((name, index) => [
      name,
      figure(idle[index]),
      figure(edited[index]),
      `${figure(edited[index] / idle[index])}x`,
    ]),
  );
}

/** @param {Db} db */
async function compareNotifying(db) {
  const sessions = await openSessions(db, CLIENTS);
  await asOwner(
    db,
    'ALTER ROLE editor SET synchronous_commit = on; ALTER ROLE editor SET commit_delay = 2000; ALTER ROLE editor SET commit_siblings = 0',
  );
  const pool = new pg.Pool({ user: 'editor', max: CLIENTS + 1 });
  const listener = new pg.Client();
  await listener.connect();
  await listener.query('LISTEN automerge_store');
  const adapter = new PostgresStorageAdapter(pool, { table: 'notes' });
  /** @type {Record<string, (id: string, change: Buffer) => Promise<unknown>>} */
  const ways = {
    'No notification': (id, change) =>
      pool.query(SAVE.replace("'notes'", "'notes', notify => false"), [id, change]),
    'The adapter, which announces in batches': (id, change) => adapter.save([id, 'incremental', 'a'], change),
    'Each save notifies': (id, change) => pool.query(SAVE, [id, change]),
  };
  const [rounds, each] = [5, 100];
  const seconds = Object.keys(ways).map(() => 0);
  for (let round = 0; round < rounds; round++) {
    for (const [index, save] of Object.values(ways).entries()) {
      const work = sessions.map(({ id, editor }) => ({ id, changes: times(each, () => editor.keystroke()) }));
      const start = performance.now();
      await Promise.all(
        work.map(async ({ id, changes }) => {
          for (const change of changes) await save(id, change);
        }),
      );
      seconds[index] += (performance.now() - start) / 1000;
    }
  }
  await adapter.close();
  await Promise.all([pool.end(), listener.end()]);
  printTable(
    `${CLIENTS} clients on different documents, with a flush of 2 ms (target: 80% for the adapter)`,
    ['Saving', 'Per second', 'Of the first'],
    Object.keys(ways).map((name, index) => [
      name,
      figure((rounds * each * CLIENTS) / seconds[index]),
      `${figure((100 * seconds[0]) / seconds[index])}%`,
    ]),
  );
}

/** An hour of ten typists at three keystrokes a second, with a VACUUM for each minute as autovacuum would run. @param {Db} db */
async function watchStorage(db) {
  await db.query('INSERT INTO notes (body) SELECT unnest($1::text[])', [
    times(10, () => prose(new Random(2), 50_000)),
  ]);
  const sessions = await openSessions(db, 10);
  const parts = ['state', 'log', 'summary', 'folded'];
  const rows = [];
  for (let minute = 1; minute <= 60; minute++) {
    for (const { id, editor } of sessions)
      await timeEach(
        db,
        SAVE,
        id,
        times(180, () => editor.keystroke()),
      );
    await asOwner(db, `VACUUM notes, ${parts.map((part) => `notes_automerge_${part}`)}`);
    if (minute % 15 !== 0) continue;
    const sizes = parts.map((part) => `pg_total_relation_size('notes_automerge_${part}')`);
    const {
      rows: [row],
    } = await db.query({
      text: `SELECT ${sizes}, sum(length(automerge_store.load(id, 'notes'))) FROM notes`,
      rowMode: 'array',
    });
    rows.push([`${minute} minutes`, ...row.map((bytes) => figure(bytes / 1000))]);
  }
  printTable(
    'Storage under ten typists, kB (target: level, but for the documents themselves)',
    ['After', ...parts, 'The documents'],
    rows,
  );
}

/** @param {Db} db */
export async function benchmarkLiveLoad(db) {
  await withNotes(db, ", lagging => '{body}'", async () => {
    await compareQueries(db);
    await compareNotifying(db);
  });
  await withNotes(db, ", lagging => '{body}'", () => watchStorage(db));
}

// What one save costs, beside inserting its bytes as a row.
import assert from 'node:assert/strict';
import { Random } from '../tests/support/random.js';
import { prose } from './documents.js';
import { cachedStartOf, Editor, SAVE, startOf, timeEach, times, withNotes } from './live.js';
import { figure, geometricMean, printTable } from './measure.js';

/** @typedef {import('./live.js').Db} Db */
/** @typedef {import('./live.js').Start} Start */

const INSERT = 'INSERT INTO chunks (id, bytes) VALUES ($1, $2::bytea)';
const SAVE_BUILT_IN = 'SELECT heads FROM automerge_store.save($1, $2::bytea)';
const SAVES = 3000;
// The two statements take turns this often, so that the machine's moods strike both.
const TURN = 100;
const LATE_BY = 63_000;
const ORPHANS = 3500;

let documents = 0;

/** @type {(db: Db, save: Buffer, sql?: string) => Promise<string>} */
async function store(db, save, sql = SAVE) {
  const id = `document ${++documents}`;
  await db.query(sql, [id, save]);
  return id;
}

/**
 * Mean milliseconds for a save and for an INSERT. Making the summary and each fold count, the last one too.
 * @param {Db} db
 * @param {Buffer} save
 * @param {Start} start
 * @param {(editor: Editor) => Buffer} edit
 */
async function timeSaves(db, save, start, edit, { sql = SAVE, count = SAVES } = {}) {
  const [id, editor] = [await store(db, save, sql), new Editor(start)];
  const changes = [editor.first, ...times(count - 1, () => edit(editor))];
  let [saving, inserting] = [0, 0];
  for (let done = 0; done < count; done += TURN) {
    saving += TURN * (await timeEach(db, sql, id, changes.slice(done, done + TURN)));
    inserting += TURN * (await timeEach(db, INSERT, id, changes.slice(done, done + TURN)));
  }
  const of = sql === SAVE ? 'notes' : null;
  const before = performance.now();
  await db.query('SELECT automerge_store.fold($1, of => $2)', [id, of]);
  saving += performance.now() - before;
  const { rows } = await db.query('SELECT automerge_heads(automerge_store.document($1, $2)) AS heads', [
    id,
    of,
  ]);
  assert.deepEqual(rows[0].heads, editor.writer.heads);
  return { saving: saving / count, inserting: inserting / count };
}

/** @type {(db: Db, documents: { name: string, save: Buffer, start: Start }[]) => Promise<void>} */
async function compareEdits(db, chosen) {
  /** @type {Record<string, [(editor: Editor) => Buffer, string]>} */
  const edits = {
    Keystroke: [(editor) => editor.keystroke(), SAVE],
    'Map write': [(editor) => editor.write(), SAVE],
    'List insert': [(editor) => editor.insert(), SAVE],
    'Mirrored key': [(editor) => editor.write('bench_status'), SAVE],
    'Keystroke, built-in store': [(editor) => editor.keystroke(), SAVE_BUILT_IN],
  };
  const rows = [];
  const ratios = Object.keys(edits).map(() => /** @type {number[]} */ ([]));
  for (const { name, save, start } of chosen) {
    const results = [];
    for (const [edit, sql] of Object.values(edits))
      results.push(await timeSaves(db, save, start, edit, { sql }));
    results.forEach(({ saving, inserting }, index) => ratios[index].push(saving / inserting));
    rows.push([
      name,
      figure(results[0].inserting),
      ...ratios.map((column) => `${figure(column[rows.length])}x`),
    ]);
  }
  rows.push(['geometric mean', '', ...ratios.map((column) => `${figure(geometricMean(column))}x`)]);
  printTable(
    'A save to a live table over an INSERT of its bytes (target: 4x for the first three)',
    ['Document', 'INSERT, ms', ...Object.keys(edits)],
    rows,
  );
}

/**
 * A text that was written in one go.
 * @param {Db} db
 * @param {number} length
 */
async function plainText(db, length) {
  const { rows } = await db.query(
    `SELECT doc::bytea AS save, automerge_heads(doc) AS heads, (automerge_changes_meta(doc)).actor
     FROM automerge_from_jsonb(jsonb_build_object('text', $1::text)) AS doc`,
    [prose(new Random(1), length)],
  );
  const { save, heads, actor } = rows[0];
  const random = new Random(2);
  const letters = times(50, () => `${2 + random.below(length)}@${actor}`);
  return { save, start: { heads, counter: length + 1, text: { id: `1@${actor}`, letters } } };
}

/** @param {Db} db */
async function compareSizes(db) {
  const rows = [];
  let least = 0;
  for (const [name, length] of Object.entries({ '10 kB': 1e4, '1 MB': 1e6, '10 MB': 1e7 })) {
    const { save, start } = await plainText(db, length);
    const { saving, inserting } = await timeSaves(db, save, start, (editor) => editor.keystroke(), {
      count: 20_000,
    });
    least ||= saving / inserting;
    rows.push([
      name,
      figure(saving),
      `${figure(saving / inserting)}x`,
      `${figure(saving / inserting / least)}x`,
    ]);
  }
  printTable(
    '20,000 keystrokes by the size of the text (target: 2x at 10 MB)',
    ['Text', 'Save, ms', 'Over INSERT', 'Over 10 kB'],
    rows,
  );
}

/**
 * @param {Db} db
 * @param {{ name: string, save: Buffer, start: Start }} document the one with the longest history
 */
async function compareAftermaths(db, { name, save, start }) {
  /** @type {(editor: Editor, id: string, count?: number) => Promise<number>} */
  const typing = (editor, id, count = 500) =>
    timeEach(
      db,
      SAVE,
      id,
      times(count, () => editor.keystroke()),
    );
  /** @type {string[][]} */
  const rows = [];
  /** @type {(title: string, disturb: (id: string, editor: Editor) => Promise<number>, from?: Start, bytes?: Buffer) => Promise<void>} */
  const measure = async (title, disturb, from = start, bytes = save) => {
    const [id, editor] = [await store(db, bytes), new Editor(from)];
    await db.query(SAVE, [id, editor.first]);
    const before = await typing(editor, id);
    const itself = await disturb(id, editor);
    rows.push([
      title,
      figure(itself),
      `${figure(itself / before)}x`,
      `${figure((await typing(editor, id)) / before)}x`,
    ]);
  };

  const { rows: old } = await db.query(
    'SELECT hash FROM CAST($1::bytea AS automerge) doc, automerge_changes_meta(doc) OFFSET greatest(automerge_change_count($1::bytea::automerge) - $2, 0) LIMIT 1',
    [save, LATE_BY],
  );
  const late = new Editor(startOf(save, [old[0].hash]));
  await measure(`An edit based ${LATE_BY} changes back`, (id) =>
    timeEach(db, SAVE, id, [Buffer.concat([late.first, late.keystroke()])]),
  );
  await measure(`Each of ${ORPHANS} orphans`, async (id) => typing(new Editor(start), id, ORPHANS));
  const text = await plainText(db, 1e6);
  const deleting = async (/** @type {string} */ id) => {
    const { rows: changes } = await db.query(
      `SELECT automerge_changes_bytes(automerge_splice(doc, '{text}', 0, length(doc->>'text')), automerge_heads(doc)) AS bytes
       FROM automerge_store.document($1, 'notes') AS doc`,
      [id],
    );
    return timeEach(db, SAVE, id, [changes[0].bytes]);
  };
  await measure('Deleting a whole text of 1 MB', deleting, text.start, text.save);
  printTable(
    `Costly saves to ${name}, beside its keystrokes before (targets: 2x for orphans, and no change after the others)`,
    ['Save', 'ms', 'Itself', 'Keystrokes after it'],
    rows,
  );
}

/**
 * @param {Db} db
 * @param {[string, () => Buffer][]} sources
 */
export async function benchmarkLiveSaves(db, sources) {
  const chosen = sources.map(([name, read]) => {
    const save = read();
    return { name, save, start: cachedStartOf(save) };
  });
  await withNotes(db, '', async () => {
    await compareEdits(db, chosen);
    await compareSizes(db);
    const longest = chosen.find(({ name }) => ['essay', 'keys-500k'].includes(name));
    if (longest) await compareAftermaths(db, longest);
  });
}

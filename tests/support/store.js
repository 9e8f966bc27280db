// A database with pg_automerge_store, and a view of how it holds a document.
import assert from 'node:assert/strict';
import { actorId, Writer } from './changes.js';
import { newDatabase } from './database.js';
import { Random } from './random.js';
import { startingDocument, Typist } from './typist.js';

export async function newStore() {
  const db = await newDatabase();
  await db.query('CREATE EXTENSION pg_automerge_store');
  return db;
}

export const save = (db, id, changes) =>
  db.row('SELECT * FROM automerge_store.save($1, $2::bytea)', id, changes);

/** The row of the view, with its content as JSON, or undefined. */
export const stored = (db, id) =>
  db.row(
    'SELECT heads, doc::jsonb AS content, doc::bytea AS bytes FROM automerge_store.documents WHERE id = $1',
    id,
  );

/** How many rows a table of the store has for a document. */
export const rowsIn = (db, table, id) =>
  db.value(`SELECT count(*)::int FROM automerge_store.${table} WHERE id = $1`, id);

export async function assertStores(db, id, heads, table) {
  const sql = table
    ? `SELECT automerge_heads(automerge_store.document($1, of => '${table}')) AS heads`
    : 'SELECT automerge_heads(doc) AS heads FROM automerge_store.documents WHERE id = $1';
  assert.deepEqual(await db.rows(sql, id), [{ heads }]);
}

/** The rows of the view and of each table. */
export async function storeRows(db) {
  const tables = {};
  for (const name of ['documents', 'state', 'folded', 'log', 'orphans', 'rejected', 'key_values']) {
    tables[name] = await db.rows(`SELECT * FROM automerge_store.${name} t ORDER BY t::text`);
  }
  return tables;
}

/**
 * Puts a row in each table. The document "doc" has a log and an orphan, and "gone" is removed. Gives the change
 * that the orphan waits for, and the typist who made both.
 */
export async function fillStore(db) {
  const random = new Random(0);
  const typist = new Typist(random, startingDocument(random, 30_000));
  for (const id of ['doc', 'gone']) await save(db, id, typist.save());
  const [logged, withheld, orphan] = [0, 1, 2].map(() => typist.type());
  const invalid = new Writer(actorId(1)).change(
    [{ action: 'set', obj: `9@${actorId(2)}`, key: 'k', value: 1 }],
    {
      deps: [logged.hash],
    },
  );
  for (const input of [invalid, logged.bytes, orphan.bytes]) await save(db, 'doc', input);
  await db.query("SELECT automerge_store.remove('gone'), automerge_store.put_value('{a,b}', '\\x01')");
  for (const [name, rows] of Object.entries(await storeRows(db))) assert.notEqual(rows.length, 0, name);
  return { withheld, typist };
}

// A database with pg_automerge_store, and a view of how it holds a document.
import assert from 'node:assert/strict';
import { newDatabase } from './database.js';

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

export async function assertStores(db, id, heads) {
  const sql = 'SELECT automerge_heads(doc) AS heads FROM automerge_store.documents WHERE id = $1';
  assert.deepEqual(await db.rows(sql, id), [{ heads }]);
}

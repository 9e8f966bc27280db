// Stops a transaction of the sync server at a chosen point, so that a test can look at the state in between.
import assert from 'node:assert/strict';
import { connectTo } from '../support/database.js';
import { eventually } from '../support/eventually.js';

/**
 * Makes `pass_gate(name)`, and has each commit that changes a note's title pass the gate of that note's id. It
 * sleeps instead of taking a lock, since the server gives up on locks.
 */
export const addGates = ({ db }) =>
  db.query(`
    CREATE FUNCTION pass_gate(name text) RETURNS boolean LANGUAGE plpgsql AS $$
      BEGIN
        WHILE NOT pg_try_advisory_xact_lock_shared(1, hashtext(name)) LOOP
          PERFORM pg_advisory_xact_lock_shared(2, hashtext(name)), pg_sleep(0.02);
        END LOOP;
        RETURN true;
      END $$;
    CREATE FUNCTION gate_commit() RETURNS trigger LANGUAGE plpgsql AS $$
      BEGIN
        PERFORM public.pass_gate(NEW.id);
        RETURN NULL;
      END $$;
    CREATE CONSTRAINT TRIGGER gate AFTER UPDATE OF title ON notes INITIALLY DEFERRED
      FOR EACH ROW EXECUTE FUNCTION gate_commit()`);

export async function closeGate(database, name) {
  const db = await connectTo(database.db);
  await db.rows('SELECT pg_advisory_lock(1, hashtext($1))', name);
  const waiting = `SELECT pid FROM pg_locks WHERE locktype = 'advisory' AND classid = 2 AND objid = hashtext($1)::oid`;
  return {
    /** Waits until a backend stands at the gate, and gives its process id. */
    reached: () =>
      eventually(async () => (await db.row(waiting, name))?.pid ?? assert.fail('Nobody is at the gate')),
    open: () => db.query('SELECT pg_advisory_unlock_all()'),
  };
}

/** Locks a note's row, and gives the function that releases it. */
export async function lockRow(database, { id }) {
  const db = await connectTo(database.db);
  await db.query('BEGIN');
  await db.rows('SELECT FROM notes WHERE id = $1 FOR UPDATE', id);
  return () => db.query('COMMIT');
}

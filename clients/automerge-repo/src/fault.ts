import { randomUUID } from 'node:crypto';
import { emptyChange, init, save } from '@automerge/automerge/slim';
import type { Pool } from 'pg';
import { isDoubtful, isRefusal, isTransient, sqlState } from './errors.js';

/** Takes the document's lock, creates and edits another document, and commits nothing. */
async function rehearse(pool: Pool, id: string): Promise<void> {
  const client = await pool.connect();
  client.on('error', () => {}); // the queries below fail too
  try {
    await client.query("BEGIN; SET LOCAL lock_timeout = '100ms'; SET CONSTRAINTS ALL IMMEDIATE");
    await client.query('SELECT automerge_store._lock($1)', [id]);
    const other = randomUUID();
    for (const changes of [new Uint8Array(), save(emptyChange(init()))]) {
      await client.query('SELECT automerge_store.save($1, $2::bytea)', [other, changes]);
    }
  } finally {
    client.release(true);
  }
}

/** Whether an error lies with this document, and not with a lock on it or with a database that fails any other. */
export async function isFaultOf(pool: Pool, id: string, error: unknown): Promise<boolean> {
  if (!isDoubtful(error)) return isRefusal(error);
  return rehearse(pool, id).then(
    () => true,
    (failure) => !isTransient(failure) && sqlState(failure) !== sqlState(error),
  );
}

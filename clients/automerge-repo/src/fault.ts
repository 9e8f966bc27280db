import { randomUUID } from 'node:crypto';
import { emptyChange, init, save } from '@automerge/automerge/slim';
import type { Database } from './database.js';
import { isDoubtful, isRefusal, isTransient, sqlState } from './errors.js';

/** Takes the document's lock, creates and edits another document, and commits nothing. */
async function rehearse(db: Database, id: string): Promise<void> {
  const client = await db.pool.connect();
  client.on('error', () => {}); // the queries below fail too
  try {
    await client.query("BEGIN; SET LOCAL lock_timeout = '100ms'; SET CONSTRAINTS ALL IMMEDIATE");
    // Saving nothing takes the lock without reading the document, which may be what fails.
    const lock = `SELECT CASE WHEN (SELECT heads <> '{}' FROM automerge_store.heads(ARRAY[$1]{of}))
      THEN automerge_store.save($1, ''{of}) IS NULL ELSE automerge_store.lock($1{of}) IS NULL END`;
    await client.query(...db.statement(lock, id));
    const other = randomUUID();
    for (const changes of [new Uint8Array(), save(emptyChange(init()))]) {
      await client.query(...db.statement('SELECT automerge_store.save($1, $2::bytea{of})', other, changes));
    }
  } finally {
    client.release(true);
  }
}

/** Whether an error lies with this document, and not with a lock on it or with a database that fails any other. */
export async function isFaultOf(db: Database, id: string, error: unknown): Promise<boolean> {
  if (!isDoubtful(error)) return isRefusal(error);
  return rehearse(db, id).then(
    () => true,
    (failure) => !isTransient(failure) && sqlState(failure) !== sqlState(error),
  );
}

import { randomUUID } from 'node:crypto';
import { emptyChange, init, save } from '@automerge/automerge/slim';
import type { Pool } from 'pg';
import { isDoubtful, isRefusal, isTransient, sqlState } from './errors.js';

/** Takes the document's lock, creates and edits another document, and commits nothing. */
async function rehearse(pool: Pool, table: string | null, id: string): Promise<void> {
  const client = await pool.connect();
  client.on('error', () => {}); // the queries below fail too
  try {
    await client.query("BEGIN; SET LOCAL lock_timeout = '100ms'; SET CONSTRAINTS ALL IMMEDIATE");
    const sql = 'SELECT automerge_store.save($1, $2::bytea, of => $3)';
    // Saving nothing takes the lock without reading the document, which may be what fails.
    const isStored = "EXISTS (SELECT FROM automerge_store.heads(ARRAY[$1], of => $3) WHERE heads <> '{}')";
    await client.query(
      `SELECT CASE WHEN ${isStored} THEN automerge_store.save($1, $2::bytea, of => $3) IS NULL
         ELSE automerge_store.lock($1, of => $3) IS NULL END`,
      [id, new Uint8Array(), table],
    );
    const other = randomUUID();
    for (const changes of [new Uint8Array(), save(emptyChange(init()))])
      await client.query(sql, [other, changes, table]);
  } finally {
    client.release(true);
  }
}

/** Whether an error lies with this document, and not with a lock on it or with a database that fails any other. */
export async function isFaultOf(
  pool: Pool,
  table: string | null,
  id: string,
  error: unknown,
): Promise<boolean> {
  if (!isDoubtful(error)) return isRefusal(error);
  return rehearse(pool, table, id).then(
    () => true,
    (failure) => !isTransient(failure) && sqlState(failure) !== sqlState(error),
  );
}

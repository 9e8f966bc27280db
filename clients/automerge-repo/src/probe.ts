// A pooler in transaction mode accepts LISTEN, and then lends the server connection that listens to others.
import { randomBytes } from 'node:crypto';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Notification, Pool, PoolClient, QueryResult } from 'pg';
import { SetupError } from './errors.js';

const ANSWER_MS = 10_000;
const FIRST_PATIENCE_MS = 250;
const CLEANING_ROUNDS = 20;

/** Gives the rows of the last statement. It rejects on silence, which pg before 8.13 cannot do for one query. */
export async function ask(db: Pool | PoolClient, sql: string): Promise<Record<string, unknown>[]> {
  let timer: NodeJS.Timeout | undefined;
  const silence = new Promise<never>((_, reject) => {
    timer = setTimeout(() => reject(new Error('the database does not answer')), ANSWER_MS);
  });
  const results = await Promise.race([db.query(sql), silence]).finally(() => clearTimeout(timer));
  return ([results].flat().at(-1) as QueryResult).rows;
}

/** Runs statements, and tells which server process did. */
async function processThatRuns(db: Pool | PoolClient, sql: string): Promise<unknown> {
  return (await ask(db, `${sql}; SELECT pg_backend_pid() AS pid`))[0]?.pid;
}

/**
 * Time alone decides nothing. A pooler passes on a notification only during a statement, so one that comes
 * unasked proves a session. A session delivers it before its next answer, so an answer without it proves a pooler.
 */
async function hears(notifier: Pool, client: PoolClient, channel: string): Promise<boolean> {
  for (let patience = FIRST_PATIENCE_MS; patience <= ANSWER_MS; patience *= 2) {
    const payload = String(patience);
    let hasCome = false;
    const waiting = new AbortController();
    const listen = (notification: Notification): void => {
      hasCome ||= notification.channel === channel && notification.payload === payload;
      if (hasCome) waiting.abort();
    };
    client.on('notification', listen);
    try {
      await ask(notifier, `SELECT pg_notify('${channel}', '${payload}')`);
      await sleep(patience, undefined, waiting).catch(() => {});
      if (hasCome) return true;
      await ask(client, 'SELECT');
      if (!hasCome) return false;
    } finally {
      client.off('notification', listen);
    }
  }
  throw new Error('notifications take too long to arrive');
}

// A pooler lets nobody choose a server connection, but statements that overlap get different ones.
async function unlistenAt(pid: unknown, pool: Pool, client: PoolClient, channel: string): Promise<void> {
  const sql = `UNLISTEN ${channel}; UNLISTEN automerge_store; SELECT pg_sleep(0.02)`;
  for (let round = 0; round < CLEANING_ROUNDS; round++) {
    const spare = pool.options.max - pool.totalCount + pool.idleCount;
    const cleaners = [client, ...Array<Pool>(Math.min(round, spare)).fill(pool)];
    if ((await Promise.all(cleaners.map((cleaner) => processThatRuns(cleaner, sql)))).includes(pid)) return;
  }
}

/**
 * Rejects unless a client of `pool` hears what `notifier` sends. Gives whether the client talks to the server
 * itself, and so will go on hearing for as long as it is connected.
 */
export async function probe(notifier: Pool, pool: Pool, client: PoolClient): Promise<{ isDirect: boolean }> {
  // If this channel is left behind, nobody will ever notify it.
  const channel = `automerge_probe_${randomBytes(8).toString('hex')}`;
  const pid = await processThatRuns(client, `LISTEN ${channel}`);
  if (!(await hears(notifier, client, channel))) {
    await unlistenAt(pid, pool, client, channel).catch(() => {});
    throw new SetupError(
      'notifications do not reach the connection that listens, as behind a pooler in transaction mode. ' +
        'Give the adapter a `listenPool` that connects to the same database directly or in session mode',
    );
  }
  await ask(client, `UNLISTEN ${channel}`);
  // A pooler makes up the process id that it gives at login.
  return { isDirect: 'processID' in client && client.processID === pid };
}

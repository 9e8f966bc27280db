import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Pool, QueryResultRow } from 'pg';
import { isTransient } from './errors.js';
import { isFaultOf } from './fault.js';

const FIRST_DELAY_MS = 50;
const LONGEST_DELAY_MS = 2000;
// One failure may be bad luck: a lock that was just released, or a moment of load.
const MOST_FAULTS_IN_A_ROW = 8;

const ignoreIdleError = (): void => {};

/** A pool drops an idle connection that fails, and emits the error. That ends the process unless someone listens. */
export function guardIdleConnections(pool: Pool): void {
  if (!pool.listeners('error').includes(ignoreIdleError)) pool.on('error', ignoreIdleError);
}

/** A pool whose statements wait out a server that is away. They must be safe to repeat. */
export class Database {
  readonly pool: Pool;
  readonly #table: string | undefined;
  readonly #onRetry: (error: unknown) => void;
  readonly #closing = new AbortController();
  readonly #running = new Set<Promise<unknown>>();
  readonly #lastInTurn = new Map<string, Promise<unknown>>();

  constructor(pool: Pool, table: string | undefined, onRetry: (error: unknown) => void) {
    if ('binary' in pool.options && pool.options.binary) {
      throw new TypeError('a pool with `binary: true` corrupts bytea results');
    }
    this.pool = pool;
    this.#table = table;
    this.#onRetry = onRetry;
    setMaxListeners(0, this.#closing.signal);
    guardIdleConnections(pool);
  }

  get closed(): boolean {
    return this.#closing.signal.aborted || this.pool.ending;
  }

  /** Puts the argument `of` where a call of the store has {of}, unless it is for the built-in store. */
  statement(sql: string, ...values: unknown[]): [string, unknown[]] {
    if (this.#table === undefined || !sql.includes('{of}')) return [sql.replaceAll('{of}', ''), values];
    return [sql.replaceAll('{of}', () => `, of => $${values.length + 1}`), [...values, this.#table]];
  }

  /** Resolves once the statement has committed. */
  async query<Row extends QueryResultRow>(sql: string, ...values: unknown[]): Promise<Row[]> {
    return (await this.retry(() => this.pool.query<Row>(...this.statement(sql, ...values)))).rows;
  }

  /**
   * The same, after the earlier statements on this document. Across connections a removal could otherwise
   * overtake the save that undoes it.
   */
  queryInTurn<Row extends QueryResultRow>(sql: string, id: string, ...values: unknown[]): Promise<Row[]> {
    const run = async (): Promise<Row[]> =>
      (await this.retry(() => this.pool.query<Row>(...this.statement(sql, id, ...values)), isTransient, id))
        .rows;
    const turn = this.#track(this.#lastInTurn.get(id)?.then(run, run) ?? run()).finally(() => {
      if (this.#lastInTurn.get(id) === turn) this.#lastInTurn.delete(id);
    });
    this.#lastInTurn.set(id, turn);
    return turn;
  }

  /** With the id of a document, it also gives up on an error that keeps striking just that one. */
  retry<T>(attempt: () => Promise<T>, mayPass = isTransient, id?: string): Promise<T> {
    return this.#track(this.#repeat(attempt, mayPass, id));
  }

  isFaultOf(id: string, error: unknown): Promise<boolean> {
    return isFaultOf(this, id, error);
  }

  /** Waits, but no longer than until close(). */
  async pause(milliseconds: number): Promise<void> {
    const signal = this.#closing.signal;
    await sleep(milliseconds, undefined, { signal }).catch(() => {});
  }

  /** Gives each statement that is under way one last attempt, and waits for it. */
  async close(): Promise<void> {
    this.#closing.abort();
    while (this.#running.size > 0) await Promise.allSettled(this.#running);
  }

  #track<T>(work: Promise<T>): Promise<T> {
    const running = work.finally(() => this.#running.delete(running));
    this.#running.add(running);
    return running;
  }

  async #repeat<T>(attempt: () => Promise<T>, mayPass: typeof isTransient, id?: string): Promise<T> {
    let faults = 0;
    for (let delay = FIRST_DELAY_MS; ; delay = Math.min(2 * delay, LONGEST_DELAY_MS)) {
      try {
        return await attempt();
      } catch (error) {
        if (this.closed || !mayPass(error)) throw error;
        if (delay === FIRST_DELAY_MS) this.#onRetry(error);
        faults = id && (await this.isFaultOf(id, error)) ? faults + 1 : 0;
        if (faults === MOST_FAULTS_IN_A_ROW) throw error;
        // The jitter keeps waiting statements from all returning at once.
        await this.pause(delay * (0.5 + Math.random() / 2));
      }
    }
  }
}

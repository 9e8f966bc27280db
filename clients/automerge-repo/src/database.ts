import { setMaxListeners } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import type { Pool, QueryResultRow } from 'pg';
import { isTransient } from './errors.js';

const FIRST_DELAY_MS = 50;
const LONGEST_DELAY_MS = 2000;

// A pool emits the error of an idle connection, which ends the process unless someone listens. It has already
// dropped that connection.
const ignoreIdleError = (): void => {};

/** A pool whose statements wait out a server that is away. They must be safe to repeat. */
export class Database {
  readonly pool: Pool;
  readonly #onRetry: (error: unknown) => void;
  readonly #closing = new AbortController();
  readonly #running = new Set<Promise<unknown>>();
  readonly #lastInTurn = new Map<string, Promise<unknown>>();

  constructor(pool: Pool, onRetry: (error: unknown) => void) {
    if ('binary' in pool.options && pool.options.binary) {
      throw new TypeError('a pool with `binary: true` corrupts bytea results');
    }
    this.pool = pool;
    this.#onRetry = onRetry;
    setMaxListeners(0, this.#closing.signal);
    if (!pool.listeners('error').includes(ignoreIdleError)) pool.on('error', ignoreIdleError);
  }

  get closed(): boolean {
    return this.#closing.signal.aborted || this.pool.ending;
  }

  /** Resolves once the statement has committed. */
  async query<Row extends QueryResultRow>(sql: string, ...values: unknown[]): Promise<Row[]> {
    return (await this.retry(() => this.pool.query<Row>(sql, values))).rows;
  }

  /**
   * The same, after the earlier statements on this document. Across connections a removal could otherwise
   * overtake the save that undoes it.
   */
  queryInTurn<Row extends QueryResultRow>(sql: string, id: string, ...values: unknown[]): Promise<Row[]> {
    const run = (): Promise<Row[]> => this.query<Row>(sql, id, ...values);
    const turn = this.#track(this.#lastInTurn.get(id)?.then(run, run) ?? run()).finally(() => {
      if (this.#lastInTurn.get(id) === turn) this.#lastInTurn.delete(id);
    });
    this.#lastInTurn.set(id, turn);
    return turn;
  }

  retry<T>(attempt: () => Promise<T>, mayPass = isTransient): Promise<T> {
    return this.#track(this.#repeat(attempt, mayPass));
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

  async #repeat<T>(attempt: () => Promise<T>, mayPass: typeof isTransient): Promise<T> {
    for (let delay = FIRST_DELAY_MS; ; delay = Math.min(2 * delay, LONGEST_DELAY_MS)) {
      try {
        return await attempt();
      } catch (error) {
        if (this.closed || !mayPass(error)) throw error;
        if (delay === FIRST_DELAY_MS) this.#onRetry(error);
        // The jitter keeps waiting statements from all returning at once.
        await this.pause(delay * (0.5 + Math.random() / 2));
      }
    }
  }
}

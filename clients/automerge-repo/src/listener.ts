import type { Pool, PoolClient } from 'pg';
import { guardIdleConnections, type Database } from './database.js';
import { SetupError } from './errors.js';
import { ask, probe } from './probe.js';

const HEARTBEAT_MS = 10_000;

const LISTENERS = new WeakMap<Pool, Set<Listener>>();

export interface ListenerEvents {
  /** Listening has begun, and anything before this may have been missed. */
  connected(): void;
  notified(payload: string): void;
  failed(error: unknown): void;
}

async function requireDigests(client: PoolClient): Promise<void> {
  const [store] = await ask(
    client,
    "SELECT extversion FROM pg_extension WHERE extname = 'pg_automerge_store'",
  );
  if (store?.extversion !== '0.1.0') return;
  throw new SetupError(
    'pg_automerge_store is at 0.1.0, whose notifications this adapter cannot read. ' +
      'Run ALTER EXTENSION pg_automerge UPDATE and ALTER EXTENSION pg_automerge_store UPDATE',
  );
}

/** Holds one connection of a pool that listens to the store, and replaces it whenever it is lost. */
export class Listener {
  readonly #db: Database;
  readonly #pool: Pool;
  readonly #events: ListenerEvents;
  #client: PoolClient | undefined;
  #heartbeat: NodeJS.Timeout | undefined;

  constructor(db: Database, pool: Pool, events: ListenerEvents) {
    this.#db = db;
    this.#pool = pool;
    this.#events = events;
    guardIdleConnections(pool);
  }

  async start(): Promise<void> {
    const others = LISTENERS.get(this.#pool) ?? new Set();
    const isShared = this.#pool === this.#db.pool;
    if (others.size + Number(isShared) >= this.#pool.options.max) {
      throw new TypeError(
        `a pool needs a connection for each repo that is followed${isShared ? ', and one more' : ''}`,
      );
    }
    LISTENERS.set(this.#pool, others.add(this));
    await this.#listen();
  }

  stop(): void {
    LISTENERS.get(this.#pool)?.delete(this);
    this.#disconnect();
  }

  async #listen(): Promise<void> {
    const { client, isDirect } = await this.#db.retry(() => this.#connect());
    this.#client = client;
    if (this.#db.closed) return this.stop();

    const lost = (): void => {
      if (this.#client !== client) return;
      this.#disconnect();
      void this.#restart();
    };
    client.on('error', lost);
    // After a failover the old socket may stay silent instead of closing, and a pooler may change its mode.
    const check = (): Promise<unknown> =>
      isDirect ? ask(client, 'SELECT') : probe(this.#db.pool, this.#pool, client);
    const beat = (): void => {
      if (this.#client === client) this.#heartbeat = setTimeout(() => check().then(beat, lost), HEARTBEAT_MS);
    };
    beat();
    this.#events.connected();
  }

  #disconnect(): void {
    clearTimeout(this.#heartbeat);
    this.#client?.release(true);
    this.#client = undefined;
  }

  async #connect(): Promise<{ client: PoolClient; isDirect: boolean }> {
    const client = await this.#pool.connect();
    client.on('error', () => {}); // the queries below fail too
    client.on('notification', ({ channel, payload }) => {
      if (channel === 'automerge_store' && payload) this.#events.notified(payload);
    });
    try {
      await requireDigests(client);
      const { isDirect } = await probe(this.#db.pool, this.#pool, client);
      await ask(client, 'LISTEN automerge_store');
      return { client, isDirect };
    } catch (error) {
      client.release(true);
      throw error;
    }
  }

  // Even a refused login may be put right, and nobody else would try again.
  async #restart(): Promise<void> {
    while (!this.#db.closed) {
      try {
        return await this.#listen();
      } catch (error) {
        this.#events.failed(error);
        await this.#db.pause(HEARTBEAT_MS);
      }
    }
  }
}

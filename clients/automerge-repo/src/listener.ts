import type { PoolClient } from 'pg';
import type { Database } from './database.js';

const HEARTBEAT_MS = 10_000;

export interface ListenerEvents {
  /** Listening has begun, and anything before this may have been missed. */
  connected(): void;
  notified(payload: string): void;
  failed(error: unknown): void;
}

/** Holds one connection of the pool that listens to the store, and replaces it whenever it is lost. */
export class Listener {
  readonly #db: Database;
  readonly #events: ListenerEvents;
  #client: PoolClient | undefined;
  #heartbeat: NodeJS.Timeout | undefined;

  constructor(db: Database, events: ListenerEvents) {
    this.#db = db;
    this.#events = events;
  }

  async start(): Promise<void> {
    const client = await this.#db.retry(() => this.#connect());
    this.#client = client;
    if (this.#db.closed) return this.stop();

    const lost = (): void => {
      if (this.#client !== client) return;
      this.stop();
      void this.#restart();
    };
    client.on('error', lost);
    // After a failover the old socket may stay silent instead of closing.
    const ping = { text: 'SELECT', query_timeout: HEARTBEAT_MS };
    this.#heartbeat = setInterval(() => client.query(ping).catch(lost), HEARTBEAT_MS);
    this.#events.connected();
  }

  stop(): void {
    clearInterval(this.#heartbeat);
    this.#client?.release(true);
    this.#client = undefined;
  }

  async #connect(): Promise<PoolClient> {
    const client = await this.#db.pool.connect();
    client.on('error', () => {}); // the query below fails too
    client.on('notification', ({ channel, payload }) => {
      if (channel === 'automerge_store' && payload) this.#events.notified(payload);
    });
    try {
      await client.query('LISTEN automerge_store');
      return client;
    } catch (error) {
      client.release(true);
      throw error;
    }
  }

  // Even a refused login may be put right, and nobody else would try again.
  async #restart(): Promise<void> {
    while (!this.#db.closed) {
      try {
        return await this.start();
      } catch (error) {
        this.#events.failed(error);
        await this.#db.pause(HEARTBEAT_MS);
      }
    }
  }
}

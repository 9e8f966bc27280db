import type { Database } from './database.js';

const PAUSE_MS = 10;

/**
 * Tells listeners of saves after they have committed, many at a time. A save that notified by itself would hold one
 * lock for the whole cluster until its commit had reached the disk.
 */
export class Announcer {
  readonly #db: Database;
  readonly #ids = new Set<string>();
  #sending: Promise<void> | undefined;

  constructor(db: Database) {
    this.#db = db;
  }

  add(id: string): void {
    this.#ids.add(id);
    this.#sending ??= this.#send();
  }

  /** Resolves once all that was added has been tried. */
  async settle(): Promise<void> {
    await this.#sending;
  }

  async #send(): Promise<void> {
    while (this.#ids.size > 0) {
      const ids = [...this.#ids];
      this.#ids.clear();
      // What is lost here, a follower finds when it next compares heads.
      await this.#db.pool
        .query(...this.#db.statement('SELECT automerge_store.announce($1{of})', ids))
        .catch(() => {});
      await this.#db.pause(PAUSE_MS);
    }
    this.#sending = undefined;
  }
}

// An Automerge document that stays in step with a row, and so with every other process that follows that row.
// docs/sync.md has the table and the reasoning.
import { EventEmitter } from 'node:events';
import { setTimeout } from 'node:timers/promises';
import * as Automerge from '@automerge/automerge';
import pg from 'pg';

const RETRY_MS = 500;
// A connection can die silently, which only a query finds out.
const HEARTBEAT_MS = 10_000;

/**
 * Emits `change` when the document changed, `online` after each connect, and `offline` with the error.
 * @template T
 */
export class SyncedDocument extends EventEmitter {
  /** @type {Automerge.Doc<T>} */
  doc = Automerge.init();
  #id;
  /** @type {string[]} the row's heads when it was last read */
  #storedHeads = [];
  #wakeUp = new AbortController();
  #closing = false;

  /** @param {string} id */
  constructor(id) {
    super();
    this.#id = id;
  }

  /**
   * Edits the document at once, online or not.
   * @param {Automerge.ChangeFn<T>} edit
   */
  change(edit) {
    this.doc = Automerge.change(this.doc, edit);
    this.emit('change');
    this.#wakeUp.abort();
  }

  /** Makes run() return as soon as every edit is stored. */
  close() {
    this.#closing = true;
    this.#wakeUp.abort();
  }

  /** Follows the row, through any number of reconnects, until close(). */
  async run() {
    for (;;) {
      const db = new pg.Client({ connectionTimeoutMillis: HEARTBEAT_MS, query_timeout: HEARTBEAT_MS });
      try {
        return await this.#follow(db);
      } catch (error) {
        this.emit('offline', error);
      } finally {
        await db.end();
      }
      await setTimeout(RETRY_MS);
    }
  }

  /** @param {pg.Client} db */
  async #follow(db) {
    db.on('error', () => this.#wakeUp.abort());
    db.on('notification', ({ payload }) => {
      // A payload that had no room for its key may be about any row.
      const { key } = JSON.parse(payload ?? '{}');
      if (!key || key.id === this.#id) this.#wakeUp.abort();
    });
    await db.connect();
    // Listening before the first read leaves no gap in which a write could go unnoticed.
    await db.query('LISTEN docs');
    this.emit('online');

    for (;;) {
      const isLast = this.#closing;
      const { signal } = (this.#wakeUp = new AbortController());
      await this.#pull(db);
      await this.#push(db);
      if (isLast) return;
      await setTimeout(HEARTBEAT_MS, null, { signal }).catch(() => {});
    }
  }

  /** @param {pg.Client} db */
  async #pull(db) {
    const { rows } = await db.query(
      'SELECT automerge_changes_bytes(doc, $2) AS changes, automerge_heads(doc) AS heads FROM docs WHERE id = $1',
      [this.#id, this.#storedHeads],
    );
    if (rows.length === 0) throw new Error(`there is no document ${this.#id}`);
    const [{ changes, heads }] = rows;
    const isNews = !Automerge.hasHeads(this.doc, heads);
    if (isNews) this.doc = Automerge.loadIncremental(this.doc, changes);
    this.#storedHeads = heads;
    if (isNews) this.emit('change');
  }

  /** @param {pg.Client} db */
  async #push(db) {
    const changes = Automerge.saveSince(this.doc, this.#storedHeads);
    if (changes.length > 0)
      await db.query('UPDATE docs SET doc = merge(doc, $2::bytea) WHERE id = $1', [this.#id, changes]);
  }
}

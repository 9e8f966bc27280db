// The calls to pg_automerge_store.
import * as Automerge from '@automerge/automerge/slim';
import type { Chunk, StorageKey } from '@automerge/automerge-repo/slim';
import type { Database } from './database.js';
import { mayBeOrphans } from './errors.js';
import { isFaultOf } from './fault.js';

export interface Stored {
  heads: Automerge.Heads;
  data: Uint8Array;
}

export interface Saved {
  heads: Automerge.Heads;
  /** The hashes that some of the changes still wait for. */
  missing: string[];
}

export interface Update {
  heads: Automerge.Heads;
  removed: boolean;
  data: Uint8Array | null;
}

// A Buffer's slice() shares memory where a Uint8Array's copies, and a small Buffer lies in a shared slab.
const plain = (bytes: Uint8Array): Uint8Array => new Uint8Array(bytes);

export class Store {
  readonly #db: Database;

  constructor(db: Database) {
    this.#db = db;
  }

  async save(id: string, changes: Uint8Array, revive = false): Promise<Saved> {
    const sql = 'SELECT heads, missing FROM automerge_store.save($1, $2::bytea, $3)';
    return (await this.#db.queryInTurn<Saved>(sql, id, changes, revive))[0] as Saved;
  }

  async saveWhole(id: string, doc: Automerge.Doc<unknown>, revive = false): Promise<Saved> {
    try {
      return await this.save(id, Automerge.save(doc), revive);
    } catch (error) {
      if (!mayBeOrphans(error)) throw error;
      // A save carries the orphans that peers have sent. This slower form leaves them out.
      return this.save(id, Automerge.saveSince(doc, []), revive);
    }
  }

  async load(id: string): Promise<Stored | undefined> {
    const sql = 'SELECT heads, automerge_store.load(id) AS data FROM automerge_store.documents WHERE id = $1';
    const [row] = await this.#db.queryInTurn<Stored>(sql, id);
    return row && { heads: row.heads, data: plain(row.data) };
  }

  /** What a replica at these heads lacks, or nothing if the store has never heard of the id. */
  async updateSince(id: string, heads: Automerge.Heads): Promise<Update | undefined> {
    const [row] = await this.#db.queryInTurn<Update>(
      `SELECT heads, removed_at IS NOT NULL AS removed,
         CASE WHEN cardinality($2::text[]) = 0 THEN automerge_store.load(id)
           ELSE automerge_store.changes_since(id, $2) END AS data
       FROM automerge_store.state WHERE id = $1`,
      id,
      heads,
    );
    return row;
  }

  async remove(id: string): Promise<void> {
    await this.#db.queryInTurn('SELECT automerge_store.remove($1)', id);
  }

  isFaultOf(id: string, error: unknown): Promise<boolean> {
    return isFaultOf(this.#db.pool, id, error);
  }

  async foldIdle(milliseconds: number): Promise<number> {
    const sql = `SELECT automerge_store.fold(idle => $1 * interval '1 ms') AS count`;
    return (await this.#db.query<{ count: number }>(sql, milliseconds))[0]?.count ?? 0;
  }

  async getValue(key: StorageKey): Promise<Uint8Array | undefined> {
    const sql = 'SELECT value FROM automerge_store.key_values WHERE key = $1';
    const [row] = await this.#db.query<{ value: Uint8Array }>(sql, key);
    return row && plain(row.value);
  }

  async putValue(key: StorageKey, value: Uint8Array, { overwrite = true } = {}): Promise<void> {
    await this.#db.query('SELECT automerge_store.put_value($1, $2::bytea, $3)', key, value, overwrite);
  }

  async removeValue(key: StorageKey): Promise<void> {
    await this.#db.query('DELETE FROM automerge_store.key_values WHERE key = $1', key);
  }

  async valuesUnder(prefix: StorageKey): Promise<Chunk[]> {
    const sql = 'SELECT key, value FROM automerge_store.values_under($1) ORDER BY created_at';
    const rows = await this.#db.query<{ key: StorageKey; value: Uint8Array }>(sql, prefix);
    return rows.map(({ key, value }) => ({ key, data: plain(value) }));
  }

  async removeValues(prefix: StorageKey): Promise<void> {
    await this.#db.query('SELECT automerge_store.remove_values($1)', prefix);
  }
}

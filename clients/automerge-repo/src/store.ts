// The calls to pg_automerge_store.
import * as Automerge from '@automerge/automerge/slim';
import type { Chunk, StorageKey } from '@automerge/automerge-repo/slim';
import { Announcer } from './announcer.js';
import type { Database } from './database.js';
import { mayBeOrphans } from './errors.js';

export interface Stored {
  heads: Automerge.Heads;
  data: Uint8Array;
}

export interface Saved {
  heads: Automerge.Heads;
  /** The hashes that some of the changes still wait for. */
  missing: string[];
}

export interface Progress {
  id: string;
  heads: Automerge.Heads;
  removed: boolean;
}

export interface Update extends Progress {
  data: Uint8Array | null;
}

// A Buffer's slice() shares memory where a Uint8Array's copies, and a small Buffer lies in a shared slab.
const plain = (bytes: Uint8Array): Uint8Array => new Uint8Array(bytes);

export class Store {
  readonly #db: Database;
  readonly #announcer: Announcer;

  constructor(db: Database) {
    this.#db = db;
    this.#announcer = new Announcer(db);
  }

  async save(id: string, changes: Uint8Array, revive = false): Promise<Saved> {
    const sql = 'SELECT heads, missing FROM automerge_store.save($1, $2::bytea, $3{of}, notify => false)';
    const [saved] = await this.#db.queryInTurn<Saved>(sql, id, changes, revive);
    this.#announcer.add(id);
    return saved as Saved;
  }

  /** Resolves once listeners have been told of the saves so far. */
  announced(): Promise<void> {
    return this.#announcer.settle();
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
    const [row] = await this.#db.queryInTurn<Update>(
      'SELECT (SELECT heads FROM automerge_store.heads(ARRAY[$1]{of})), automerge_store.load($1{of}) AS data',
      id,
    );
    return row?.data ? { heads: row.heads, data: plain(row.data) } : undefined;
  }

  /** What a replica at these heads lacks, or nothing if the id is unknown or hidden. */
  async updateSince(id: string, heads: Automerge.Heads): Promise<Update | undefined> {
    const [row] = await this.#db.queryInTurn<Update>(
      `SELECT id, heads, removed,
         CASE WHEN cardinality($2::text[]) = 0 THEN automerge_store.load(id{of})
           ELSE automerge_store.changes_since(id, $2{of}) END AS data
       FROM automerge_store.heads(ARRAY[$1]{of})`,
      id,
      heads,
    );
    return row;
  }

  /** Unlike the rest, it is tried only once. */
  async progressOf(ids: string[]): Promise<Progress[]> {
    const sql = 'SELECT * FROM automerge_store.heads($1{of})';
    return (await this.#db.pool.query<Progress>(...this.#db.statement(sql, ids))).rows;
  }

  async remove(id: string): Promise<void> {
    await this.#db.queryInTurn('SELECT automerge_store.remove($1{of})', id);
  }

  isFaultOf(id: string, error: unknown): Promise<boolean> {
    return this.#db.isFaultOf(id, error);
  }

  async foldIdle(milliseconds: number): Promise<number> {
    const sql = `SELECT automerge_store.fold(idle => $1 * interval '1 ms'{of}) AS count`;
    return (await this.#db.query<{ count: number }>(sql, milliseconds))[0]?.count ?? 0;
  }

  async getValue(key: StorageKey): Promise<Uint8Array | undefined> {
    const sql = 'SELECT value FROM automerge_store.values_under($1{of}) WHERE key = $1';
    const [row] = await this.#db.query<{ value: Uint8Array }>(sql, key);
    return row && plain(row.value);
  }

  async putValue(key: StorageKey, value: Uint8Array, { overwrite = true } = {}): Promise<void> {
    const sql = 'SELECT automerge_store.put_value($1, $2::bytea, $3{of})';
    await this.#db.query(sql, key, value, overwrite);
  }

  async removeValue(key: StorageKey): Promise<void> {
    await this.#db.query('SELECT automerge_store.remove_value($1{of})', key);
  }

  async valuesUnder(prefix: StorageKey): Promise<Chunk[]> {
    const sql = 'SELECT key, value FROM automerge_store.values_under($1{of}) ORDER BY created_at';
    const rows = await this.#db.query<{ key: StorageKey; value: Uint8Array }>(sql, prefix);
    return rows.map(({ key, value }) => ({ key, data: plain(value) }));
  }

  async removeValues(prefix: StorageKey): Promise<void> {
    await this.#db.query('SELECT automerge_store.remove_values($1{of})', prefix);
  }
}

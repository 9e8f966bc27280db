import { randomUUID } from 'node:crypto';
import { hasHeads, init, save } from '@automerge/automerge/slim';
import type {
  Chunk,
  DocHandle,
  DocumentId,
  Repo,
  StorageAdapterInterface,
  StorageKey,
} from '@automerge/automerge-repo/slim';
import type { Pool } from 'pg';
import { Database } from './database.js';
import { awaitsOperator, isRemoved, mayBeOrphans, StorageError } from './errors.js';
import { Follower } from './follower.js';
import { importFolder, type ImportReport } from './import.js';
import { chunkOwner, currentKey, documentUnder, isStorageId, isSyncState } from './keys.js';
import { Store, type Saved, type Stored } from './store.js';
import { REPO_CATCHES_SAVES, wholeDoc } from './versions.js';

export interface PostgresStorageOptions {
  /** A live table, named as in SQL: `notes` or `app."Notes"`. The default is the built-in store. */
  table?: string;
  /**
   * Hears of what the database refuses for good. The default is console.error.
   *
   * One peer's invalid change must not end the process, so a refused save resolves once this has been called.
   * If this throws, the save rejects, and a repo's own save then ends the process.
   */
  onError?: (error: StorageError) => void;
  /** Hears once of each statement that has to wait for the database. The default is console.warn. */
  onRetry?: (error: unknown) => void;
  /** While following, fold the logs of documents that have been idle this long. 0 is never; the default is 30 s. */
  foldAfterMs?: number;
  /** Where follow() takes the connection that listens, if the adapter's pool leads to a pooler in transaction mode. */
  listenPool?: Pool;
}

const isEmptyDocument = (data: Uint8Array): boolean => Buffer.compare(data, save(init())) === 0;

/** Stores the documents of a repo in pg_automerge_store, where SQL can query them. */
export class PostgresStorageAdapter implements StorageAdapterInterface {
  readonly #db: Database;
  readonly #store: Store;
  readonly #onError: (error: StorageError) => void;
  readonly #foldAfterMs: number;
  readonly #listenPool: Pool;
  readonly #lostOnClosing = new Set<{ id: DocumentId; data: Uint8Array; error: StorageError }>();
  #lastClosing: Promise<void> | undefined;
  #follower: Follower | undefined;

  constructor(pool: Pool, options: PostgresStorageOptions = {}) {
    const warn = (error: unknown): void => console.warn(`Waiting for PostgreSQL: ${error}`);
    this.#db = new Database(pool, options.table, options.onRetry ?? warn);
    this.#store = new Store(this.#db);
    this.#onError = options.onError ?? console.error;
    this.#foldAfterMs = options.foldAfterMs ?? 30_000;
    this.#listenPool = options.listenPool ?? pool;
  }

  /**
   * Keeps the repo's open documents in step with the database, and so with other servers. It holds one
   * connection until close(), and resolves once that is listening. It rejects if it could hear nothing there.
   */
  async follow(repo: Repo): Promise<void> {
    if (this.#follower) throw new Error('this adapter already follows a repo');
    this.#follower = new Follower(repo, this.#db, this.#listenPool, this.#store, this.#onError);
    try {
      await this.#follower.start();
    } catch (error) {
      this.#follower = undefined;
      throw error;
    }
    if (this.#foldAfterMs > 0) void this.#foldIdleDocuments();
  }

  /**
   * Stores all that a handle's document has now. Unlike repo.flush(), it rejects if the database refuses.
   * With `revive`, the id may be that of a deleted document.
   */
  async persist<T>(handle: DocHandle<T>, { revive = false } = {}): Promise<void> {
    const id = handle.documentId;
    const { heads } = await this.#store.saveWhole(id, wholeDoc(handle), revive).catch((error) => {
      throw new StorageError('save', [id], error);
    });
    this.#follower?.heard(id, heads);
  }

  /** Merges the folder of a NodeFSStorageAdapter into the database. Repeating it is harmless. */
  importFromFileSystem(folder: string): Promise<ImportReport> {
    return importFolder(this.#store, folder).finally(() => this.#store.announced());
  }

  /**
   * Stops following and retrying, and makes one last attempt to store what the followed repo has not. It rejects
   * if edits are left unstored, and calling it again tries those again. The pool stays open.
   */
  async close(): Promise<void> {
    this.#follower?.stop();
    const earlier = [...this.#lostOnClosing];
    const closing = Promise.allSettled([this.#db.close(), this.#lastClosing]).then(async () => {
      // repo.shutdown() only logs a rejection, so the next call must not take these for stored.
      for (const lost of earlier) {
        await this.#saveChunk(lost.id, lost.data).then(
          () => this.#lostOnClosing.delete(lost),
          () => {},
        );
      }
      await this.#follower?.flush();
      await this.#store.announced();
    });
    await (this.#lastClosing = closing);
    const errors = [...this.#lostOnClosing].map(({ error }) => error);
    if (errors.length > 0)
      throw new AggregateError(errors, 'the adapter was closed with edits that are not stored');
  }

  async load(key: StorageKey): Promise<Uint8Array | undefined> {
    const id = chunkOwner(key);
    if (id) return key[1] === 'snapshot' ? (await this.#store.load(id))?.data : undefined;

    const value = await this.#store.getValue(key);
    if (value || !isStorageId(key)) return value;
    // Left to themselves, repos that start together would each make up an id.
    await this.#store.putValue(key, Buffer.from(randomUUID()), { overwrite: false });
    return this.#store.getValue(key);
  }

  async save(key: StorageKey, data: Uint8Array): Promise<void> {
    const id = chunkOwner(key);
    if (id) {
      try {
        // The repo never repeats a save, so the edit must wait here.
        const { heads } = await this.#db.retry(() => this.#saveChunk(id, data), awaitsOperator, id);
        this.#follower?.heard(id, heads);
      } catch (cause) {
        const error = new StorageError('save', key, cause, data);
        // A repo empties a handle to delete it, and then saves that. It holds no edit to lose.
        if ((isRemoved(cause) || this.#db.closed) && isEmptyDocument(data)) return;
        if (isRemoved(cause)) void this.#follower?.catchUp(id);
        else if (this.#db.closed) this.#lostOnClosing.add({ id, data, error });
        this.#reportUnsaved(error);
      }
    } else if (isSyncState(key)) {
      // Sync states only save traffic, and their timers outlive repo.shutdown().
      await this.#store.putValue(key, data).catch((cause) => {
        if (!this.#db.closed) this.#reportUnsaved(new StorageError('save', key, cause, data));
      });
    } else {
      await this.#store.putValue(key, data);
    }
  }

  async remove(key: StorageKey): Promise<void> {
    // Removing a chunk is how the repo tidies up after compacting, and the document still needs its changes.
    if (!chunkOwner(key)) await this.#store.removeValue(key);
  }

  async loadRange(prefix: StorageKey): Promise<Chunk[]> {
    const id = documentUnder(prefix);
    // The repo asks for snapshots and then for increments. One chunk holds both, so no write falls between.
    const stored = id && (await this.#loadDocument(id));
    const chunks = id && stored ? [{ key: currentKey(id), data: stored.data }] : [];
    const onlyChunks = prefix.length === 2 && chunkOwner([...prefix, '']);
    return onlyChunks ? chunks : [...chunks, ...(await this.#store.valuesUnder(prefix))];
  }

  async removeRange(prefix: StorageKey): Promise<void> {
    const id = documentUnder(prefix);
    try {
      if (id && !this.#follower?.isMirroringRemoval(id)) await this.#store.remove(id);
      await this.#store.removeValues(prefix);
    } catch (error) {
      // The repo would swallow the rejection.
      this.#onError(new StorageError('remove', prefix, error));
      throw error;
    }
  }

  async #loadDocument(id: DocumentId): Promise<Stored | undefined> {
    try {
      return await (this.#follower ?? this.#store).load(id);
    } catch (error) {
      // Since 2.6 the repo calls such a document unavailable, as if there were none.
      if (!this.#db.closed) this.#onError(new StorageError('load', [id], error));
      throw error;
    }
  }

  #reportUnsaved(error: StorageError): void {
    try {
      this.#onError(error);
    } catch (thrown) {
      // Throwing is how a program asks to end rather than go on with an edit that is not stored.
      if (REPO_CATCHES_SAVES) void Promise.reject(thrown);
      throw thrown;
    }
  }

  // The repo sends what is new since its last save. If the database lacks that one, as after a failover or a
  // refusal, only the whole document will do.
  async #saveChunk(id: DocumentId, data: Uint8Array): Promise<Saved> {
    let saved: Saved;
    try {
      saved = await this.#store.save(id, data);
    } catch (error) {
      const doc = this.#follower?.docOf(id);
      if (!doc || !mayBeOrphans(error)) throw error;
      return this.#store.saveWhole(id, doc);
    }
    const doc = this.#follower?.docOf(id);
    return doc && saved.missing.some((hash) => hasHeads(doc, [hash]))
      ? this.#store.saveWhole(id, doc)
      : saved;
  }

  async #foldIdleDocuments(): Promise<void> {
    await this.#db.pause(this.#foldAfterMs);
    while (!this.#db.closed) {
      const folded = await this.#store.foldIdle(this.#foldAfterMs).catch((error) => {
        if (!this.#db.closed) this.#onError(new StorageError('fold', [], error));
      });
      if (!folded) await this.#db.pause(this.#foldAfterMs);
    }
  }
}

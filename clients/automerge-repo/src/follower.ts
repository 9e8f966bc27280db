import * as Automerge from '@automerge/automerge/slim';
import type { DocumentId, Repo } from '@automerge/automerge-repo/slim';
import type { Pool } from 'pg';
import type { Database } from './database.js';
import { Digests } from './digests.js';
import { awaitsOperator, StorageError } from './errors.js';
import { Listener } from './listener.js';
import type { Store, Stored } from './store.js';
import { handleIn, wholeDoc, type Handle } from './versions.js';

const LOADING_POLL_MS = 20;
const LONGEST_TURN_MS = 1000;
const COMPARING_PAUSE_MS = 3000;
const COMPARED_AT_ONCE = 500;
// A batch takes the database about 10 ms.
const PAUSE_BETWEEN_BATCHES_MS = 200;

const isHash = (value: unknown): value is string => typeof value === 'string' && /^[0-9a-f]{64}$/.test(value);

const isHeads = (value: unknown): value is Automerge.Heads => Array.isArray(value) && value.every(isHash);

const has = (handle: Handle, heads: Automerge.Heads): boolean =>
  handle.isReady() && Automerge.hasHeads(wholeDoc(handle), heads);

/** Keeps the open documents of a repo and the store in step. */
export class Follower {
  readonly #repo: Repo;
  readonly #db: Database;
  readonly #store: Store;
  readonly #onError: (error: StorageError) => void;
  readonly #listener: Listener;
  readonly #digests: Digests;
  // Heads that both sides have. Asking with heads that the store lacks would fetch the whole history.
  readonly #sharedHeads = new WeakMap<Handle, Automerge.Heads>();
  readonly #compared = new WeakMap<Handle, string>();
  // The documents that are being fetched, each with what to do in its next round.
  readonly #rounds = new Map<DocumentId, { pull: boolean; push: boolean }>();
  // Since automerge-repo 2.6 a handle does not show that it is loading.
  readonly #loading = new Set<DocumentId>();
  #deleting: DocumentId | undefined;
  #nextComparison: NodeJS.Timeout | undefined;

  constructor(
    repo: Repo,
    db: Database,
    listenPool: Pool,
    store: Store,
    onError: (error: StorageError) => void,
  ) {
    this.#repo = repo;
    this.#db = db;
    this.#store = store;
    this.#onError = onError;
    this.#digests = new Digests(repo, (id) => void this.catchUp(id));
    this.#listener = new Listener(db, listenPool, {
      connected: () => void this.#reconcileAll(),
      notified: (payload) => this.#notified(payload),
      failed: (error) => this.#report('listen', [], error),
    });
  }

  async start(): Promise<void> {
    this.#digests.start();
    await this.#listener.start().catch((error) => {
      this.stop();
      throw error;
    });
    this.#compareLater();
  }

  stop(): void {
    clearTimeout(this.#nextComparison);
    this.#digests.stop();
    this.#listener.stop();
  }

  /** Saves the open documents now. A plain repo.flush() throws if any handle is unavailable. */
  flush(): Promise<void> {
    const ready = Object.values(this.#repo.handles).filter((handle) => handle.isReady());
    return this.#repo.flush(ready.map(({ documentId }) => documentId));
  }

  /** Reads a document for the repo to open. */
  async load(id: DocumentId): Promise<Stored | undefined> {
    this.#digests.learn(id);
    this.#loading.add(id);
    try {
      const stored = await this.#store.load(id);
      const handle = handleIn(this.#repo, id);
      if (handle && stored) this.#sharedHeads.set(handle, stored.heads);
      return stored;
    } catch (error) {
      // Since 2.6 the repo keeps an empty document that it calls unavailable, and never asks again.
      if (this.docOf(id) && awaitsOperator(error)) void this.catchUp(id);
      throw error;
    } finally {
      this.#loading.delete(id);
    }
  }

  /** Catches up with a document, unless its handle has these heads of the store's. */
  heard(id: DocumentId, heads: Automerge.Heads): void {
    const handle = handleIn(this.#repo, id);
    if (!handle) return this.#digests.forget(id);
    this.#digests.learn(id);
    if (heads.length > 0 && has(handle, heads)) this.#sharedHeads.set(handle, heads);
    else void this.catchUp(id);
  }

  /** Whether the repo is deleting this document only because the store has. */
  isMirroringRemoval(id: DocumentId): boolean {
    return this.#deleting === id;
  }

  docOf(id: DocumentId): Automerge.Doc<unknown> | undefined {
    const handle = handleIn(this.#repo, id);
    return handle?.isReady() ? wholeDoc(handle) : undefined;
  }

  /** Brings in what the store has. With `push`, also sends what it lacks. */
  async catchUp(id: DocumentId, push = false): Promise<void> {
    const running = this.#rounds.get(id);
    const next = { pull: true, push: push || (running?.push ?? false) };
    this.#rounds.set(id, next);
    if (running) return;

    for (let round = next; round.pull && !this.#db.closed; round = this.#rounds.get(id) ?? round) {
      this.#rounds.set(id, { pull: false, push: false });
      await this.#db
        .retry(() => this.#exchange(id, round.push), awaitsOperator, id)
        .catch((error) => this.#report('catch up with', [id], error));
    }
    this.#rounds.delete(id);
  }

  // One at a time, which leaves the pool to the saves that have been waiting. One that is stuck is left behind.
  async #reconcileAll(): Promise<void> {
    for (const { documentId } of Object.values(this.#repo.handles)) {
      await Promise.race([this.catchUp(documentId, true), this.#db.pause(LONGEST_TURN_MS)]);
    }
  }

  // A writer announces its saves after they commit, and may die in between.
  #compareLater(): void {
    if (this.#db.closed) return;
    const compare = (): void => void this.#compareHeads().then(() => this.#compareLater());
    this.#nextComparison = setTimeout(compare, COMPARING_PAUSE_MS).unref();
  }

  async #compareHeads(): Promise<void> {
    const ids = Object.keys(this.#repo.handles);
    for (let start = 0; start < ids.length && !this.#db.closed; start += COMPARED_AT_ONCE) {
      if (start > 0) await this.#db.pause(PAUSE_BETWEEN_BATCHES_MS);
      // Whatever fails here also fails a load or a save, which reports it.
      const documents = await this.#store
        .progressOf(ids.slice(start, start + COMPARED_AT_ONCE))
        .catch(() => []);
      for (const { id, heads, removed } of documents) {
        const news = removed ? 'removed' : heads.join();
        const handle = handleIn(this.#repo, id as DocumentId);
        // Once for each version, or a document that cannot be fetched would be reported for ever.
        if (!handle || news === '' || this.#compared.get(handle) === news) continue;
        this.#compared.set(handle, news);
        this.heard(handle.documentId, heads);
      }
    }
  }

  // Any role can send a notification, so it is only a reason to look.
  #notified(payload: string): void {
    let digest: unknown, heads: unknown;
    try {
      ({ digest, heads } = JSON.parse(payload));
    } catch {
      return;
    }
    const id = isHash(digest) && this.#digests.idOf(digest);
    if (id) this.heard(id, isHeads(heads) ? heads : []);
  }

  async #exchange(id: DocumentId, push: boolean): Promise<void> {
    // A load that is under way may have read the store before the news, and will replace the handle's document.
    const isLoading = (): boolean => this.#loading.has(id) || handleIn(this.#repo, id)?.state === 'loading';
    while (isLoading() && !this.#db.closed) await this.#db.pause(LOADING_POLL_MS);
    const handle = handleIn(this.#repo, id);
    const isOpen = (): boolean =>
      handleIn(this.#repo, id) === handle && handle?.inState(['ready', 'requesting', 'unavailable']) === true;
    if (!handle || !isOpen()) return;

    const update = await this.#store.updateSince(id, this.#headsToAskWith(handle));
    if (!isOpen() || this.#db.closed) return;
    if (update?.removed) return this.#mirrorRemoval(handle);

    const { data, heads } = update ?? { data: null, heads: [] as Automerge.Heads };
    if (data?.length) handle.update((doc) => Automerge.loadIncremental(doc, data));
    this.#sharedHeads.set(handle, heads);
    if (
      push &&
      handle.isReady() &&
      Automerge.getHeads(wholeDoc(handle)).some((head) => !heads.includes(head))
    ) {
      await this.#store.saveWhole(id, wholeDoc(handle));
    }
  }

  #headsToAskWith(handle: Handle): Automerge.Heads {
    if (!handle.isReady()) return [];
    const shared = this.#sharedHeads.get(handle);
    return shared && has(handle, shared) ? shared : Automerge.getHeads(wholeDoc(handle));
  }

  #mirrorRemoval(handle: Handle): void {
    // Deleting a handle that awaits a peer is an unhandled rejection in the repo. Should the peer deliver, the
    // refused save leads back here.
    if (!handle.isReady()) return;
    this.#deleting = handle.documentId;
    try {
      this.#repo.delete(handle.documentId);
    } finally {
      this.#deleting = undefined;
    }
  }

  #report(action: string, key: string[], error: unknown): void {
    if (!this.#db.closed) this.#onError(new StorageError(action, key, error));
  }
}

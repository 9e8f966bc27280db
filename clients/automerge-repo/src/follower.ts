import * as Automerge from '@automerge/automerge/slim';
import {
  isValidDocumentId,
  type DocHandle,
  type DocumentId,
  type Repo,
} from '@automerge/automerge-repo/slim';
import type { Pool } from 'pg';
import type { Database } from './database.js';
import { awaitsOperator, StorageError } from './errors.js';
import { Listener } from './listener.js';
import type { Store } from './store.js';

type Handle = DocHandle<unknown>;

const LOADING_POLL_MS = 20;
const LONGEST_TURN_MS = 1000;

const isHeads = (value: unknown): value is Automerge.Heads =>
  Array.isArray(value) && value.every((hash) => typeof hash === 'string' && /^[0-9a-f]{64}$/.test(hash));

const has = (handle: Handle, heads: Automerge.Heads): boolean =>
  handle.isReady() && Automerge.hasHeads(handle.doc(), heads);

/** Keeps the open documents of a repo and the store in step. */
export class Follower {
  readonly #repo: Repo;
  readonly #db: Database;
  readonly #store: Store;
  readonly #onError: (error: StorageError) => void;
  readonly #listener: Listener;
  // Heads that both sides have. Asking with heads that the store lacks would fetch the whole history.
  readonly #sharedHeads = new WeakMap<Handle, Automerge.Heads>();
  // The documents that are being fetched, each with what to do in its next round.
  readonly #rounds = new Map<DocumentId, { pull: boolean; push: boolean }>();
  #deleting: DocumentId | undefined;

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
    this.#listener = new Listener(db, listenPool, {
      connected: () => void this.#reconcileAll(),
      notified: (payload) => this.#notified(payload),
      failed: (error) => this.#report('listen', [], error),
    });
  }

  async start(): Promise<void> {
    await this.#listener.start().catch((error) => {
      this.stop();
      throw error;
    });
  }

  stop(): void {
    this.#listener.stop();
  }

  /** Saves the open documents now. A plain repo.flush() throws if any handle is unavailable. */
  flush(): Promise<void> {
    const ready = Object.values(this.#repo.handles).filter((handle) => handle.isReady());
    return this.#repo.flush(ready.map(({ documentId }) => documentId));
  }

  loaded(id: DocumentId, heads: Automerge.Heads): void {
    const handle = this.#repo.handles[id];
    if (handle) this.#sharedHeads.set(handle, heads);
  }

  /** Catches up with a document, unless its handle has these heads of the store's. */
  heard(id: DocumentId, heads: Automerge.Heads): void {
    const handle = this.#repo.handles[id];
    if (!handle) return;
    if (heads.length > 0 && has(handle, heads)) this.#sharedHeads.set(handle, heads);
    else void this.catchUp(id);
  }

  /** Whether the repo is deleting this document only because the store has. */
  isMirroringRemoval(id: DocumentId): boolean {
    return this.#deleting === id;
  }

  docOf(id: DocumentId): Automerge.Doc<unknown> | undefined {
    const handle = this.#repo.handles[id];
    return handle?.isReady() ? handle.doc() : undefined;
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

  // Any role can send a notification, so it is only a reason to look.
  #notified(payload: string): void {
    let id: unknown, heads: unknown;
    try {
      ({ id, heads } = JSON.parse(payload));
    } catch {
      return;
    }
    if (isValidDocumentId(id)) this.heard(id, isHeads(heads) ? heads : []);
  }

  async #exchange(id: DocumentId, push: boolean): Promise<void> {
    // A load that is under way may have read the store before the news, and will replace the handle's document.
    while (this.#repo.handles[id]?.state === 'loading' && !this.#db.closed) {
      await this.#db.pause(LOADING_POLL_MS);
    }
    const handle = this.#repo.handles[id];
    const isOpen = (): boolean =>
      this.#repo.handles[id] === handle && handle?.inState(['ready', 'requesting', 'unavailable']) === true;
    if (!handle || !isOpen()) return;

    const update = await this.#store.updateSince(id, this.#headsToAskWith(handle));
    if (!isOpen() || this.#db.closed) return;
    if (update?.removed) return this.#mirrorRemoval(handle);

    const { data, heads } = update ?? { data: null, heads: [] as Automerge.Heads };
    if (data?.length) handle.update((doc) => Automerge.loadIncremental(doc, data));
    this.#sharedHeads.set(handle, heads);
    if (push && handle.isReady() && Automerge.getHeads(handle.doc()).some((head) => !heads.includes(head))) {
      await this.#store.saveWhole(id, handle.doc());
    }
  }

  #headsToAskWith(handle: Handle): Automerge.Heads {
    if (!handle.isReady()) return [];
    const shared = this.#sharedHeads.get(handle);
    return shared && has(handle, shared) ? shared : Automerge.getHeads(handle.doc());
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

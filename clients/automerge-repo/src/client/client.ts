import * as A from '@automerge/automerge/slim';
import type { AnyDocumentId, DocHandle, Repo, RepoMessage } from '@automerge/automerge-repo/slim';
import { Connection, type ConnectionStatus } from './connection.js';
import { Ledger, type DocumentState } from './ledger.js';
import { LocalCopies } from './local-copies.js';
import { Refusal, refusalIn } from './refusal.js';
import { sendSilentEdits } from './silent-edits.js';
import { Watchers } from './watchers.js';

export interface SyncClientOptions {
  /** The server, such as `wss://sync.example/`. */
  url: string;
  /** Gives a current token. It is called for each connection, and before a token expires. */
  token?: () => string | undefined | Promise<string | undefined>;
  onStatus?: (status: ConnectionStatus) => void;
  onRefusal?: (refusal: Refusal) => void;
  /** Hears why the server closes a connection, and what `token` throws. The client goes on trying. */
  onError?: (error: Error) => void;
  /** The time between pings, and for the server to answer one. */
  heartbeatMs?: number;
}

interface Abortable {
  signal?: AbortSignal;
}

/** Connects a repo to pg_automerge_sync, and tells what has become of its edits. */
export class SyncClient {
  readonly #repo: Repo;
  readonly #options: SyncClientOptions;
  readonly #connection: Connection;
  readonly #localCopies: LocalCopies | undefined;
  readonly #ledger = new Ledger();
  readonly #watchers = new Watchers();

  constructor(repo: Repo, options: SyncClientOptions) {
    const { url, token = () => undefined, heartbeatMs = 10_000, onError = console.warn } = options;
    if (!/^wss?:$/.test(new URL(url).protocol)) throw new TypeError('url must start with ws:// or wss://');
    if (!(heartbeatMs > 0)) throw new RangeError('heartbeatMs must be positive');

    this.#repo = repo;
    this.#options = options;
    this.#localCopies = repo.storageSubsystem && new LocalCopies(repo.storageSubsystem);
    this.#connection = new Connection({
      url,
      token,
      heartbeatMs,
      onError,
      onStatus: (status) => this.#statusChanged(status),
      onServerMessage: (message) => this.#record(message),
    });
    repo.on('delete-document', ({ documentId }) => this.#ledger.forget(documentId));
    repo.networkSubsystem.addNetworkAdapter(this.#connection);
  }

  get status(): ConnectionStatus {
    return this.#connection.status;
  }

  /** Like `repo.find`, but outwaits a slow or lost connection: only the server can call a document unavailable. */
  async find<T>(id: AnyDocumentId, { signal }: Abortable = {}): Promise<DocHandle<T>> {
    const { handle } = this.#repo.findWithProgress<T>(id);
    await this.#until(handle, signal, () => {
      if (handle.isReady()) return true;
      if (this.#ledger.isUnavailable(handle.documentId)) throw new Error(`Document ${id} is unavailable`);
    });
    // The id may name heads, and so a view of that handle.
    return this.#repo.find<T>(id);
  }

  /** Resolves once the database has committed all that the handle has now. Rejects with a Refusal if it will not. */
  async committed<T>(handle: DocHandle<T>, { signal }: Abortable = {}): Promise<void> {
    const heads = A.getHeads(handle.doc());
    await this.#until(handle, signal, () => {
      if (!A.hasHeads(handle.doc(), heads)) throw new Error('the edit was dropped');
      const verdict = this.#ledger.verdict(handle.documentId, handle.doc(), heads);
      if (verdict instanceof Refusal) throw verdict;
      return verdict === 'committed' || undefined;
    });
  }

  /** Calls the listener with the document's state, soon and whenever that changes. Gives a function that stops it. */
  watch<T>(handle: DocHandle<T>, listener: (state: DocumentState, refusal?: Refusal) => void): () => void {
    let last: DocumentState | Refusal | undefined;
    return this.#watchers.add(handle, () => {
      const state = this.#stateOf(handle);
      if (state === last) return;
      last = state;
      if (state instanceof Refusal) listener('refused', state);
      else listener(state);
    });
  }

  /**
   * Takes the handle and its stored copy back to what has committed. If nothing has, the repo deletes the document.
   * It first waits until the server has said what that is.
   */
  async dropUncommitted<T>(handle: DocHandle<T>, { signal }: Abortable = {}): Promise<void> {
    const { stored } = await this.#until(handle, signal, () => {
      const heads = this.#ledger.committedHeads(handle.documentId, handle.doc());
      return heads && { stored: this.#rewind(handle, heads) };
    });
    await stored;
  }

  /** Connects anew and asks for a token, as after a change of rights. */
  reconnect(): void {
    this.#connection.reconnect();
  }

  /** Disconnects for good, and rejects whatever waits for the server. */
  close(): void {
    this.#connection.finish();
    this.#repo.networkSubsystem.removeNetworkAdapter(this.#connection);
  }

  #rewind<T>(handle: DocHandle<T>, heads: A.Heads): Promise<void> | undefined {
    const former = handle.doc();
    if (A.getHeads(former).every((head) => heads.includes(head))) return undefined;
    // A clone has a new actor, so no later edit repeats the sequence number of a dropped one.
    const kept = heads.length > 0 ? A.clone(A.view(former, heads)) : undefined;
    const stored = this.#localCopies?.replace(handle.documentId, former, kept);
    // Both ends remember the dropped changes for as long as the connection lasts.
    this.#connection.reconnect();
    if (kept) handle.update(() => kept);
    else this.#repo.delete(handle.documentId);
    return stored;
  }

  #stateOf<T>(handle: DocHandle<T>): Exclude<DocumentState, 'refused'> | Refusal {
    if (handle.isDeleted() || this.#ledger.isUnavailable(handle.documentId)) return 'unavailable';
    if (!handle.isReady()) return 'pending';
    return this.#ledger.verdict(handle.documentId, handle.doc(), A.getHeads(handle.doc()));
  }

  /** Repeats `check` at each piece of news about the document, until it gives a result or throws. */
  #until<T, Result>(
    handle: DocHandle<T>,
    signal: AbortSignal | undefined,
    check: () => Result | undefined,
  ): Promise<Result> {
    return new Promise((resolve, reject) => {
      const attempt = () => {
        try {
          signal?.throwIfAborted();
          if (handle.isDeleted()) throw new Error(`Document ${handle.documentId} was deleted`);
          const result = check();
          if (result !== undefined) resolve(result);
          else if (this.status === 'closed') throw new Error('the sync client is closed');
          else return;
        } catch (error) {
          reject(error);
        }
        unwatch();
        signal?.removeEventListener('abort', attempt);
      };
      const unwatch = this.#watchers.add(handle, attempt);
      signal?.addEventListener('abort', attempt);
      attempt();
    });
  }

  #statusChanged(status: ConnectionStatus): void {
    if (status === 'connecting' || status === 'connected') this.#ledger.forgetVerdicts();
    this.#watchers.notifyAll();
    this.#options.onStatus?.(status);
  }

  #record(message: RepoMessage): void {
    if (!('documentId' in message)) return;
    const id = message.documentId;
    const handle = this.#repo.handles[id];
    if (handle) sendSilentEdits(handle);
    this.#watchers.notify(id);
    if (message.type === 'sync' || message.type === 'request') {
      this.#ledger.recordHeads(id, A.decodeSyncMessage(message.data).heads);
    } else if (message.type === 'doc-unavailable') {
      this.#ledger.recordUnavailable(id);
    } else if (message.type === 'ephemeral') {
      const refusal = refusalIn(message);
      if (!refusal) return;
      this.#ledger.recordRefusal(refusal);
      // Watchers go first, so that `committed` rejects with this refusal even if the listener drops the edit.
      queueMicrotask(() => this.#options.onRefusal?.(refusal));
    }
  }
}

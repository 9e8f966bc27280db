import { getBackend, getHeads, type Doc } from '@automerge/automerge/slim';
import type { DocumentId, Repo } from '@automerge/automerge-repo/slim';

type Storage = NonNullable<Repo['storageSubsystem']>;

/**
 * Replaces documents in a repo's storage with copies that have less history. A repo only ever adds to its storage,
 * and does not say when a save has ended. So its saves pass through here, or one could land after the replacement.
 */
export class LocalCopies {
  readonly #storage: Storage;
  readonly #save: Storage['saveDoc'];
  readonly #saving = new Set<Promise<void>>();
  readonly #replaced = new WeakSet<object>();
  #replacing: Promise<unknown> = Promise.resolve();

  constructor(storage: Storage) {
    this.#storage = storage;
    this.#save = storage.saveDoc.bind(storage);
    storage.saveDoc = async (id, doc) => {
      // A repo's saves are delayed, and it saves the empty document of a handle that it deletes.
      if (this.#replaced.has(getBackend(doc)) || getHeads(doc).length === 0) return;
      const saved = this.#replacing.then(() => this.#save(id, doc));
      this.#saving.add(saved);
      return saved.finally(() => this.#saving.delete(saved));
    };
  }

  /** Stores `kept` in place of `former`, or else nothing. */
  replace(id: DocumentId, former: Doc<unknown>, kept?: Doc<unknown>): Promise<void> {
    this.#replaced.add(getBackend(former));
    const replaced = Promise.allSettled([this.#replacing, ...this.#saving]).then(async () => {
      // The repo skips a save whose heads are those of its last one, as the kept copy's may be.
      if (kept) await this.#save(id, former);
      await this.#storage.removeDoc(id);
      // This shows the repo that its chunks are gone, so that it next saves the whole document.
      await this.#storage.loadDocData(id);
      if (kept) await this.#save(id, kept);
    });
    this.#replacing = replaced.catch(() => {});
    return replaced;
  }
}

import type { DocHandle, DocumentId } from '@automerge/automerge-repo/slim';

/** Runs checks when their document changes, or there is news of it. */
export class Watchers {
  readonly #byDocument = new Map<DocumentId, Set<() => void>>();

  /** Runs `check` a first time too, and gives a function that stops it. */
  add<T>(handle: DocHandle<T>, check: () => void): () => void {
    const id = handle.documentId;
    const watchers = this.#byDocument.get(id) ?? new Set();
    // A handle emits its events in the middle of an update, so the check waits for the end of that.
    const schedule = () => queueMicrotask(() => watchers.has(schedule) && check());
    this.#byDocument.set(id, watchers.add(schedule));
    handle.on('heads-changed', schedule).on('delete', schedule);
    schedule();
    return () => {
      handle.off('heads-changed', schedule).off('delete', schedule);
      if (watchers.delete(schedule) && watchers.size === 0) this.#byDocument.delete(id);
    };
  }

  notify(id: DocumentId): void {
    this.#byDocument.get(id)?.forEach((schedule) => schedule());
  }

  notifyAll(): void {
    for (const id of this.#byDocument.keys()) this.notify(id);
  }
}

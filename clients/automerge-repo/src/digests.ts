import { createHash } from 'node:crypto';
import type { DocumentId, Repo } from '@automerge/automerge-repo/slim';

const SHORTEST_SURVEY_PAUSE_MS = 1000;
// A survey takes about a microsecond for each handle, so this holds it to a hundredth of the time.
const SURVEY_PAUSE_PER_HANDLE_MS = 0.1;

/** What automerge_store.digest() gives. */
const digestOf = (id: DocumentId): string => createHash('sha256').update(id).digest('hex');

/**
 * Tells which open document of a repo a notification's digest stands for.
 *
 * A repo announces neither the handles that it imports nor those that it evicts, so they are surveyed now and then.
 */
export class Digests {
  readonly #repo: Repo;
  readonly #recognized: (id: DocumentId) => void;
  readonly #ids = new Map<string, DocumentId>();
  readonly #digests = new Map<DocumentId, string>();
  readonly #unknown = new Set<string>();
  readonly #deleted = ({ documentId }: { documentId: DocumentId }): void => this.forget(documentId);
  #nextSurvey: NodeJS.Timeout | undefined;

  /** `recognized` hears of each document that turns out to be open after idOf() has failed to name it. */
  constructor(repo: Repo, recognized: (id: DocumentId) => void) {
    this.#repo = repo;
    this.#recognized = recognized;
  }

  get size(): number {
    return this.#ids.size;
  }

  start(): void {
    this.#repo.on('delete-document', this.#deleted);
    this.#survey();
  }

  stop(): void {
    this.#repo.off('delete-document', this.#deleted);
    clearTimeout(this.#nextSurvey);
  }

  idOf(digest: string): DocumentId | undefined {
    const id = this.#ids.get(digest);
    if (!id) this.#unknown.add(digest);
    return id;
  }

  /** Spares an open document the wait for the next survey. */
  learn(id: DocumentId): void {
    if (this.#digests.has(id)) return;
    const digest = digestOf(id);
    this.#digests.set(id, digest);
    this.#ids.set(digest, id);
  }

  forget(id: DocumentId): void {
    this.#ids.delete(this.#digests.get(id) ?? '');
    this.#digests.delete(id);
  }

  #survey(): void {
    const { handles } = this.#repo;
    for (const id of this.#digests.keys()) if (!handles[id]) this.forget(id);
    for (const id in handles) this.learn(id as DocumentId);
    const pause = Math.max(SHORTEST_SURVEY_PAUSE_MS, this.size * SURVEY_PAUSE_PER_HANDLE_MS);
    this.#nextSurvey = setTimeout(() => this.#survey(), pause).unref();

    for (const digest of this.#unknown) {
      const id = this.#ids.get(digest);
      if (id) this.#recognized(id);
    }
    this.#unknown.clear();
  }
}

import * as A from '@automerge/automerge/slim';
import type { DocumentId } from '@automerge/automerge-repo/slim';
import type { Refusal } from './refusal.js';

/** `unavailable` means that the server has no such document for this user: it is absent, removed or hidden. */
export type DocumentState = 'committed' | 'pending' | 'refused' | 'unavailable';

const REMOVED_OR_DENIED = ['55000', '42501'];

interface Entry {
  /** The server's heads, which are empty if it has no copy. */
  heads?: A.Heads;
  isUnavailable?: boolean;
  refusal?: Refusal;
}

/** Those of `heads` that are neither among `others` nor their ancestors, as far as `doc` can tell. */
function headsBeyond(doc: A.Doc<unknown>, heads: A.Heads, others: A.Heads): A.Heads {
  if (heads.every((head) => others.includes(head))) return [];
  const known = others.filter((other) => A.hasHeads(doc, [other]));
  const later = new Set(A.getChangesMetaSince(doc, known).map(({ hash }) => hash));
  return heads.filter((head) => later.has(head));
}

/** What the server last said about each document, and what follows from it for a client's copy. */
export class Ledger {
  readonly #entries = new Map<DocumentId, Entry>();

  recordHeads(id: DocumentId, heads: A.Heads): void {
    this.#update(id, heads.length > 0 ? { heads, isUnavailable: false } : { heads });
  }

  recordUnavailable(id: DocumentId): void {
    this.#update(id, { heads: [], isUnavailable: true });
  }

  recordRefusal(refusal: Refusal): void {
    this.#update(refusal.documentId, { refusal });
    // The server cannot tell a copy of a document that is gone from a new one, until it has tried to store it.
    const hasNoCopy = this.#entries.get(refusal.documentId)?.heads?.length === 0;
    if (hasNoCopy && REMOVED_OR_DENIED.includes(refusal.code)) this.recordUnavailable(refusal.documentId);
  }

  /** A new connection is judged afresh, perhaps with other rights. */
  forgetVerdicts(): void {
    for (const entry of this.#entries.values()) {
      delete entry.refusal;
      delete entry.isUnavailable;
    }
  }

  forget(id: DocumentId): void {
    this.#entries.delete(id);
  }

  isUnavailable(id: DocumentId): boolean {
    return this.#entries.get(id)?.isUnavailable ?? false;
  }

  /** The server's heads, once it has named them and `doc` has caught up with them. */
  committedHeads(id: DocumentId, doc: A.Doc<unknown>): A.Heads | undefined {
    const heads = this.#entries.get(id)?.heads;
    return heads && A.hasHeads(doc, heads) ? heads : undefined;
  }

  /** The fate of the edits up to `heads`, all of which `doc` must have. */
  verdict(id: DocumentId, doc: A.Doc<unknown>, heads: A.Heads): 'committed' | 'pending' | Refusal {
    const { heads: committed = [], refusal } = this.#entries.get(id) ?? {};
    const uncommitted = headsBeyond(doc, heads, committed);
    if (uncommitted.length === 0) return 'committed';
    // A change that is still on its way here may show that they have committed after all.
    if (!refusal || !A.hasHeads(doc, committed)) return 'pending';
    // An edit made after the refusal may repair the content.
    return headsBeyond(doc, uncommitted, refusal.heads).length === 0 ? refusal : 'pending';
  }

  #update(id: DocumentId, news: Entry): void {
    this.#entries.set(id, { ...this.#entries.get(id), ...news });
  }
}

// Where automerge-repo 2.6 differs from 2.5.
import type { Doc } from '@automerge/automerge/slim';
import { DocHandle, type DocumentId, type Repo } from '@automerge/automerge-repo/slim';

export type Handle = DocHandle<unknown>;

/** Since 2.6 a repo only logs the rejection of a save. */
export const REPO_CATCHES_SAVES = 'fullDoc' in DocHandle.prototype;

/** Since 2.6 a handle may stand for a part of its document, and doc() gives just that part. */
export const wholeDoc = <T>(handle: DocHandle<T> & { fullDoc?(): Doc<T> }): Doc<T> =>
  handle.fullDoc?.() ?? handle.doc();

/** Since 2.6 `repo.handles` copies every handle, and only the synchronizer can look up one without opening it. */
export function handleIn(repo: Repo, id: DocumentId): Handle | undefined {
  const synchronizer = repo.synchronizer.docSynchronizers?.[id] as
    { query?: { handle?: Handle } } | undefined;
  return synchronizer?.query?.handle ?? repo.handles[id];
}

import type { DocHandle } from '@automerge/automerge-repo/slim';

const attended = new WeakSet<DocHandle<unknown>>();

/**
 * A repo syncs on `change`, which it does not emit for an edit without a visible effect, such as typing into a text
 * that someone has replaced. Such an edit would stay uncommitted until the next one.
 */
export function sendSilentEdits(handle: DocHandle<unknown>): void {
  if (attended.has(handle)) return;
  attended.add(handle);
  let isAnnounced = true;
  handle.on('change', () => (isAnnounced = true));
  handle.on('heads-changed', () => {
    isAnnounced = false;
    queueMicrotask(() => {
      if (isAnnounced || !handle.isReady()) return;
      const doc = handle.doc();
      const patchInfo = { before: doc, after: doc, source: 'emptyChange' as const };
      handle.emit('change', { handle, doc, patches: [], patchInfo });
    });
  });
}

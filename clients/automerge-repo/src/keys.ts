import { isValidDocumentId, type DocumentId, type StorageKey } from '@automerge/automerge-repo/slim';

const STORAGE_ID = 'storage-adapter-id';

/** The document that a key or prefix starts with. */
const documentOf = ([id]: StorageKey): DocumentId | undefined => (isValidDocumentId(id) ? id : undefined);

/** The document of which this key names a chunk. Any other key belongs in the key/value table. */
export const chunkOwner = (key: StorageKey): DocumentId | undefined =>
  key.length === 3 && (key[1] === 'snapshot' || key[1] === 'incremental') ? documentOf(key) : undefined;

/** The key of the one chunk that the adapter shows for a document. */
export const currentKey = (id: DocumentId): StorageKey => [id, 'snapshot', 'current'];

/** The document whose one chunk lies under this prefix. */
export const documentUnder = (prefix: StorageKey): DocumentId | undefined =>
  prefix.length === 1 || (prefix.length === 2 && prefix[1] === 'snapshot') ? documentOf(prefix) : undefined;

export const isStorageId = (key: StorageKey): boolean => key.length === 1 && key[0] === STORAGE_ID;

export const isSyncState = (key: StorageKey): boolean => key.length === 3 && key[1] === 'sync-state';

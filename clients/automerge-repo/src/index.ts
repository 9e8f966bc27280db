export { PostgresStorageAdapter, type PostgresStorageOptions } from './adapter.js';
export { StorageError } from './errors.js';
export type { ImportReport } from './import.js';

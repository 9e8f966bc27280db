import type { StorageKey } from '@automerge/automerge-repo/slim';

export const REMOVED = '55000';

/** The SQLSTATE of an error that the server sent. */
export function sqlState(error: unknown): string | undefined {
  // The pool may come from another copy of pg, so instanceof would not do.
  return error instanceof Error && 'severity' in error && 'code' in error ? String(error.code) : undefined;
}

// Connection failures, conflicts between transactions, cancellation and shutdown, a full disk, full memory or
// too many connections, a lock timeout, and a standby that has yet to be promoted.
const TRANSIENT = /^(08(?!P01)|40|57|53[123]00|55P03|25006)/;

/** Whether the same statement may succeed later. */
export function isTransient(error: unknown): boolean {
  const state = sqlState(error);
  return state === undefined ? !(error instanceof TypeError) : TRANSIENT.test(state);
}

// Bad bytes, a constraint, a limit, a tombstone or a trigger.
const REFUSAL = /^(22|23|54|53400|55000|P0001)/;

/** Whether the fault lies with what was sent. Any other error would fail every save alike. */
export const isRefusal = (error: unknown): boolean => REFUSAL.test(sqlState(error) ?? '');

/** A missing privilege or a wrong password, say: the same statement will succeed once someone has seen to it. */
export const awaitsOperator = (error: unknown): boolean => sqlState(error) !== undefined && !isRefusal(error);

/** Whether the orphans that a save carries may be at fault: they are invalid, conflict, or are too many. */
export const mayBeOrphans = (error: unknown): boolean => /^(22P02|22000|54000)$/.test(sqlState(error) ?? '');

/** Something that the adapter gave up on. */
export class StorageError extends Error {
  override readonly name = 'StorageError';
  /** The SQLSTATE, if the database refused. */
  readonly code: string | undefined;
  /** What was being stored or read. A document's key starts with its id. */
  readonly key: StorageKey;
  /** The bytes that were not stored. */
  readonly data: Uint8Array | undefined;

  constructor(action: string, key: StorageKey, cause: unknown, data?: Uint8Array) {
    const reason = cause instanceof Error ? cause.message : String(cause);
    super(`could not ${[action, key.join('/')].join(' ').trim()}: ${reason}`, { cause });
    this.code = sqlState(cause);
    this.key = key;
    // Logging the error must not print the document.
    this.data = data;
    Object.defineProperty(this, 'data', { enumerable: false });
  }
}

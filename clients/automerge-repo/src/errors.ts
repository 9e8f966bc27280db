import type { StorageKey } from '@automerge/automerge-repo/slim';

/** The database or a pool cannot work as it is set up, so trying again is of no use. */
export class SetupError extends Error {}

/** The SQLSTATE of an error that the server sent. */
export function sqlState(error: unknown): string | undefined {
  // The pool may come from another copy of pg, so instanceof would not do.
  return error instanceof Error && 'severity' in error && 'code' in error ? String(error.code) : undefined;
}

/** The server's function that raised an error. Unlike the message, it is the same in every language. */
const routineOf = (error: unknown): string =>
  error instanceof Error && 'routine' in error ? String(error.routine) : '';

// Connection failures, conflicts between transactions, cancellation and shutdown, a full disk, full memory or
// too many connections, a lock timeout, and a standby that has yet to be promoted.
const TRANSIENT = /^(08(?!P01)|40|57|53[123]00|55P03|25006)/;

/** Whether the same statement may succeed later. */
export function isTransient(error: unknown): boolean {
  const state = sqlState(error);
  if (state !== undefined) return TRANSIENT.test(state);
  return !(error instanceof TypeError || error instanceof SetupError);
}

// Bad bytes, a constraint, a limit, a tombstone, or a trigger's query that finds too few rows or too many.
const REFUSAL = /^(21|22|23|54|53400|55000|P0)/;
// A row security policy, or the verdict of a trigger or a live table. Their SQLSTATE may be that of a missing privilege.
const DENYING_ROUTINE = /^(ExecWithCheckOptions|exec_stmt_raise|refuse_edit)$/;
// A database that is closed to logins, out of transaction ids or full of notifications. These share their
// SQLSTATEs with refusals.
const HALTING_ROUTINE = /^(CheckMyDatabase|GetNewTransactionId|GetNewMultiXactId|PreCommit_Notify)$/;
// A connection or login, a standby, a conflict or lock, a privilege, a full disk, a shutdown, a system error.
const REGARDLESS_OF_DOCUMENT = /^(08|28|3D|25006|40|55P03|42501|53[13]00|57P|58)/;

/** Whether the fault lies with what was sent. */
export function isRefusal(error: unknown): boolean {
  const routine = routineOf(error);
  if (isTransient(error) || HALTING_ROUTINE.test(routine)) return false;
  return DENYING_ROUTINE.test(routine) || REFUSAL.test(sqlState(error) ?? '');
}

/** A timeout or an internal error, say: it may strike one document, or all of them. */
export function isDoubtful(error: unknown): boolean {
  const [state, routine] = [sqlState(error), routineOf(error)];
  if (state === undefined || isRefusal(error) || HALTING_ROUTINE.test(routine)) return false;
  return DENYING_ROUTINE.test(routine) || !REGARDLESS_OF_DOCUMENT.test(state);
}

/** A missing privilege or a wrong password, say: the same statement may succeed once someone has seen to it. */
export const awaitsOperator = (error: unknown): boolean =>
  sqlState(error) !== undefined && !isTransient(error) && !isRefusal(error);

export const isRemoved = (error: unknown): boolean => isRefusal(error) && sqlState(error) === '55000';

/** Whether the orphans that a save carries may be at fault: they are invalid, conflict, or are too many. */
export const mayBeOrphans = (error: unknown): boolean =>
  isRefusal(error) && /^(22P02|22000|54000)$/.test(sqlState(error) ?? '');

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

import type { Heads } from '@automerge/automerge/slim';
import { cbor, type DocumentId, type EphemeralMessage } from '@automerge/automerge-repo/slim';

/** The database's reason for not storing an edit. */
export class Refusal extends Error {
  override readonly name = 'Refusal';

  constructor(
    readonly documentId: DocumentId,
    /** The SQLSTATE. */
    readonly code: string,
    message: string,
    /** This client's heads as of the edit, in hex. */
    readonly heads: Heads,
  ) {
    super(message);
  }
}

/** The refusal in a message that the server itself sent. */
export function refusalIn({ documentId, data }: EphemeralMessage): Refusal | undefined {
  const notice = cbor.decode<{ type: string; code: string; message: string; heads: Heads }>(data);
  if (notice.type !== 'refused') return undefined;
  return new Refusal(documentId, notice.code, notice.message, notice.heads);
}

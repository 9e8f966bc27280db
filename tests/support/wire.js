// A client that speaks automerge-repo's wire protocol and holds no document, so it sends only what it is told to.
// The benchmark uses this too, so it does not depend on the test runner.
import { randomBytes } from 'node:crypto';
import { EventEmitter, once } from 'node:events';
import { inspect } from 'node:util';
import { decodeSyncMessage, encodeSyncMessage } from '@automerge/automerge';
import { cbor, generateAutomergeUrl, parseAutomergeUrl } from '@automerge/automerge-repo';
import WebSocket from 'ws';

/** @typedef {import('@automerge/automerge').DecodedSyncMessage} SyncMessage */
/**
 * A message as received. `sync` and `payload` are the decoded `data` of a sync and an ephemeral message.
 * @typedef {{ type: string, sync?: SyncMessage, payload?: any, [member: string]: any }} Message
 */
/**
 * Without `keep`, messages are only emitted. Any other option is the WebSocket's.
 * @typedef {{ token?: string, senderId?: string, keep?: boolean } & WebSocket.ClientOptions} WireOptions
 */

const PATIENCE_MS = 60_000;
/** The first sync message of an Automerge 3 that has nothing. */
export const EMPTY_HANDED = Buffer.from('42000001000000020284', 'hex');

/** @returns {string} */
export const newDocumentId = () => parseAutomergeUrl(generateAutomergeUrl()).documentId;

/** @type {(some: string[] | undefined, others: string[]) => boolean} */
export const sameHeads = (some, others) => some?.toSorted().join() === others.toSorted().join();

/** @param {Partial<SyncMessage>} fields */
export const syncData = ({ heads = [], need = [], have = [], changes = [] }) =>
  encodeSyncMessage({ heads: heads.toSorted(), need: need.toSorted(), have, changes });

/**
 * The `have` of a peer that has these heads and nothing beyond.
 * @param {string[]} heads
 */
export const having = (heads) => [{ lastSync: heads.toSorted(), bloom: new Uint8Array() }];

/** @param {Uint8Array} frame */
function decode(frame) {
  const message = /** @type {Message} */ (cbor.decode(frame));
  if (message.type === 'sync' || message.type === 'request') message.sync = decodeSyncMessage(message.data);
  try {
    if (message.type === 'ephemeral') message.payload = cbor.decode(message.data);
  } catch {
    // Presence is another client's bytes, which the server relays unread.
  }
  return message;
}

/** Emits each `message`, and `close`. */
export class WireClient extends EventEmitter {
  /** @type {Message[]} */
  messages = [];
  /** @type {Map<string, string[]>} the heads that the server last named for each document */
  heads = new Map();
  /** @type {Message | undefined} the server's answer to `join` */
  peer;
  /** @type {number | undefined} */
  closeCode;
  sessionId = randomBytes(6).toString('hex');
  presenceCount = 0;

  /**
   * A client that has not joined. It fails if the upgrade is refused.
   * @param {string} url
   * @param {WireOptions} [options]
   */
  static async connect(url, options) {
    const client = new WireClient(url, options);
    await once(client.socket, 'open');
    return client;
  }

  /**
   * @param {string} url
   * @param {WireOptions} [options]
   */
  static async open(url, options) {
    const client = await WireClient.connect(url, options);
    await client.join();
    return client;
  }

  /**
   * @param {string} url
   * @param {WireOptions} [options]
   */
  constructor(
    url,
    { token, senderId = `peer-${randomBytes(6).toString('hex')}`, keep = true, ...options } = {},
  ) {
    super();
    this.setMaxListeners(0);
    this.senderId = senderId;
    this.socket = new WebSocket(token === undefined ? url : `${url}/?token=${token}`, options);
    // A close follows each error.
    this.socket.on('error', () => {});
    this.socket.on('close', (code) => this.emit('close', (this.closeCode = code)));
    this.socket.on('message', (frame) => {
      const message = decode(/** @type {Buffer} */ (frame));
      if (message.sync) this.heads.set(message.documentId, message.sync.heads);
      if (keep) this.messages.push(message);
      this.emit('message', message);
    });
  }

  async join() {
    const peerMetadata = { isEphemeral: true };
    this.sendRaw({ type: 'join', senderId: this.senderId, peerMetadata, supportedProtocolVersions: ['1'] });
    this.peer = await this.next(({ type }) => type === 'peer');
  }

  /** @param {unknown} value */
  sendRaw(value) {
    this.socket.send(cbor.encode(value));
  }

  /** @param {Message} message */
  send(message) {
    this.sendRaw({ senderId: this.senderId, targetId: this.peer?.senderId, ...message });
  }

  /** @type {(documentId: string, fields: Partial<SyncMessage>) => void} */
  sendSync(documentId, fields) {
    this.send({ type: 'sync', documentId, data: syncData(fields) });
  }

  /**
   * Asks for a document, and gives the answer: a sync message or `doc-unavailable`.
   * @param {string} documentId
   */
  request(documentId) {
    this.send({ type: 'request', documentId, data: EMPTY_HANDED });
    return this.next((message) => message.documentId === documentId && message.type !== 'ephemeral');
  }

  /**
   * Sends changes, as a peer that has what the server last named, and now these heads.
   * @type {(documentId: string, changes: Uint8Array[], heads: string[]) => void}
   */
  push(documentId, changes, heads) {
    this.sendSync(documentId, { heads, have: having(this.heads.get(documentId) ?? []), changes });
  }

  /** @type {(documentId: string, payload: unknown, members?: object) => void} */
  sendPresence(documentId, payload, members) {
    const { sessionId } = this;
    const data = cbor.encode(payload);
    this.send({ type: 'ephemeral', documentId, sessionId, count: ++this.presenceCount, data, ...members });
  }

  /** Waits until the server has read all that was sent. Its database may not have seen it yet. */
  async ping() {
    this.sendRaw({ type: 'ping' });
    await this.next(({ type }) => type === 'pong');
  }

  /**
   * The first message from now on that matches. It fails if the connection closes first.
   * @param {(message: Message) => unknown} matches
   * @returns {Promise<Message>}
   */
  next(matches) {
    // Made here, so that its stack names the caller.
    const failure = new Error();
    return new Promise((resolve, reject) => {
      const stopWaiting = () => {
        clearTimeout(timer);
        this.off('message', onMessage).off('close', fail);
      };
      /** @param {Message} message */
      const onMessage = (message) => {
        if (!matches(message)) return;
        stopWaiting();
        resolve(message);
      };
      const fail = () => {
        stopWaiting();
        const cause = this.closeCode ? `Closed with ${this.closeCode}` : 'Timed out';
        const last = inspect(this.messages.slice(-3), { depth: 3, maxArrayLength: 4, maxStringLength: 200 });
        reject(new Error(`${cause} before ${matches}. The last messages: ${last}`, { cause: failure }));
      };
      const timer = setTimeout(fail, PATIENCE_MS);
      this.on('message', onMessage).on('close', fail);
      if (this.closeCode) fail();
    });
  }

  /**
   * Like next(), but a message that has come already counts too.
   * @param {(message: Message) => unknown} matches
   */
  async receives(matches) {
    return this.messages.find(matches) ?? this.next(matches);
  }

  /**
   * Waits until the server names these heads.
   * @type {(documentId: string, heads: string[]) => Promise<void>}
   */
  async reaches(documentId, heads) {
    const isThere = () => sameHeads(this.heads.get(documentId), heads);
    if (!isThere()) await this.next(isThere);
  }

  /** Waits until the connection has closed, and gives the code. */
  async closed() {
    if (!this.closeCode) await once(this, 'close', { signal: AbortSignal.timeout(PATIENCE_MS) });
    return this.closeCode;
  }

  /** Ends the connection without a closing handshake. */
  end() {
    this.socket.terminate();
  }
}

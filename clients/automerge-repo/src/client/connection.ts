import {
  NetworkAdapter,
  type Message,
  type PeerId,
  type PeerMetadata,
  type RepoMessage,
} from '@automerge/automerge-repo/slim';
import { Socket } from './socket.js';
import { renewalDelay } from './token.js';

/** `denied` means that the server rejected the last token. Like `offline`, it leads to another attempt. */
export type ConnectionStatus = 'connecting' | 'connected' | 'offline' | 'denied' | 'closed';

export interface ConnectionSettings {
  url: string;
  token: () => string | undefined | Promise<string | undefined>;
  heartbeatMs: number;
  onStatus: (status: ConnectionStatus) => void;
  onError: (error: Error) => void;
  /** Hears what the server says in its own name, and so no other client's presence. */
  onServerMessage: (message: RepoMessage) => void;
}

type Incoming =
  | RepoMessage
  | { type: 'peer'; senderId: PeerId; peerMetadata: PeerMetadata }
  | { type: 'error'; message: string }
  | { type: 'pong' };

const DENYING_CLOSE_CODES = [4401, 4403];
const FIRST_RETRY_MS = 250;
const LONGEST_RETRY_MS = 10_000;
const MOST_PATIENCE = 16;

type Timer = ReturnType<typeof setTimeout>;

/** A network adapter that stays connected to a sync server, with a current token. */
export class Connection extends NetworkAdapter {
  readonly #settings: ConnectionSettings;
  #status: ConnectionStatus = 'connecting';
  #isFinished = false;
  #isReady = false;
  readonly #ready = Promise.withResolvers<undefined>();

  /** Grows when an attempt ends, so that a token which comes too late for it starts nothing. */
  #attempt = 0;
  #socket: Socket<Incoming> | undefined;
  #serverId: PeerId | undefined;
  #heartbeat: Timer | undefined;
  #retry: Timer | undefined;
  #renewal: Timer | undefined;
  #awaitsAnswer = false;
  #failures = 0;
  /** Stretches the heartbeat after a silence, which may have been one large message on a slow line. */
  #patience = 1;

  constructor(settings: ConnectionSettings) {
    super();
    this.#settings = settings;
  }

  get status(): ConnectionStatus {
    return this.#status;
  }

  /** Whether the first attempt has succeeded or failed. Until then a repo calls no document unavailable. */
  isReady(): boolean {
    return this.#isReady;
  }

  whenReady(): Promise<void> {
    return this.#ready.promise;
  }

  connect(peerId: PeerId, peerMetadata?: PeerMetadata): void {
    if (this.#isFinished) return;
    this.peerId = peerId;
    this.peerMetadata = peerMetadata ?? this.peerMetadata ?? {};
    this.#start(this.#settings.token);
    this.#setStatus('connecting');
  }

  reconnect(): void {
    if (this.peerId && this.#status !== 'closed') this.connect(this.peerId);
  }

  send(message: Message): void {
    this.#socket?.send(message);
  }

  disconnect(): void {
    this.#stop();
    this.#setStatus('closed');
  }

  /** Disconnects for good, even if the repo has yet to call `connect`. */
  finish(): void {
    this.#isFinished = true;
    this.disconnect();
  }

  #start(token: ConnectionSettings['token']): void {
    this.#stop();
    const attempt = this.#attempt;
    this.#awaitsAnswer = true;
    this.#heartbeat = setInterval(() => this.#beat(), this.#settings.heartbeatMs * this.#patience);
    Promise.resolve()
      .then(token)
      .then((current) => attempt === this.#attempt && this.#open(current))
      .catch((cause) => {
        if (attempt !== this.#attempt) return;
        this.#fail('offline');
        this.#settings.onError(new Error('could not start connecting to the sync server', { cause }));
      });
  }

  #open(token: string | undefined): void {
    const url = new URL(this.#settings.url);
    if (token) url.searchParams.set('token', token);
    const { peerId: senderId, peerMetadata } = this;
    const join = { type: 'join', senderId, peerMetadata, supportedProtocolVersions: ['1'] };
    this.#socket = new Socket<Incoming>(url, {
      onOpen: () => this.#socket?.send(join),
      onMessage: (message) => this.#receive(message),
      onClose: (code) => this.#fail(DENYING_CLOSE_CODES.includes(code) ? 'denied' : 'offline'),
    });
    if (token) this.#planRenewal(token);
  }

  #receive(message: Incoming): void {
    this.#awaitsAnswer = false;
    switch (message.type) {
      case 'peer':
        this.#serverId = message.senderId;
        this.emit('peer-candidate', { peerId: message.senderId, peerMetadata: message.peerMetadata });
        return this.#setStatus('connected');
      case 'pong':
        // Joining proves less: the server may close each connection at its first message.
        this.#failures = 0;
        this.#patience = 1;
        return;
      case 'error':
        return this.#settings.onError(new Error(`the sync server says: ${message.message}`));
      default:
        this.emit('message', message);
        if (message.senderId === this.#serverId) this.#settings.onServerMessage(message);
    }
  }

  #beat(): void {
    if (this.#awaitsAnswer) {
      this.#patience = Math.min(this.#patience * 2, MOST_PATIENCE);
      this.#socket?.abandon();
      return this.#fail('offline');
    }
    this.#awaitsAnswer = true;
    this.#socket?.send({ type: 'ping' });
  }

  #planRenewal(token: string): void {
    const delay = renewalDelay(token);
    if (delay !== undefined) this.#renewal = setTimeout(() => this.#renew(token), delay);
  }

  /** The connection stays until there is a different token to replace it with. */
  async #renew(token: string): Promise<void> {
    const attempt = this.#attempt;
    let fresh: string | undefined = token;
    try {
      fresh = await this.#settings.token();
    } catch (cause) {
      this.#settings.onError(new Error('could not renew the token', { cause }));
    }
    if (attempt !== this.#attempt) return;
    if (fresh === token) return this.#planRenewal(token);
    this.#start(() => fresh);
    this.#setStatus('connecting');
  }

  #fail(status: 'offline' | 'denied'): void {
    this.#stop();
    const longest = Math.min(FIRST_RETRY_MS * 2 ** this.#failures++, LONGEST_RETRY_MS);
    // Clients that lost a server together should not all return together.
    const delay = (longest * (1 + Math.random())) / 2;
    this.#retry = setTimeout(() => this.#start(this.#settings.token), delay);
    this.#setStatus(status);
  }

  #stop(): void {
    this.#attempt++;
    clearInterval(this.#heartbeat);
    clearTimeout(this.#retry);
    clearTimeout(this.#renewal);
    this.#socket?.close();
    const peerId = this.#serverId;
    this.#socket = this.#serverId = undefined;
    if (peerId) this.emit('peer-disconnected', { peerId });
  }

  /** Callers do this last, since the listener may reconnect or close. */
  #setStatus(status: ConnectionStatus): void {
    if (status === this.#status) return;
    this.#status = status;
    if (status !== 'connecting') {
      this.#isReady = true;
      this.#ready.resolve(undefined);
    }
    this.#settings.onStatus(status);
  }
}

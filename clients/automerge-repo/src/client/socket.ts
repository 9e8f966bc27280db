import { cbor } from '@automerge/automerge-repo/slim';

/** What browsers' WebSocket and that of the `ws` package have in common. */
interface WebSocketLike {
  binaryType: string;
  readonly readyState: number;
  addEventListener(type: 'open' | 'error', listener: () => void): void;
  addEventListener(type: 'message', listener: (event: { data: unknown }) => void): void;
  addEventListener(type: 'close', listener: (event: { code: number }) => void): void;
  send(data: Uint8Array<ArrayBuffer>): void;
  close(): void;
  terminate?(): void;
}

export type SocketConstructor = new (url: string) => WebSocketLike;

interface SocketListener<Incoming> {
  onOpen(): void;
  onMessage(message: Incoming): void;
  onClose(code: number): void;
}

const OPEN = 1;
const PROTOCOL_ERROR = 1002;

/** A WebSocket of CBOR messages. It reports every failure as a close, and nothing once we have ended it. */
export class Socket<Incoming> {
  readonly #socket: WebSocketLike;
  #listener: SocketListener<Incoming> | undefined;

  constructor(socket: WebSocketLike, listener: SocketListener<Incoming>) {
    this.#socket = socket;
    this.#listener = listener;
    socket.binaryType = 'arraybuffer';
    socket.addEventListener('open', () => this.#listener?.onOpen());
    socket.addEventListener('message', ({ data }) => this.#receive(data as ArrayBuffer));
    socket.addEventListener('close', ({ code }) => this.#listener?.onClose(code));
    // A close follows each error, but Node ends the process if an error has no listener.
    socket.addEventListener('error', () => {});
  }

  /** A message for a closing socket is lost, which the next connection's sync makes good. */
  send(message: object): void {
    if (this.#socket.readyState === OPEN) this.#socket.send(new Uint8Array(cbor.encode(message)));
  }

  close(): void {
    this.#listener = undefined;
    this.#socket.close();
  }

  /** Closes without waiting for the other end to agree. */
  abandon(): void {
    this.close();
    this.#socket.terminate?.();
  }

  #receive(data: ArrayBuffer): void {
    let message: Incoming;
    try {
      message = cbor.decode<Incoming>(new Uint8Array(data));
    } catch {
      // Skipping it would lose changes, which a server sends only once on a connection.
      return this.#listener?.onClose(PROTOCOL_ERROR);
    }
    this.#listener?.onMessage(message);
  }
}

// An automerge-repo as an application has it, with a record of what it receives.
import assert from 'node:assert/strict';
import { getHeads } from '@automerge/automerge';
import { decodeHeads, Repo } from '@automerge/automerge-repo';
import { WebSocketClientAdapter } from '@automerge/automerge-repo-network-websocket';
import WebSocket from 'ws';
import { eventually } from './eventually.js';

const RETRY_MS = 300;

/** In Node the stock adapter throws on most socket errors, and on sending while the socket closes. */
export class TolerantAdapter extends WebSocketClientAdapter {
  #hasEnded = false;
  onError = () => {};

  connect(...args) {
    // The stock adapter's timer outlives disconnect(), and by then the port could be anyone's.
    if (this.#hasEnded) return;
    super.connect(...args);
    // It also takes its listeners off a socket that may still fail.
    this.socket.on('error', () => {});
  }

  send(message) {
    if (this.socket?.readyState === WebSocket.OPEN) super.send(message);
  }

  disconnect() {
    this.#hasEnded = true;
    if (this.socket) super.disconnect();
  }
}

export class StockClient {
  /** Each message that reached the repo. */
  received = [];

  /** `config` is the Repo's. */
  constructor(url, config) {
    this.network = new TolerantAdapter(url, RETRY_MS);
    this.network.on('message', (message) => this.received.push(message));
    this.network.on('peer-candidate', ({ peerMetadata }) => (this.storageId = peerMetadata.storageId));
    this.repo = new Repo({ network: [this.network], ...config });
  }

  connected() {
    return eventually(() => assert.equal(this.repo.peers.length, 1));
  }

  /** The server's heads as the application sees them, in hex. */
  committedHeads(handle) {
    return decodeHeads(handle.getSyncInfo(this.storageId)?.lastHeads ?? []).toSorted();
  }

  /** Waits until the server has the same heads as the handle. */
  committed(handle) {
    return eventually(() => assert.deepEqual(this.committedHeads(handle), getHeads(handle.doc()).toSorted()));
  }

  end() {
    this.network.disconnect();
    // The repo waits a minute for a document that a peer was about to send, and then rejects unhandled.
    for (const handle of Object.values(this.repo.handles)) handle.doneLoading();
  }
}

/** The list that collects a handle's ephemeral messages from now on. */
export function ephemeralsOf(handle) {
  const messages = [];
  handle.on('ephemeral-message', ({ message }) => messages.push(message));
  return messages;
}

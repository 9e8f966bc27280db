// Nothing under this folder may import pg or a module of Node's, since browsers load it.
export { SyncClient, type SyncClientOptions } from './client.js';
export type { ConnectionStatus } from './connection.js';
export type { DocumentState } from './ledger.js';
export { Refusal } from './refusal.js';

// automerge-repo's own sync server, on files in the folder that its argument names. It tells its parent its URL,
// and stops when the parent disconnects.
import { once } from 'node:events';
import { setTimeout } from 'node:timers/promises';
import { Repo } from '@automerge/automerge-repo';
import { WebSocketServerAdapter } from '@automerge/automerge-repo-network-websocket';
import { NodeFSStorageAdapter } from '@automerge/automerge-repo-storage-nodefs';
import { WebSocketServer } from 'ws';

// With the default of five seconds, it drops clients whose pongs it is too busy to read.
const KEEP_ALIVE_MS = 600_000;

const sockets = new WebSocketServer({ host: '127.0.0.1', port: 0 });
await once(sockets, 'listening');
// The adapter's types name the CommonJS edition of the same class.
const network = new WebSocketServerAdapter(/** @type {never} */ (sockets), KEEP_ALIVE_MS);
const storage = new NodeFSStorageAdapter(process.argv[2]);
const repo = new Repo({ storage, network: [network], sharePolicy: async () => false });

// The repo ignores connections until it has its storage id.
while (!network.peerId) await setTimeout(10);
const { port } = /** @type {import('node:net').AddressInfo} */ (sockets.address());
process.send?.(`ws://127.0.0.1:${port}`);

await once(process, 'disconnect');
await repo.flush();
// flush() does not wait for a save that had begun already.
while (process.getActiveResourcesInfo().some((kind) => /FSReq|CloseReq/.test(kind))) await setTimeout(10);
process.exit();

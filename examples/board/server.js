// make board [PORT=3030]
// A sync server that keeps a board in PostgreSQL, and serves the page that edits it.
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { setTimeout } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { Repo } from '@automerge/automerge-repo';
import { WebSocketServerAdapter } from '@automerge/automerge-repo-network-websocket';
import { build } from 'esbuild';
import pg from 'pg';
import { PostgresStorageAdapter } from 'pg-automerge-repo';
import { WebSocketServer } from 'ws';

/** @typedef {import('node:http').IncomingMessage} Request */
/** @typedef {{ type: string, body: string | Buffer }} Resource */

const QUERY = `SELECT card->>'lane' AS lane, count(*) AS cards,
  string_agg(card->>'title', ', '
    ORDER BY card->>'title') AS titles
FROM automerge_store.documents,
  jsonb_array_elements(doc->'cards') AS card
WHERE id = $1
GROUP BY 1 ORDER BY 1`;

/** @type {(name: string) => string} */
const beside = (name) => fileURLToPath(new URL(name, import.meta.url));

/**
 * Other sites can reach loopback through the visitor's browser.
 * @param {Request} request
 */
function isFromOwnPage({ headers: { host = '', origin } }) {
  return /^(127\.0\.0\.1|localhost)(:\d+)?$/.test(host) && (!origin || origin === `http://${host}`);
}

const pool = new pg.Pool();
await pool.query('CREATE EXTENSION IF NOT EXISTS pg_automerge_store CASCADE');

const http = createServer();
const sockets = new WebSocketServer({
  server: http,
  verifyClient: (/** @type {{ req: Request }} */ { req }) => isFromOwnPage(req),
});
// The adapter's types name the CommonJS edition of the same class.
const network = new WebSocketServerAdapter(/** @type {never} */ (sockets));
const storage = new PostgresStorageAdapter(pool);
const repo = new Repo({ storage, network: [network], sharePolicy: async () => false });
await storage.follow(repo);

async function findOrCreateBoard() {
  const { rows } = await pool.query(
    "SELECT id FROM automerge_store.documents WHERE doc->>'kind' = 'board' ORDER BY created_at LIMIT 1",
  );
  if (rows[0]) return repo.find(rows[0].id);
  const handle = repo.create({ kind: 'board', cards: [] });
  await storage.persist(handle);
  return handle;
}

const board = await findOrCreateBoard();
const bundle = await build({
  entryPoints: [beside('page.js')],
  bundle: true,
  format: 'esm',
  write: false,
});

/** @type {(value: unknown) => Resource} */
const json = (value) => ({ type: 'application/json', body: JSON.stringify(value) });
/** @type {(type: string, path: string) => () => Resource} */
const file = (type, path) => () => ({ type, body: readFileSync(path) });

/** @type {Record<string, () => Resource | Promise<Resource>>} */
const ROUTES = {
  '/': file('text/html', beside('index.html')),
  '/style.css': file('text/css', beside('style.css')),
  '/automerge.wasm': file(
    'application/wasm',
    fileURLToPath(import.meta.resolve('@automerge/automerge/automerge.wasm')),
  ),
  '/page.js': () => ({ type: 'text/javascript', body: bundle.outputFiles[0].text }),
  '/board': () => json({ url: board.url, query: QUERY }),
  '/rows': async () => json((await pool.query({ text: QUERY, rowMode: 'array' }, [board.documentId])).rows),
};

http.on('request', async (request, response) => {
  const path = request.url ?? '';
  if (!isFromOwnPage(request)) return response.writeHead(403).end();
  if (!Object.hasOwn(ROUTES, path)) return response.writeHead(404).end();
  try {
    const { type, body } = await ROUTES[path]();
    response.writeHead(200, { 'content-type': type, 'cache-control': 'no-store' }).end(body);
  } catch (error) {
    console.error(`${path}: ${error}`);
    response.writeHead(503).end();
  }
});

// The repo ignores connections until it has its storage id.
while (!network.peerId) await setTimeout(10);
await once(http.listen(Number(process.env.PORT || 3030), '127.0.0.1'), 'listening');
const { port } = /** @type {import('node:net').AddressInfo} */ (http.address());
console.log(`Open http://127.0.0.1:${port}/ in two windows. Ctrl-C stops the server.`);

await Promise.race([once(process, 'SIGINT'), once(process, 'SIGTERM')]);
network.disconnect();
await storage.close();
process.exit();

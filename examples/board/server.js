// make board [PORT=3030]
// Starts the sync server on the live table `boards`, and serves the page and its tokens. No edit passes through here.
import { randomBytes } from 'node:crypto';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { fileURLToPath } from 'node:url';
import { build } from 'esbuild';
import { SignJWT } from 'jose';
import { psqlCommand, setUpDatabase, startSyncServer } from '../launch.js';

/** @typedef {{ type: string, body: string | Buffer }} Resource */

const QUERY = `SELECT card->>'lane' AS lane, count(*) AS cards,
  string_agg(card->>'title', ', '
    ORDER BY card->>'title') AS titles
FROM boards, jsonb_array_elements(cards) AS card
GROUP BY 1 ORDER BY 1`;

/** @type {(name: string) => string} */
const beside = (name) => fileURLToPath(new URL(name, import.meta.url));

const pool = await setUpDatabase(readFileSync(beside('schema.sql'), 'utf8'));
const [{ id }] = (await pool.query('SELECT id FROM boards')).rows;
const secret = randomBytes(32).toString('hex');
const syncUrl = await startSyncServer({
  port: 0,
  options: ['--table', 'boards'],
  env: { PG_AUTOMERGE_SYNC_JWT_SECRET: secret },
});
const psql = psqlCommand();
const bundle = await build({
  entryPoints: [beside('page/main.js')],
  bundle: true,
  format: 'esm',
  write: false,
});

/** @type {(value: unknown) => Resource} */
const json = (value) => ({ type: 'application/json', body: JSON.stringify(value) });
/** @type {(type: string, path: string) => () => Resource} */
const file = (type, path) => () => ({ type, body: readFileSync(path) });

/**
 * A real application would first check who is asking.
 * @type {(role: string) => () => Promise<Resource>}
 */
const token = (role) => async () => {
  const claims = new SignJWT({ role }).setProtectedHeader({ alg: 'HS256' }).setExpirationTime('10 minutes');
  return json(await claims.sign(Buffer.from(secret)));
};

/** @type {Record<string, () => Resource | Promise<Resource>>} */
const ROUTES = {
  '/': file('text/html', beside('index.html')),
  '/style.css': file('text/css', beside('style.css')),
  '/automerge.wasm': file(
    'application/wasm',
    fileURLToPath(import.meta.resolve('@automerge/automerge/automerge.wasm')),
  ),
  '/page.js': () => ({ type: 'text/javascript', body: bundle.outputFiles[0].text }),
  '/board': () => json({ id, syncUrl, query: QUERY, psql }),
  '/rows': async () => json((await pool.query({ text: QUERY, rowMode: 'array' })).rows),
  '/tokens/editor': token('editor'),
  '/tokens/viewer': token('viewer'),
};

/**
 * Other sites can reach loopback through the visitor's browser.
 * @param {import('node:http').IncomingMessage} request
 */
function isFromOwnPage({ headers: { host = '', origin } }) {
  return /^(127\.0\.0\.1|localhost)(:\d+)?$/.test(host) && (!origin || origin === `http://${host}`);
}

const http = createServer(async (request, response) => {
  const [path] = (request.url ?? '').split('?');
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
await once(http.listen(Number(process.env.PORT || 3030), '127.0.0.1'), 'listening');
const { port } = /** @type {import('node:net').AddressInfo} */ (http.address());
console.log(`Open http://127.0.0.1:${port}/ in two windows.
To query the table boards: ${psql}
Ctrl-C stops the server and discards the database.`);

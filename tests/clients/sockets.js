// Things that stand between a client and the test server. Each has a private socket, and lasts until
// the process ends, because adapters still save as their tests end.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, chownSync, mkdtempSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { connect, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { after } from 'node:test';
import { Connection } from '../support/database.js';
import { eventually } from '../support/eventually.js';
import { setUp } from '../support/setup.js';

const SOCKET = `.s.PGSQL.${process.env.PGPORT}`;
// PgBouncer refuses to run as root, so it runs as the server does.
const { uid, gid } = statSync(process.env.PGHOST);

const cleanUps = [];
process.on('exit', () => cleanUps.reverse().forEach((cleanUp) => cleanUp()));

function newFolder() {
  const folder = mkdtempSync(`${tmpdir()}/socket.`);
  chownSync(folder, uid, gid);
  cleanUps.push(() => rmSync(folder, { recursive: true }));
  return folder;
}

/** Passes on what the server sends, in order, after `hold(data)` has resolved. */
export async function newRelay(hold = () => {}) {
  const sockets = new Set();
  const relay = {
    host: newFolder(),
    /** The open connections carry nothing from now on, and stay open. */
    silence: () => sockets.forEach((socket) => socket.unpipe().removeAllListeners('data').resume()),
  };
  const listener = createServer((client) => {
    const server = connect(`${process.env.PGHOST}/${SOCKET}`);
    let sending = Promise.resolve();
    client.pipe(server);
    server.on('data', (data) => (sending = sending.then(() => hold(data)).then(() => client.write(data))));
    server.on('close', () => sending.then(() => client.end()));
    client.on('close', () => server.destroy());
    for (const socket of [client, server]) sockets.add(socket.on('error', () => {}).unref());
  });
  await once(listener.listen(`${relay.host}/${SOCKET}`), 'listening');
  chmodSync(`${relay.host}/${SOCKET}`, 0o777);
  listener.unref();
  return relay;
}

/** A PgBouncer with these settings, in front of the socket in `host`. */
export async function newPooler(settings, host = process.env.PGHOST) {
  const [program, libraries] = setUp(
    'need pgbouncer; PATH=$PATH:/usr/sbin:$unpacked/usr/sbin command -v pgbouncer; echo "${LD_LIBRARY_PATH:-}"',
  );
  const folder = newFolder();
  const all = {
    unix_socket_dir: folder,
    listen_port: process.env.PGPORT,
    auth_type: 'trust',
    auth_file: `${folder}/users`,
    admin_users: process.env.PGUSER,
    ...settings,
  };
  const lines = Object.entries(all).map(([name, value]) => `${name} = ${value}`);
  const databases = `* = host=${host} port=${process.env.PGPORT}`;
  writeFileSync(`${folder}/users`, `"${process.env.PGUSER}" ""\n`);
  writeFileSync(`${folder}/settings`, ['[databases]', databases, '[pgbouncer]', ...lines, ''].join('\n'));
  const env = { LD_LIBRARY_PATH: libraries ?? '' };
  const pooler = spawn(program, ['--quiet', `${folder}/settings`], { uid, gid, env, stdio: 'inherit' });
  pooler.unref();
  cleanUps.push(() => pooler.kill('SIGKILL'));
  const admin = await eventually(() => Connection.open({ host: folder, database: 'pgbouncer' }));
  after(() => admin.end());
  return { host: folder, admin };
}

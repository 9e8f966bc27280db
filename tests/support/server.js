// Further private servers, for tests that restart, kill or replicate one.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { appendFileSync, readFileSync, rmSync } from 'node:fs';
import { after } from 'node:test';
import { fileURLToPath } from 'node:url';
import { Connection } from './database.js';
import { eventually } from './eventually.js';

const SCRIPT = fileURLToPath(new URL('../../scripts/server', import.meta.url));

function hasEnded(pid) {
  try {
    return /^State:\s+Z/m.test(readFileSync(`/proc/${pid}/status`, 'utf8'));
  } catch {
    return true;
  }
}

export class Server {
  /** A server that is not yet started. `env` may name another PG_CONFIG and EXTENSION_BUILD. */
  constructor({ settings = {}, initdb = [], env = {} } = {}) {
    this.env = { ...process.env, ...env };
    this.port = settings.port ?? 5432;
    this.host = this.#script('create', ...initdb).trim();
    this.configure(settings);
  }

  #script(...args) {
    return execFileSync(SCRIPT, args, { env: this.env, encoding: 'utf8', maxBuffer: 2 ** 28, stdio: 'pipe' });
  }

  configure(settings) {
    const lines = Object.entries(settings).map(([name, value]) => `${name} = '${value}'\n`);
    appendFileSync(`${this.host}/data/postgresql.conf`, lines.join(''));
  }

  start() {
    this.#script('start', this.host);
    return this;
  }

  stop() {
    this.#script('stop', this.host);
  }

  /** Ends every process with SIGKILL, so that the next start has to recover. */
  async kill() {
    const db = await this.connect();
    const postmaster = parseInt(readFileSync(`${this.host}/data/postmaster.pid`, 'utf8'));
    const pids = [postmaster, ...(await db.value('SELECT array_agg(pid) FROM pg_stat_activity'))];
    for (const pid of pids) {
      try {
        process.kill(pid, 'SIGKILL');
      } catch (error) {
        if (error.code !== 'ESRCH') throw error;
      }
    }
    await eventually(() => assert.ok(pids.every(hasEnded)));
    // Where nothing reaps orphans, as in a container, the dead postmaster would still seem to hold its locks.
    for (const lock of ['data/postmaster.pid', `.s.PGSQL.${this.port}.lock`]) rmSync(`${this.host}/${lock}`);
  }

  /** Makes this server, which is not yet started, a streaming replica. */
  follow(primary) {
    rmSync(`${this.host}/data`, { recursive: true });
    this.run('pg_basebackup', '-h', primary.host, '-D', 'data', '-R', '--checkpoint=fast', '--no-sync');
    appendFileSync(`${this.host}/data/postgresql.conf`, readFileSync(`${this.host}/settings`));
    return this;
  }

  destroy() {
    this.#script('destroy', this.host);
  }

  /** Runs a program in the server's directory, as its user, and gives the output. */
  run(...command) {
    return this.#script('run', this.host, 'env', `PGHOST=${this.host}`, ...command);
  }

  /** A connection that may outlive the server. */
  async connect(database = 'postgres') {
    const db = await Connection.open({ host: this.host, port: this.port, database });
    db.on('error', () => {});
    return db;
  }
}

/** A server, not yet started, that is destroyed when the enclosing test or file ends. */
export function newServer(options) {
  const server = new Server(options);
  after(() => server.destroy());
  return server;
}

/** Waits until a streaming replica has replayed all that its primary has written. */
export async function caughtUp(replica, primary) {
  const position = await primary.value('SELECT pg_current_wal_lsn()');
  await eventually(async () =>
    assert.ok(await replica.value('SELECT pg_last_wal_replay_lsn() >= $1', position)),
  );
}

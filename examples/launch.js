// Runs pg_automerge_sync on the throwaway database that scripts/with-server names in the environment.
import { execFileSync, spawn } from 'node:child_process';
import { once } from 'node:events';
import { createInterface } from 'node:readline';
import { setTimeout } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import pg from 'pg';

const PROGRAM =
  process.env.SYNC_SERVER || fileURLToPath(new URL('../build/pg_automerge_sync', import.meta.url));

const LOGIN = `
  CREATE EXTENSION IF NOT EXISTS pg_automerge_store CASCADE;
  CREATE ROLE sync LOGIN NOINHERIT`;

/**
 * Gives a superuser's pool. The schema should grant the clients' roles to the server's login, `sync`.
 * @param {string} schema
 */
export async function setUpDatabase(schema) {
  const pool = new pg.Pool().on('error', (error) => console.error(`database: ${error.message}`));
  await pool.query(`${LOGIN}; ${schema}`);
  return pool;
}

/** It names psql by its path, since the throwaway server's may be the only one here. */
export function psqlCommand() {
  const { PG_CONFIG = 'pg_config', PGHOST, PGUSER, PGDATABASE } = process.env;
  const programs = execFileSync(PG_CONFIG, ['--bindir'], { encoding: 'utf8' }).trim();
  return `${programs}/psql -h ${PGHOST} -U ${PGUSER} ${PGDATABASE}`;
}

/** @param {string} url */
const isHealthy = (url) =>
  fetch(`${url.replace('ws', 'http')}health`).then(
    ({ ok }) => ok,
    () => false,
  );

/**
 * Gives the server's URL once it is ready. This process ends with the server, and passes Ctrl-C on to it.
 * @param {{ port: number, options: string[], env?: Record<string, string> }} settings
 */
export async function startSyncServer({ port, options, env }) {
  const server = spawn(PROGRAM, ['--listen', `127.0.0.1:${port}`, ...options, 'user=sync'], {
    env: { ...process.env, ...env },
    stdio: ['ignore', 'inherit', 'pipe'],
  });
  await once(server, 'spawn');
  server.on('close', (status) => process.exit(status ?? 1));
  for (const event of ['SIGINT', 'SIGTERM', 'exit']) process.on(event, () => server.kill());

  /** @type {string} */
  const url = await new Promise((resolve) =>
    createInterface(server.stderr).on('line', (line) => {
      console.error(line);
      const address = line.match(/listening on (ws:\/\/[\d.]+:\d+)/);
      if (address) resolve(`${address[1]}/`);
    }),
  );
  while (!(await isHealthy(url))) await setTimeout(50);
  return url;
}

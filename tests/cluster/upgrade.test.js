// pg_upgrade copies data files, so the new server reads values exactly as the old one stored them.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { test } from 'node:test';
import { connectUsers, createNotes, fillNotes } from '../support/live.js';
import { addRows, assertWritable, SCHEMA, snapshot } from '../support/sample-data.js';
import { newServer } from '../support/server.js';
import { setUp } from '../support/setup.js';

const ask = (pgConfig, option) => execFileSync(pgConfig, [option], { encoding: 'utf8' }).trim();

// UPGRADE_FROM names an older major version, which costs a second build. pg_upgrade also accepts equal ones.
const [PG_CONFIG, EXTENSION_BUILD] = process.env.UPGRADE_FROM
  ? setUp(`build_extension; printf '%s\\n' "$PG_CONFIG" "$EXTENSION_BUILD"`, {
      PG_CONFIG: '',
      PG_VERSION: process.env.UPGRADE_FROM,
    })
  : [process.env.PG_CONFIG, process.env.EXTENSION_BUILD];

test(`pg_upgrade from ${ask(PG_CONFIG, '--version')} to ${ask(process.env.PG_CONFIG, '--version')}`, async () => {
  const initdb = ['--data-checksums'];
  const oldServer = newServer({ initdb, env: { PG_CONFIG, EXTENSION_BUILD } }).start();
  const old = await oldServer.connect();
  await old.query(`CREATE EXTENSION pg_automerge; ${SCHEMA}`);
  await addRows(old);
  const original = await snapshot(old);
  await old.query('CREATE DATABASE live');
  const live = await oldServer.connect('live');
  await live.query('CREATE EXTENSION pg_automerge_store CASCADE');
  const assertCopy = await fillNotes(
    await connectUsers(live, await createNotes(live, { partitioned: true })),
  );
  oldServer.stop();

  const server = newServer({ initdb });
  server.run(
    'pg_upgrade',
    `--old-bindir=${ask(PG_CONFIG, '--bindir')}`,
    `--old-datadir=${oldServer.host}/data`,
    '--new-datadir=data',
    '--no-sync',
  );
  const upgraded = await server.start().connect();
  assert.deepEqual(await snapshot(upgraded), original);
  await assertWritable(upgraded);
  await assertCopy({ host: server.host, database: 'live' });
});

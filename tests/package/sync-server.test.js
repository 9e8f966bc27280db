// The sync server's .deb, started as its systemd unit and as compose.yaml would start it. Neither systemd nor
// Docker runs anything here: the tests read their files, and run those commands against the system's PostgreSQL.
import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { resolve } from 'node:path';
import { after, test } from 'node:test';
import * as Automerge from '@automerge/automerge';
import { commandsOf } from '../support/pages.js';
import { newServer } from '../support/server.js';
import { setUp } from '../support/setup.js';
import { SECRET, signToken } from '../support/tokens.js';
import { newDocumentId, WireClient } from '../support/wire.js';
import { major, meta, PG_CONFIG, SYNC_PACKAGE, SYSTEM } from './system.js';

const PROGRAM = '/usr/bin/pg_automerge_sync';
const UNIT = `/usr/lib/systemd/system/${SYNC_PACKAGE}.service`;
// That module chooses its program as it loads.
process.env.SYNC_SERVER = PROGRAM;
const { Instance } = await import('../support/sync-instance.js');

const folder = mkdtempSync(`${tmpdir()}/package.`);
after(() => rmSync(folder, { recursive: true }));
const run = (program, args, options) => execFileSync(program, args, { encoding: 'utf8', ...options }).trim();
const isOnPath = (program) => spawnSync('sh', ['-c', `command -v ${program}`]).status === 0;

// The Dockerfile installs the same two.
const debs = setUp('scripts/package deb', SYSTEM);
setUp(`apt_get install ${debs.map((deb) => `'${deb}'`).join(' ')}`);

/** A database that a psql script has set up, where `sync` has to give its password. */
async function databaseFrom(script, env) {
  const server = newServer({ env: { PG_CONFIG, EXTENSION_BUILD: '' } });
  writeFileSync(`${server.host}/data/pg_hba.conf`, 'local all postgres trust\nlocal all all scram-sha-256\n');
  const db = await server.start().connect();
  const psql = ['-Xq', '-vON_ERROR_STOP=1', '-h', server.host, '-f', script];
  run('psql', psql, { env: { ...process.env, ...env } });
  return db;
}

/** Runs a command line of the server, and checks that a team's note reaches the table and only that team. */
async function assertServes(db, [program, ...args], env) {
  assert.equal(resolve('/usr/bin', program), PROGRAM);
  const instance = await new Instance(args, { ...env, PGHOST: db.host }).start();
  const key = env.PG_AUTOMERGE_SYNC_JWT_SECRET;
  const memberOf = (team) =>
    WireClient.open(instance.url, { token: signToken({ role: 'member', team }, { key }) });
  try {
    const [id, note] = [newDocumentId(), Automerge.from({ title: 'Plan' })];
    const author = await memberOf('red');
    author.push(id, Automerge.getAllChanges(note), Automerge.getHeads(note));
    await author.reaches(id, Automerge.getHeads(note));
    assert.deepEqual(await db.rows('SELECT id, team, title FROM notes'), [
      { id, team: 'red', title: 'Plan' },
    ]);
    assert.deepEqual((await (await memberOf('red')).request(id)).sync.heads, Automerge.getHeads(note));
    assert.equal((await (await memberOf('blue')).request(id)).type, 'doc-unavailable');
    assert.equal(await (await WireClient.connect(instance.url)).closed(), 4401);
  } finally {
    await instance.stop();
  }
}

test('the package depends on the libraries that it links to, and on no PostgreSQL server', () => {
  const field = (name) => run('dpkg-query', ['-Wf', `\${${name}}`, SYNC_PACKAGE]);
  assert.equal(field('Version'), `${meta.version}-1`);
  assert.doesNotMatch(field('Depends'), /postgresql|-dev\b/);
  const dependencies = field('Depends')
    .split(', ')
    .map((entry) => entry.split(' ')[0]);
  const dynamicSection = run('objdump', ['-p', PROGRAM]);
  assert.doesNotMatch(dynamicSection, /RPATH|RUNPATH/);
  assert.match(dynamicSection, /NEEDED +libpq/);
  for (const [, library] of dynamicSection.matchAll(/NEEDED +(\S+)/g)) {
    const owners = run('dpkg-query', ['-S', `*/${library}`]).match(/^[^:]+/gm);
    // A dependency may be on a name that the owner provides.
    const names = run('dpkg-query', ['-Wf', '${Package} ${Provides} ', ...owners]).split(/,? /);
    assert.ok(
      dependencies.some((name) => names.includes(name)),
      library,
    );
  }
});

test("neither package needs the compiler's C++ library, which is newer than the system's", () => {
  for (const file of [PROGRAM, `/usr/lib/postgresql/${major}/lib/pg_automerge.so`])
    assert.doesNotMatch(run('objdump', ['-p', file]), /libstdc\+\+/);
});

test('systemd accepts the unit', { skip: !isOnPath('systemd-analyze') && 'it needs systemd' }, () => {
  const { status, stderr } = spawnSync('systemd-analyze', ['verify', UNIT], { encoding: 'utf8' });
  assert.equal(status, 0, stderr);
  assert.ok(!stderr.includes(SYNC_PACKAGE), stderr);
});

test("the unit's command serves a table, once its private settings are filled in", async () => {
  const unit = readFileSync(UNIT, 'utf8');
  const [settings, command] = ['EnvironmentFile', 'ExecStart'].map((key) => unit.match(`\n${key}=(.*)`)[1]);
  assert.equal(statSync(settings).mode & 0o777, 0o600);
  assert.ok(run('dpkg-query', ['-Wf', '${Conffiles}', SYNC_PACKAGE]).startsWith(`${settings} `));

  const lines = setUp('as_root cat "$FILE"', { FILE: settings });
  assert.deepEqual(
    lines.filter((line) => /^[^#]/.test(line)),
    [],
  );
  const examples = [...lines.join('\n').matchAll(/^#(\w+)="?(.*?)"?$/gm)].map(([, ...entry]) => entry);
  const own = { PGDATABASE: 'postgres', PGPASSWORD: "it's private", PG_AUTOMERGE_SYNC_JWT_SECRET: SECRET };
  const env = Object.fromEntries(examples.map(([name, value]) => [name, own[name] ?? value]));
  const db = await databaseFrom('packaging/compose.sql', { SYNC_PASSWORD: own.PGPASSWORD });
  await assertServes(db, command.replace('$OPTIONS', env.OPTIONS).split(' '), env);
});

test(
  'compose.yaml',
  { skip: !isOnPath('micromamba') && 'it needs micromamba, for Docker Compose' },
  async (t) => {
    const [compose] = setUp(
      `prefix=$cache/docker-compose
     [[ -x $prefix/bin/docker-compose ]] ||
       exclusively micromamba create -qy -p "$prefix" --override-channels -c conda-forge docker-compose >&2
     echo "$prefix/bin/docker-compose"`,
    );
    const resolved = (file) =>
      spawnSync(compose, ['--env-file', file, 'config', '--format', 'json'], { env: {}, encoding: 'utf8' });
    const makeSecrets = commandsOf('docs/install.md').find((command) => command.includes('>.env'));
    run('sh', ['-c', makeSecrets], { cwd: folder });
    const { status, stdout, stderr } = resolved(`${folder}/.env`);
    assert.equal(status, 0, stderr);
    const { database, sync } = JSON.parse(stdout).services;

    await t.test('has no secret of its own', () => {
      assert.equal(statSync(`${folder}/.env`).mode & 0o777, 0o600);
      const secrets = readFileSync(`${folder}/.env`, 'utf8').trim().split('\n');
      assert.equal(secrets.length, 3);
      for (const missing of secrets) {
        writeFileSync(`${folder}/partial`, secrets.filter((line) => line !== missing).join('\n'));
        assert.match(resolved(`${folder}/partial`).stderr, new RegExp(`${missing.split('=')[0]} is missing`));
      }
    });

    const listenAt = sync.command.indexOf('--listen');
    await t.test('publishes only the sync server, on loopback', () => {
      assert.equal(database.ports, undefined);
      assert.deepEqual(
        sync.ports.map(({ host_ip, target }) => [host_ip, `0.0.0.0:${target}`]),
        [['127.0.0.1', sync.command[listenAt + 1]]],
      );
    });

    await t.test('serves the table that its database starts with', async () => {
      const script = database.volumes.find(({ target }) =>
        /^\/docker-entrypoint-initdb.d\/.*\.sql$/.test(target),
      );
      const db = await databaseFrom(script.source, database.environment);
      // Outside a container, it must not listen on every address.
      await assertServes(db, [...sync.entrypoint, ...sync.command.toSpliced(listenAt, 2)], sync.environment);
    });
  },
);

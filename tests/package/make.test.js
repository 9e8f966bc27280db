// Which server `make`, `make install` and `make uninstall` work on, with and without sudo.
import assert from 'node:assert/strict';
import { existsSync, readFileSync } from 'node:fs';
import { beforeEach, test } from 'node:test';
import { setUp } from '../support/setup.js';
import { headersOf, mockServer, writeProgram } from './mock-server.js';
import { installedFiles, major, PG_CONFIG } from './system.js';
import { Clone, folder, SYSTEM_PATH } from './user.js';

setUp(`need postgresql-server-dev-${major}`);
const clone = new Clone();
const HEADERS = { one: headersOf(PG_CONFIG), 'the other': headersOf(process.env.PG_CONFIG) };
const SERVERS = Object.keys(HEADERS);
const [one, other] = SERVERS.map((name) => mockServer(`${folder}/${name}`, '17.1', HEADERS[name]));
// sudo's path leads to the system's server instead.
const ON_PATH = { env: { PATH: `${folder}/one/bin:${SYSTEM_PATH}` } };

function assertInstalledFor(...expected) {
  for (const file of ['lib/pg_automerge.so', 'share/extension/pg_automerge.control'])
    assert.deepEqual(
      SERVERS.filter((name) => existsSync(`${folder}/${name}/${file}`)),
      expected,
    );
  assert.deepEqual(installedFiles(), []);
  clone.assertAllIsTheUsers();
}

beforeEach(() =>
  clone.run(`for server in ../one '../the other'; do
               sudo rm -rf "$server/lib" "$server/share" && sudo chown -R "$(id -u)" "$server"
             done`),
);

test('sudo make install does not guess a server before the first build', () => {
  for (const command of ['sudo make install', 'sudo make install PG_CONFIG=pg_config'])
    assert.match(clone.refusal(command, ON_PATH), /Run make first/);
  assert.match(clone.refusal('sudo make uninstall'), /Nothing was installed from this folder/);
  assertInstalledFor();
});

for (const command of [
  'make && sudo make install',
  'make install',
  'make -j2 all install',
  'make PG_CONFIG=pg_config && sudo make install',
  'make PG_CONFIG=../one/bin/pg_config && sudo make install PG_CONFIG=../one/bin/pg_config',
  "HOME=$(dirname $PWD) make PG_CONFIG='~/one/bin/pg_config' && sudo make install",
  `export PG_CONFIG=../one/bin/pg_config PATH=${SYSTEM_PATH}; make && sudo make install`,
]) {
  test(command, () => {
    clone.run(`rm -f build/install/built-for; ${command}`, ON_PATH);
    assertInstalledFor('one');
  });
}

test('a name that leads to another server under sudo is refused', () => {
  clone.run('make PG_CONFIG=pg_config', ON_PATH);
  for (const target of ['install', 'uninstall'])
    assert.match(
      clone.refusal(`sudo make ${target} PG_CONFIG=pg_config`),
      /not the pg_config on sudo's path/,
    );
  assertInstalledFor();
});

test('each build is for the server that it names, or else the one on the path', () => {
  const usesHeadersOf = (name) =>
    readFileSync(`${clone.path}/build/install/compile_commands.json`, 'utf8').includes(HEADERS[name]);
  clone.run(`make PG_CONFIG='${other}' && sudo make install`, ON_PATH);
  assertInstalledFor('the other');
  assert.ok(usesHeadersOf('the other'));
  clone.run('make && sudo make install', ON_PATH);
  assertInstalledFor('one', 'the other');
  assert.ok(usesHeadersOf('one'));

  clone.run(`sudo make uninstall PG_CONFIG='${other}'`);
  assertInstalledFor('one');
  clone.run('sudo make uninstall');
  assertInstalledFor();
});

test('what root has to build still belongs to the user', () => {
  // sudo would drop the settings of the compiler's cache.
  clone.run(`make clean && sudo env $(env | grep -E '^(CCACHE|CMAKE)_') CCACHE_READONLY=1 CCACHE_NOSTATS=1 \\
               make install PG_CONFIG=${one}`);
  assertInstalledFor('one');
  clone.run('make && make install DESTDIR="$PWD/build/stage"', ON_PATH);
});

test('removing staged files leaves the installed ones', () => {
  clone.run('make && make install && make install DESTDIR="$PWD/build/stage"', ON_PATH);
  clone.run('make uninstall DESTDIR="$PWD/build/stage"');
  assert.equal(clone.run('find build/stage -type f'), '');
  assertInstalledFor('one');
});

for (const [name, pgConfig, reason] of [
  ['a missing name', 'no_pg_config', /There is no program no_pg_config\. Install/],
  ['a missing path', '../nowhere/pg_config', /There is no program \.\.\/nowhere\/pg_config\./],
  ['a folder', '../one/bin', /There is no program \.\.\/one\/bin\./],
  ['a program that fails', writeProgram(`${folder}/broken/pg_config`, 'exit 1'), /does not work/],
  ['a client', mockServer(`${folder}/client`, '16.2'), /no server headers.* postgresql-server-dev-16\./],
  ['a later version', mockServer(`${folder}/later`, '19beta1', HEADERS.one), /needs PostgreSQL 15\.1 to 18/],
]) {
  test(`${name} is refused, and the build before it is not installed instead`, () => {
    clone.run('make', ON_PATH);
    assert.match(clone.refusal(`make PG_CONFIG=${pgConfig}`, ON_PATH), reason);
    assert.match(clone.refusal('sudo make install'), /Run make first/);
    assertInstalledFor();
  });
}

test('plain make says so if there is no pg_config at all', () => {
  clone.run('mkdir ../tools && ln -s /usr/bin/* ../tools && rm ../tools/pg_config');
  assert.match(
    clone.refusal('make', { env: { PATH: `${folder}/tools` } }),
    /There is no program pg_config\./,
  );
});

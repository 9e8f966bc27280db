// Which versions of PostgreSQL the build accepts, and which one it chooses by itself.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { dirname } from 'node:path';
import { after, test } from 'node:test';
import { setUp } from '../support/setup.js';
import { headersOf, mockServer, writeProgram } from './mock-server.js';

const HEADERS = headersOf(process.env.PG_CONFIG);
const folder = mkdtempSync(`${tmpdir()}/versions.`);
after(() => rmSync(folder, { recursive: true }));
const newFolder = () => mkdtempSync(`${folder}/`);
const firstOnPath = (program) => ({ PATH: `${dirname(program)}:${process.env.PATH}` });

/** The status, and the output on one line, since CMake wraps its messages. */
function attempt([program, ...args], env) {
  const { status, stdout, stderr } = spawnSync(program, args, { env: { ...process.env, ...env } });
  return { status, output: `${stdout}${stderr}`.replaceAll(/\s+/g, ' ').trim() };
}

const configure = (pgConfig, env) => attempt(['cmake', '-B', newFolder(), `-DPG_CONFIG=${pgConfig}`], env);
const withSetUp = (code, env) => attempt(['bash', '-c', `source scripts/setup.sh; ${code}`], env);

function assertRefused({ status, output }, reason) {
  assert.notEqual(status, 0, output);
  assert.ok(output.includes(reason), output);
}

for (const version of [
  '9.6.24',
  '14.19',
  '15beta4',
  '15rc1',
  '15.0',
  '15.0 (Debian 15.0-1.pgdg110+1)',
].concat(['19devel', '19beta1', '19.0', '20.1', '150.1', 'unknown'])) {
  test(`PostgreSQL ${version} is refused`, () => {
    const PG_CONFIG = mockServer(newFolder(), version, HEADERS);
    const reason = `needs PostgreSQL 15.1 to 18, but ${PG_CONFIG} is for PostgreSQL ${version}.`;
    assertRefused(configure(PG_CONFIG), reason);
    assertRefused(withSetUp('need_postgres', { PG_CONFIG }), reason);
  });
}

for (const version of ['15.1', '15.10 (Debian 15.10-0+deb12u1)', '16.0', '18.0', '18.12']) {
  test(`PostgreSQL ${version} is accepted`, () => {
    const { status, output } = configure(mockServer(newFolder(), version, HEADERS));
    assert.equal(status, 0, output);
  });
}

test('CMake alone takes a name on the path, or a relative path', () => {
  const pgConfig = mockServer(newFolder(), '14.1');
  assertRefused(configure('pg_config', firstOnPath(pgConfig)), `but ${pgConfig} is for`);
  const fromElsewhere = ['env', '-C', dirname(pgConfig), 'cmake', '-S', process.cwd(), '-B', newFolder()];
  assertRefused(attempt([...fromElsewhere, '-DPG_CONFIG=./pg_config']), `but ${pgConfig} is for`);
});

/** Debian's layout, with a pg_config that hands over to the last of the versions. */
function debianWrapper(headersByVersion) {
  const root = newFolder();
  const servers = Object.entries(headersByVersion).map(([version, headers]) =>
    mockServer(`${root}/lib/postgresql/${parseInt(version)}`, version, headers),
  );
  return [writeProgram(`${root}/bin/pg_config`, `exec ${servers.at(-1)} "$@"`), ...servers];
}

const findByDefault = (pgConfig) => attempt(['scripts/find-pg-config'], firstOnPath(pgConfig));

test("behind Debian's pg_config, the default is the newest supported version that has headers", () => {
  const versions = { 16.4: HEADERS, 17.2: HEADERS, 18.1: undefined, '19beta1': HEADERS };
  const [wrapper, , seventeen, , nineteen] = debianWrapper(versions);
  assert.deepEqual(findByDefault(wrapper), { status: 0, output: seventeen });
  // No other server takes the place of one that the user chose.
  assertRefused(findByDefault(nineteen), 'is for PostgreSQL 19beta1');
  assertRefused(configure(wrapper), 'is for PostgreSQL 19beta1');
});

test("Debian's pg_config is refused if no version behind it is supported", () => {
  const [wrapper] = debianWrapper({ 14.9: HEADERS, '15.0': HEADERS, 19.1: HEADERS });
  assertRefused(findByDefault(wrapper), 'needs PostgreSQL 15.1 to 18');
});

test('the tests and the .deb take the newest supported version that is here', () => {
  const unpacked = newFolder();
  for (const major of [14, 18, 19, 20])
    writeProgram(`${unpacked}/usr/lib/postgresql/${major}/bin/postgres`, '');
  assert.deepEqual(setUp(`unpacked=${unpacked}; debian_postgres_version`, { PG_VERSION: '' }), ['18']);
});

test('otherwise they take the newest supported version that apt offers', () => {
  const offering = (...majors) =>
    withSetUp(
      `local_postgres_majors() { :; }
       private_apt() { :; }
       apt-cache() { printf 'postgresql-%s - the server\\n' ${majors.join(' ')}; }
       debian_postgres_version`,
      { PG_VERSION: '' },
    );
  assert.deepEqual(offering(14, 17, 19, 16), { status: 0, output: '17' });
  assertRefused(offering(14, 19), 'apt offers no PostgreSQL 15.1 to 18');
});

test('PG_VERSION must be a supported version, before anything is downloaded', () => {
  for (const PG_VERSION of ['14', '19', '19~beta1-1.pgdg12+1', 'latest'])
    for (const code of ['need_postgres', 'debian_postgres_version'])
      assertRefused(
        withSetUp(`exclusively() { exit 0; }; ${code}`, { PG_CONFIG: '', PG_VERSION }),
        `needs PostgreSQL 15.1 to 18, but PG_VERSION is ${PG_VERSION}.`,
      );
  assert.deepEqual(setUp('debian_postgres_version', { PG_VERSION: '17.6-1.pgdg12+1' }), ['17']);
});

test('the manual gives the range that the build enforces', () => {
  const [range] = setUp('echo "$supported_versions"');
  assert.ok(readFileSync('docs/install.md', 'utf8').includes(`runs on PostgreSQL ${range} `));
});

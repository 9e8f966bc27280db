// Each way to install, into the system's PostgreSQL, followed by the README's quick start. This needs root or
// sudo, and removes the extension again.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { after, test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { assertBlocksRun, blocksOf } from '../support/pages.js';
import { Server } from '../support/server.js';
import { setUp } from '../support/setup.js';

const SYSTEM = { PG_CONFIG: '', PG_VERSION: '' };
const [major] = setUp(
  `may_install || fail "The package tests need root or sudo."
   major=$(debian_postgres_version)
   need "postgresql-$major" "postgresql-server-dev-$major" git unzip
   echo "$major"`,
  SYSTEM,
);
const PG_CONFIG = `/usr/lib/postgresql/${major}/bin/pg_config`;
const CONTROL_FILE = `/usr/share/postgresql/${major}/extension/pg_automerge.control`;
assert.ok(!existsSync(CONTROL_FILE), 'pg_automerge is already installed, and these tests would remove it');

const meta = JSON.parse(readFileSync('META.json', 'utf8'));
const outside = mkdtempSync(`${tmpdir()}/package.`);
after(() => rmSync(outside, { recursive: true }));
const run = (cwd, program, ...args) =>
  execFileSync(program, args, { cwd, env: { ...process.env, ...SYSTEM }, encoding: 'utf8', stdio: 'pipe' });

const [deb, archive] = run('.', 'make', '--no-print-directory', 'package').trim().split('\n').slice(-2);

async function assertQuickStartRuns() {
  const quickStart = blocksOf('README.md').slice(0, 1);
  assert.equal(quickStart.length, 1);
  const server = new Server({ env: { PG_CONFIG, EXTENSION_BUILD: '' } });
  try {
    const db = await server.start().connect();
    assertBlocksRun(quickStart, db);
    assert.equal(
      await db.value("SELECT extversion FROM pg_extension WHERE extname = 'pg_automerge'"),
      meta.version,
    );
  } finally {
    server.destroy();
  }
}

/** Runs the quick start between two shell commands. */
async function assertInstallsAndRemoves(install, remove, env) {
  setUp(install, env);
  try {
    await assertQuickStartRuns();
  } finally {
    setUp(remove, env);
  }
  assert.ok(!existsSync(CONTROL_FILE));
}

async function assertInstallsFrom(folder) {
  const env = { FOLDER: folder, PG_CONFIG };
  run(folder, 'make', `PG_CONFIG=${PG_CONFIG}`);
  // Moving the sources away shows that nothing installed depends on them.
  await assertInstallsAndRemoves(
    'as_root make -C "$FOLDER" install PG_CONFIG="$PG_CONFIG"; mv "$FOLDER" "$FOLDER.moved"',
    'as_root make -C "$FOLDER.moved" uninstall; as_root rm -rf "$FOLDER.moved"',
    env,
  );
}

test('the .deb, installed with apt', async () => {
  const field = (name) => run('.', 'dpkg-deb', '--field', deb, name).trim();
  assert.equal(field('Version'), `${meta.version}-1`);
  assert.match(field('Depends'), new RegExp(`postgresql-${major}\\b`));
  assert.match(field('Depends'), /libisal/);
  const env = { DEB: deb, PACKAGE: field('Package') };
  await assertInstallsAndRemoves('apt_get install "$DEB"', 'apt_get purge "$PACKAGE"', env);
});

test('make install from a clone', async () => {
  run(outside, 'git', 'clone', pathToFileURL('.').href, 'clone');
  await assertInstallsFrom(`${outside}/clone`);
});

test('make install from the source archive', async () => {
  run(outside, 'unzip', archive);
  const folder = `${outside}/${meta.name}-${meta.version}`;
  const { provides } = JSON.parse(readFileSync(`${folder}/META.json`, 'utf8'));
  for (const [name, { file, docfile, version }] of Object.entries(provides)) {
    assert.ok(existsSync(`${folder}/${file}`) && existsSync(`${folder}/${docfile}`));
    assert.ok(
      readFileSync(`${folder}/sql/${name}.control`, 'utf8').includes(`default_version = '${version}'`),
    );
  }
  await assertInstallsFrom(folder);
});

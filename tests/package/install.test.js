// Each way to install, into the system's PostgreSQL, followed by the README's quick start.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { existsSync, mkdtempSync, readFileSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { resolve } from 'node:path';
import { after, test } from 'node:test';
import { pathToFileURL } from 'node:url';
import { setUp } from '../support/setup.js';
import { assertQuickStartRuns, installedFiles, major, meta, PG_CONFIG, SYSTEM } from './system.js';

setUp(`need postgresql-server-dev-${major} git unzip`);
const outside = mkdtempSync(`${tmpdir()}/package.`);
after(() => rmSync(outside, { recursive: true }));
const run = (cwd, program, ...args) =>
  execFileSync(program, args, {
    cwd,
    env: { ...process.env, ...SYSTEM, CCACHE_BASEDIR: resolve(cwd) },
    encoding: 'utf8',
    stdio: 'pipe',
  });

const packages = run('.', 'make', '--no-print-directory', 'package').split('\n');
const deb = packages.find((path) => /\/postgresql-[^/]*\.deb$/.test(path));
const archive = packages.find((path) => path.endsWith('.zip'));

/** Runs the quick start between two shell commands. */
async function assertInstallsAndRemoves(install, remove, env) {
  setUp(install, env);
  try {
    await assertQuickStartRuns();
  } finally {
    setUp(remove, env);
  }
  assert.deepEqual(installedFiles(), []);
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

// The adapter as a user gets it: packed, and installed outside the checkout.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { resolve } from 'node:path';
import { after, test } from 'node:test';
import { blocksOf } from '../support/pages.js';
import { newStore } from '../support/store.js';

const PACKAGE = 'clients/automerge-repo';

test("the packed package type-checks and runs its README's first example", async () => {
  const db = await newStore();
  const outside = mkdtempSync(`${tmpdir()}/adapter.`);
  after(() => rmSync(outside, { recursive: true }));
  const env = { ...process.env, PGDATABASE: db.database };
  const run = (cwd, program, ...args) => execFileSync(program, args, { cwd, env, encoding: 'utf8' });

  // `make` has built it, and building again could disturb a test that is reading it.
  const archive = run(PACKAGE, 'npm', 'pack', '--silent', '--ignore-scripts', '--pack-destination', outside);
  const { devDependencies } = JSON.parse(readFileSync('package.json', 'utf8'));
  const peers = ['@automerge/automerge', '@automerge/automerge-repo', 'pg'];
  writeFileSync(`${outside}/package.json`, '{ "type": "module" }');
  const versions = peers.map((name) => `${name}@${devDependencies[name]}`);
  run(outside, 'npm', 'install', '--no-audit', '--prefer-offline', `./${archive.trim()}`, ...versions);

  writeFileSync(`${outside}/main.ts`, blocksOf(`${PACKAGE}/README.md`, 'js')[0].code);
  const options = ['--strict', '--skipLibCheck', '--module', 'nodenext', '--target', 'es2022'];
  run(outside, resolve('node_modules/.bin/tsc'), ...options, 'main.ts');
  assert.equal(run(outside, process.execPath, 'main.js'), "[ { title: 'Plan' } ]\n");
  assert.equal(await db.value("SELECT doc->>'title' FROM automerge_store.documents"), 'Plan');
});

// The shared library as a file.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { longList } from '../support/chunks.js';
import { newDatabase } from '../support/database.js';
import { newServer } from '../support/server.js';

const BUILD = process.env.EXTENSION_BUILD;
const COMMANDS = JSON.parse(readFileSync(`${BUILD}/compile_commands.json`, 'utf8'));

test('it exports only the entry points that the server looks up, in any version of the catalog', async () => {
  const db = await newDatabase();
  const symbols = () => db.value("SELECT array_agg(prosrc) FROM pg_proc WHERE probin = 'pg_automerge'");
  const present = await symbols();
  await db.query("DROP EXTENSION pg_automerge; CREATE EXTENSION pg_automerge VERSION '0.1.0'");
  const functions = [...new Set([...present, ...(await symbols())])];
  const exported = execFileSync('nm', [
    '-D',
    '--defined-only',
    '--format=just-symbols',
    `${BUILD}/pg_automerge.so`,
  ]);
  assert.deepEqual(
    exported.toString().trim().split('\n').sort(),
    ['Pg_magic_func', '_PG_init', ...functions, ...functions.map((name) => `pg_finfo_${name}`)].sort(),
  );
});

test('it can be preloaded, and its settings then exist from the start', async () => {
  const settings = { shared_preload_libraries: 'pg_automerge', 'pg_automerge.max_load_memory': '1024kB' };
  const db = await newServer({ settings }).start().connect();
  assert.equal(await db.value('SHOW pg_automerge.max_load_memory'), '1MB');
  await db.query('CREATE EXTENSION pg_automerge');
  assert.deepEqual(await db.value('SELECT $1::bytea::automerge::jsonb', longList(5)), {
    l: Array(5).fill(null),
  });
  await db.refusal('53400', 'SELECT $1::bytea::automerge', longList(1e5));
});

test('every file is compiled with the sanitizers if they were asked for, and otherwise none', () => {
  assert.notEqual(COMMANDS.length, 0);
  for (const { command } of COMMANDS)
    assert.equal(command.includes(' -fsanitize=address,undefined '), Boolean(process.env.SANITIZE), command);
});

test('no file is compiled for a particular processor', () => {
  assert.notEqual(COMMANDS.length, 0);
  for (const { command } of COMMANDS) assert.doesNotMatch(command, / -m(arch|cpu|avx|sse|bmi|popcnt|sha)/);
});

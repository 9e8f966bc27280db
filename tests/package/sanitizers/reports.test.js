// A sanitizer's report fails the run and is shown, even where no test notices that a process died.
import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import { readFileSync } from 'node:fs';
import { test } from 'node:test';
import { newDatabase } from '../../support/database.js';

execFileSync('cmake', ['--build', process.env.EXTENSION_BUILD, '--target', 'faults']);

function provoke(place, call) {
  const command = ['node', 'tests/package/sanitizers/provoke.js', place, call];
  const result = spawnSync('scripts/with-server', command, { encoding: 'utf8' });
  assert.equal(result.stdout, 'provoked\n', result.stderr);
  return result;
}

test('a run without a fault passes', () => {
  const { status, stderr } = provoke('backend', 'read_of_four(3) + shift_one(3)');
  assert.equal(status, 0, stderr);
});

const OVERFLOW = /AddressSanitizer: heap-buffer-overflow.*faults\.cpp/s;
for (const [place, call, ...expected] of [
  ['backend', 'read_of_four(4)', OVERFLOW],
  ['backend', 'shift_one(40)', /faults\.cpp.*runtime error: shift exponent 40/],
  ['parallel worker', 'read_of_four(4)', OVERFLOW, /ParallelWorkerMain/],
  ['replication worker of another server', 'read_of_four(4)', OVERFLOW, /CopyFrom/],
]) {
  test(`${call} in a ${place} fails the run`, () => {
    const { status, stderr } = provoke(place, call);
    assert.equal(status, 1);
    for (const pattern of expected) assert.match(stderr, pattern);
  });
}

test("ASan's runtime is in the server, and not in its clients", async () => {
  const db = await newDatabase();
  assert.match(await db.value("SELECT pg_read_file('/proc/self/maps')"), /libasan/);
  assert.doesNotMatch(readFileSync('/proc/self/maps', 'utf8'), /libasan/);
});

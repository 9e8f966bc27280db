// The adapter's tests again, on the next version of automerge-repo.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { test } from 'node:test';

const env = {
  ...process.env,
  NODE_OPTIONS: `--import=${import.meta.resolve('./repo-2.6.js')}`,
  // Otherwise Node takes the child for a part of this run, and runs nothing.
  NODE_TEST_CONTEXT: undefined,
};

const FILES = [
  'store/adapter',
  'store/closing',
  'store/following',
  'store/import',
  'store/sync-servers',
  'clients/refusals',
];

for (const name of FILES) {
  test(`${name}.test.js passes on automerge-repo 2.6`, () => {
    const args = ['--test-reporter=tap', `tests/${name}.test.js`];
    const { status, stdout, stderr } = spawnSync(process.execPath, args, {
      env,
      encoding: 'utf8',
      timeout: 600_000,
    });
    assert.equal(status, 0, stdout + stderr);
    // On 2.5 some are skipped.
    assert.match(stdout, /^# pass [1-9].*^# skipped 0$/ms);
  });
}

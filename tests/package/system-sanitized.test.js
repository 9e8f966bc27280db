// The system's server has other libraries than conda-forge's, and ASan has to start before them.
import assert from 'node:assert/strict';
import { spawnSync } from 'node:child_process';
import { test } from 'node:test';
import { setUp } from '../support/setup.js';
import { major, PG_CONFIG } from './system.js';

setUp(`need postgresql-server-dev-${major}`);

test("the SQL tests pass under the sanitizers in the system's server", () => {
  const env = { ...process.env, PG_CONFIG, SANITIZE: '1' };
  const { status, stdout, stderr } = spawnSync('scripts/with-server', ['scripts/test-sql'], { env });
  assert.equal(status, 0, `${stdout}${stderr}`);
});

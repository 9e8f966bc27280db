// automerge-repo's own tests for storage adapters. They are written for Vitest, which adapter.test.js starts.
import { runStorageAdapterTests } from '@automerge/automerge-repo/helpers/tests/storage-adapter-tests.js';
import pg from 'pg';
import { PostgresStorageAdapter } from 'pg-automerge-repo';

runStorageAdapterTests(async () => {
  const pool = new pg.Pool();
  await pool.query('TRUNCATE automerge_store.key_values');
  return { adapter: new PostgresStorageAdapter(pool), teardown: () => pool.end() };
});

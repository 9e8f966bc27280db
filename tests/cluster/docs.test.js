// Runs the ```sql blocks of each page in order, in a database of its own. A ```text block straight after one
// is what psql prints for it. A block that cannot run alone is fenced as ```pgsql, and has a test elsewhere.
import { readdirSync } from 'node:fs';
import { test } from 'node:test';
import { newDatabase } from '../support/database.js';
import { assertBlocksRun, blocksOf, createsExtension } from '../support/pages.js';

for (const page of [
  'README.md',
  ...readdirSync('docs')
    .filter((name) => name.endsWith('.md'))
    .map((name) => `docs/${name}`),
]) {
  const blocks = blocksOf(page);
  if (blocks.length === 0) continue;
  test(page, async () => {
    const db = await newDatabase();
    if (createsExtension(blocks)) await db.query('DROP EXTENSION pg_automerge');
    assertBlocksRun(blocks, db);
  });
}

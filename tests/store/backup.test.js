// The store through pg_dump and pg_restore.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { after, test } from 'node:test';
import { newDatabase } from '../support/database.js';
import { fillStore, newStore, save, stored, storeRows } from '../support/store.js';

const folder = mkdtempSync(`${tmpdir()}/store-backup.`);
after(() => rmSync(folder, { recursive: true }));

const source = await newStore();
const { withheld, typist } = await fillStore(source);
const original = await storeRows(source);

for (const [format, restore] of Object.entries({
  plain: ['psql', '-Xq', '-vON_ERROR_STOP=1', '-f'],
  directory: ['pg_restore', '--exit-on-error', '-j2'],
})) {
  test(`dump and restore: ${format}`, async () => {
    const target = await newDatabase();
    await target.query('DROP EXTENSION pg_automerge');
    execFileSync('pg_dump', ['-F', format, '-f', `${folder}/${format}`, source.database]);
    execFileSync(restore[0], ['-d', target.database, ...restore.slice(1), `${folder}/${format}`]);
    assert.deepEqual(await storeRows(target), original);

    await save(target, 'doc', withheld.bytes);
    assert.deepEqual((await stored(target, 'doc')).heads, typist.doc.getHeads());
    await target.refusal('55000', "SELECT automerge_store.save('gone', $1::bytea)", typist.save());
  });
}

// The store through pg_dump and pg_restore.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { after, test } from 'node:test';
import { actorId, Writer } from '../support/changes.js';
import { newDatabase } from '../support/database.js';
import { Random } from '../support/random.js';
import { newStore, save, stored } from '../support/store.js';
import { startingDocument, Typist } from '../support/typist.js';

const TABLES = ['documents', 'state', 'folded', 'log', 'orphans', 'rejected', 'key_values'];
const folder = mkdtempSync(`${tmpdir()}/store-backup.`);
after(() => rmSync(folder, { recursive: true }));

async function rowsOf(db) {
  const tables = {};
  for (const name of TABLES) tables[name] = await db.rows(`SELECT * FROM automerge_store.${name} ORDER BY 1`);
  return tables;
}

const random = new Random(0);
const typist = new Typist(random, startingDocument(random, 30_000));
const source = await newStore();
await save(source, 'doc', typist.save());
const [logged, withheld, orphan] = [0, 1, 2].map(() => typist.type());
const invalid = new Writer(actorId(1)).change(
  [{ action: 'set', obj: `9@${actorId(2)}`, key: 'k', value: 1 }],
  {
    deps: [logged.hash],
  },
);
for (const input of [invalid, logged.bytes, orphan.bytes]) await save(source, 'doc', input);
await source.query("SELECT automerge_store.remove('gone'), automerge_store.put_value('{a,b}', '\\x01')");
const original = await rowsOf(source);
for (const name of TABLES) assert.notEqual(original[name].length, 0, name);

for (const [format, restore] of Object.entries({
  plain: ['psql', '-Xq', '-vON_ERROR_STOP=1', '-f'],
  directory: ['pg_restore', '--exit-on-error', '-j2'],
})) {
  test(`dump and restore: ${format}`, async () => {
    const target = await newDatabase();
    await target.query('DROP EXTENSION pg_automerge');
    execFileSync('pg_dump', ['-F', format, '-f', `${folder}/${format}`, source.database]);
    execFileSync(restore[0], ['-d', target.database, ...restore.slice(1), `${folder}/${format}`]);
    assert.deepEqual(await rowsOf(target), original);

    await save(target, 'doc', withheld.bytes);
    assert.deepEqual((await stored(target, 'doc')).heads, typist.doc.getHeads());
    await target.refusal('55000', "SELECT automerge_store.save('gone', $1::bytea)", typist.save());
  });
}

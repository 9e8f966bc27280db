// Documents through pg_dump, pg_restore and COPY.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { after, test } from 'node:test';
import { newDatabase } from '../support/database.js';
import { addRows, assertWritable, LONG, SCHEMA, snapshot } from '../support/sample-data.js';

const folder = mkdtempSync(`${tmpdir()}/backup.`);
after(() => rmSync(folder, { recursive: true }));

const run = (program, args, input) =>
  execFileSync(program, args, { input, stdio: 'pipe', maxBuffer: 2 ** 28 });
const psql = (db, args, input) =>
  run('psql', ['-Xq', '-vON_ERROR_STOP=1', '-vVERBOSITY=verbose', ...args, db.database], input);

const source = await newDatabase();
await source.query(SCHEMA);
await addRows(source);
const original = await snapshot(source);

const dump = (...options) => run('pg_dump', [...options, source.database]);
const restore = (db, options, input) =>
  run('pg_restore', ['--exit-on-error', '-d', db.database, ...options], input);

for (const [format, copyTo] of Object.entries({
  plain: (db) => psql(db, [], dump()),
  'plain with INSERT statements': (db) => psql(db, [], dump('--inserts')),
  custom: (db) => restore(db, [], dump('-Fc')),
  parallel: (db) => {
    dump('-Fd', '-j2', '-f', `${folder}/parallel`);
    restore(db, ['-j2', `${folder}/parallel`]);
  },
})) {
  test(`dump and restore: ${format}`, async () => {
    const target = await newDatabase();
    await target.query('DROP EXTENSION pg_automerge');
    copyTo(target);
    assert.deepEqual(await snapshot(target), original);
    await assertWritable(target);
  });
}

async function emptyTarget() {
  const target = await newDatabase();
  await target.query(SCHEMA);
  return target;
}

const copyOut = (what, format) => psql(source, ['-c', `COPY ${what} TO STDOUT (FORMAT ${format})`]);
const copyIn = (db, table, format, data) =>
  psql(db, ['-c', `COPY ${table} FROM STDIN (FORMAT ${format})`], data);

for (const format of ['text', 'csv', 'binary']) {
  test(`COPY as ${format} round-trips`, async () => {
    const target = await emptyTarget();
    for (const table of ['docs', 'shelves']) copyIn(target, table, format, copyOut(table, format));
    assert.deepEqual(await snapshot(target), original);
    await assertWritable(target);
  });

  test(`COPY as ${format} refuses a damaged document`, async () => {
    const target = await emptyTarget();
    const damaged = `(SELECT id, set_bit(doc::bytea, 9000, 1 - get_bit(doc::bytea, 9000)), note FROM docs WHERE id = ${LONG})`;
    assert.throws(
      () => copyIn(target, 'docs', format, copyOut(damaged, format)),
      /22P02: invalid automerge document/,
    );
  });
}

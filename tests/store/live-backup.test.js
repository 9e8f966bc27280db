// A live table through pg_dump and logical replication. tests/cluster/upgrade.test.js has pg_upgrade.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { after, test } from 'node:test';
import { newDatabase } from '../support/database.js';
import { eventually } from '../support/eventually.js';
import { assertMirrored, connectUsers, createNotes, fillNotes, newNotes } from '../support/live.js';
import { Random, seeds } from '../support/random.js';
import { newServer } from '../support/server.js';
import { newStore } from '../support/store.js';

const folder = mkdtempSync(`${tmpdir()}/live-backup.`);
after(() => rmSync(folder, { recursive: true }));

for (const partitioned of [false, true]) {
  for (const [format, [program, ...options]] of Object.entries({
    plain: ['psql', '-Xq', '-vON_ERROR_STOP=1', '-f'],
    directory: ['pg_restore', '--exit-on-error', '-j4'],
  })) {
    test(`dump and restore: ${format}${partitioned ? ', partitioned' : ''}`, async () => {
      const users = await newNotes({ partitioned });
      const assertCopy = await fillNotes(users);
      const file = `${folder}/${users.root.database}`;
      execFileSync('pg_dump', ['-F', format, '-f', file, users.root.database]);
      const target = await newDatabase();
      await target.query(
        'DROP EXTENSION pg_automerge; ALTER DEFAULT PRIVILEGES GRANT SELECT ON TABLES TO PUBLIC',
      );
      const restore = (...more) =>
        execFileSync(program, ['-d', target.database, ...more, ...options, file], { stdio: 'pipe' });
      restore();
      if (format === 'directory' && !partitioned) restore('--clean');
      await assertCopy(target);
    });
  }
}

/** The entries of an archive. Only with -v do they say what they depend on. */
function entriesOf(file, option) {
  const list = execFileSync('pg_restore', ['-l', option, file], { encoding: 'utf8', stdio: 'pipe' });
  return [...list.matchAll(/^((\d+); .*)(?:\n;\s+depends on: (.*))?/gm)].map(([, line, id, needs]) => ({
    line,
    id,
    needs: needs?.split(' ') ?? [],
    isData: line.includes(' TABLE DATA '),
  }));
}

/** A list in an order that a parallel restore may take, if the partitions are the slowest to load. */
function parallelOrder(file, random) {
  const order = entriesOf(file, '--section=pre-data');
  const waiting = random.shuffled(
    entriesOf(file, '-v').filter(({ id }) => !order.some((first) => first.id === id)),
  );
  // To wait for a table is to wait for its data, and a partitioned table has none.
  const awaits = (entry, other) =>
    entry.needs.includes(other.id) || (!entry.isData && other.isData && entry.needs.includes(other.needs[0]));
  while (waiting.length > 0) {
    const ready = waiting.filter((entry) => !waiting.some((other) => awaits(entry, other)));
    const next = ready.find(
      ({ line }) => !/TABLE DATA public notes_(acme|rest)/.test(line) || random.chance(5),
    );
    order.push(...waiting.splice(waiting.indexOf(next ?? ready[0]), 1));
  }
  return order.map(({ line }) => `${line}\n`).join('');
}

async function copyInParallelOrder(source, random, options = []) {
  const file = `${folder}/${source.database}`;
  execFileSync('pg_dump', ['-Fc', ...options, '-f', file, source.database]);
  writeFileSync(`${file}.list`, parallelOrder(file, random));
  const target = await newDatabase();
  await target.query('DROP EXTENSION pg_automerge');
  execFileSync('pg_restore', ['-d', target.database, '--exit-on-error', '-L', `${file}.list`, file], {
    stdio: 'pipe',
  });
  for (const table of ['notes', 'notes_automerge_state', 'notes_automerge_log']) {
    const sql = `SELECT t::text FROM ${table} t ORDER BY 1`;
    assert.deepEqual(await target.rows(sql), await source.rows(sql));
  }
  return target;
}

for (const seed of seeds(3)) {
  test(`partitions may be restored after the table's triggers, seed ${seed}`, async () => {
    const users = await newNotes({ partitioned: true });
    const assertCopy = await fillNotes(users);
    await users.stranger.create({ workspace: 'other' });
    const options = [[], ['--load-via-partition-root'], ['--inserts']][seed % 3];
    await assertCopy(await copyInParallelOrder(users.root, new Random(seed), options));
  });
}

test('restored rows may land in other partitions, as with the hash of an enum', async () => {
  const db = await newStore();
  const labels = Array.from({ length: 50 }, (_, index) => `'${index}'`);
  await db.query(`
    CREATE TYPE kind AS ENUM (${labels});
    CREATE TABLE notes (id text, kind kind, edited_at timestamptz, PRIMARY KEY (id, kind)) PARTITION BY HASH (kind);
    CREATE TABLE notes_acme PARTITION OF notes FOR VALUES WITH (MODULUS 2, REMAINDER 0);
    CREATE TABLE notes_rest PARTITION OF notes FOR VALUES WITH (MODULUS 2, REMAINDER 1);
    SELECT automerge_store.attach('notes', mirror => '{kind}', edited_at => 'edited_at');
    INSERT INTO notes SELECT kind, kind FROM unnest(enum_range(NULL::kind)) AS kind`);
  for (const seed of seeds(3)) await copyInParallelOrder(db, new Random(seed), ['--load-via-partition-root']);
});

test("rows get documents under a dump's settings, as in a migration that was made from one", async () => {
  const { owner, editor } = await newNotes({ partitioned: true });
  const insert = (id, workspace) =>
    `SET check_function_bodies = off; INSERT INTO notes (id, workspace) VALUES ('${id}', '${workspace}');`;
  await owner.query(`CREATE TABLE notes_new PARTITION OF notes FOR VALUES IN ('new');
                     ${insert('old', 'acme')} ${insert('new', 'new')}`);
  // Even a table that looks half restored lets only its owner past the triggers.
  await owner.query('DROP TRIGGER automerge_truncate ON notes_acme');
  await editor.query(insert('other', 'acme'));
  assert.equal(await assertMirrored(owner), 3);
});

test('logical replication, and then a move to the subscriber', async () => {
  const [source, target] = [newServer({ settings: { wal_level: 'logical' } }).start(), newServer().start()];
  const [publisher, subscriber] = [await source.connect(), await target.connect()];
  await publisher.query('CREATE EXTENSION pg_automerge_store CASCADE');
  const users = await connectUsers(publisher, await createNotes(publisher));
  const early = await users.editor.create();
  await users.editor.save(early.id, early.type('a'));
  const schema = source
    .run('pg_dumpall', '--schema-only', '-U', 'postgres')
    .replace('CREATE ROLE postgres;', '');
  execFileSync('psql', ['-Xq', '-vON_ERROR_STOP=1', '-h', target.host], { input: schema });
  await publisher.query('CREATE PUBLICATION notes FOR TABLES IN SCHEMA public');
  await subscriber.query(
    `CREATE SUBSCRIPTION notes CONNECTION 'host=${source.host} dbname=postgres' PUBLICATION notes`,
  );
  const copy = await connectUsers(subscriber, users.roles);
  await eventually(async () => assert.equal((await copy.viewer.content(early.id)).body, 'aOnce'));
  await eventually(async () =>
    assert.ok(await subscriber.value("SELECT every(srsubstate = 'r') FROM pg_subscription_rel")),
  );

  const assertCopy = await fillNotes(users);
  await users.editor.rows('DELETE FROM notes WHERE id = $1', early.id);
  await eventually(async () => assert.equal(await copy.viewer.load(early.id), null));
  await subscriber.query('DROP SUBSCRIPTION notes');
  await assertCopy(subscriber);
});

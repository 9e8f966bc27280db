// A live table through pg_dump and logical replication. tests/cluster/upgrade.test.js has pg_upgrade.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { mkdtempSync, rmSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { after, test } from 'node:test';
import { newDatabase } from '../support/database.js';
import { eventually } from '../support/eventually.js';
import { connectUsers, createNotes, fillNotes, newNotes } from '../support/live.js';
import { newServer } from '../support/server.js';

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

// Changing the schema around a live table.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as Automerge from '@automerge/automerge';
import { assertMirrored, ATTACH, Client, newNotes, tablesLike } from '../support/live.js';

test('other tables are left alone, and a live one stays out of inheritance', async () => {
  const { root, viewer } = await newNotes();
  await root.refusal('0A000', 'CREATE TABLE child () INHERITS (notes)');
  await root.query(`
    CREATE TABLE plain ();
    CREATE FUNCTION fire() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN RETURN NULL; END';
    CREATE TRIGGER automerge_part_state AFTER INSERT ON plain EXECUTE FUNCTION fire();
    DROP FUNCTION fire CASCADE;
    REVOKE SELECT ON pg_trigger, pg_class FROM PUBLIC`);
  assert.equal(await tablesLike(root, 'plain'), 1);
  await viewer.query('CREATE TEMP TABLE own (); ALTER TABLE own ADD n integer; DROP TABLE own');
});

test('a partition that is left half detached keeps its documents', async () => {
  const { root } = await newNotes({ partitioned: true });
  const client = await root.create({ extra: 1 });
  await root.query('DROP TABLE notes_rest');
  await root.refusal('55000', 'ALTER TABLE notes DETACH PARTITION notes_acme CONCURRENTLY');
  await root.query(`
    CREATE TABLE notes_new PARTITION OF notes FOR VALUES IN ('new');
    SELECT automerge_store.detach('notes');
    ALTER TABLE notes DETACH PARTITION notes_acme FINALIZE;
    ALTER TABLE notes ATTACH PARTITION notes_acme FOR VALUES IN ('acme');
    ${ATTACH}`);
  assert.equal((await root.content(client.id)).extra, 1);
});

test('renaming changes nothing for clients, and dropping is followed or refused', async () => {
  const { root, owner, editor, roles } = await newNotes();
  const client = await editor.create();
  await owner.query(
    'ALTER TABLE notes RENAME title TO heading; ALTER TABLE notes RENAME TO pages; ALTER TABLE pages DROP creator',
  );
  await root.query(
    'CREATE SCHEMA moved; GRANT USAGE ON SCHEMA moved TO PUBLIC; ALTER TABLE pages SET SCHEMA moved',
  );
  editor.table = 'moved.pages';
  await editor.save(client.id, client.set({ title: 'Renamed' }));
  assert.equal((await editor.note(client.id)).heading, 'Renamed');
  await root.query(`SELECT automerge_store.attach('moved.pages', '{heading}'); UPDATE moved.pages SET heading = 'Again';
                    ALTER TABLE moved.pages OWNER TO ${roles.admin}`);
  assert.equal((await editor.content(client.id)).title, 'Again');
  assert.deepEqual(await owner.rows('TABLE moved.notes_automerge_folded').catch(() => []), []);

  for (const what of ['ALTER TABLE moved.pages DROP heading', 'DROP TABLE moved.notes_automerge_log']) {
    assert.ok((await root.refusal('2BP01', what)).hint);
    assert.match((await root.refusal('2BP01', `${what} CASCADE`)).hint, /detach/);
  }
  await root.refusal('0A000', 'ALTER TABLE moved.pages SET UNLOGGED');
  for (const drop of ['TABLE moved.pages', 'SCHEMA moved CASCADE', `OWNED BY ${roles.admin}`]) {
    await root.query(`BEGIN; DROP ${drop}`);
    assert.equal(await tablesLike(root, 'notes'), 0);
    await root.query('ROLLBACK');
  }
});

test('partitions come and go with their documents', async () => {
  const { root } = await newNotes({ partitioned: true });
  const [acme, other] = [await root.create(), await root.create({ workspace: 'other' })];
  await root.query(`
    CREATE TABLE notes_new PARTITION OF notes FOR VALUES IN ('new');
    INSERT INTO notes_new (id, workspace) VALUES ('direct', 'new');
    CREATE TABLE notes_old (LIKE notes INCLUDING ALL);
    INSERT INTO notes_old (id, workspace, title) VALUES ('brought', 'old', 'T'), ('direct', 'old', 'twin')`);
  const attach = "ALTER TABLE notes ATTACH PARTITION notes_old FOR VALUES IN ('old')";
  await root.refusal('23505', attach);
  await root.query(
    `DELETE FROM notes_old WHERE id = 'direct'; ${attach}; UPDATE notes_rest SET title = 'In the partition'`,
  );
  assert.equal(await assertMirrored(root), 4);

  await root.refusal('55000', 'ALTER TABLE notes DETACH PARTITION notes_new');
  await root.query(
    'TRUNCATE notes_new; ALTER TABLE notes DETACH PARTITION notes_new; TRUNCATE notes_new; DROP TABLE notes_acme',
  );
  await root.refusesSave('55000', acme.id, acme.whole());
  assert.deepEqual(
    await root.value('SELECT array_agg(id ORDER BY id) FROM notes_automerge_folded'),
    [other.id, 'brought'].sort(),
  );
});

test('names that need quoting, and names of the greatest length', async () => {
  const { root } = await newNotes();
  const column = `O'Neil "{x}" %s $1 \\`;
  const quoted = root.escapeIdentifier(column);
  await root.query(`CREATE SCHEMA "My {state} schema"; SET standard_conforming_strings = off`);
  for (const name of ["it's {table} %I", `${'é'.repeat(31)}a`, `${'é'.repeat(31)}b`]) {
    root.table = `"My {state} schema".${root.escapeIdentifier(name)}`;
    await root.query(
      `CREATE TABLE ${root.table} ("the {id}" text PRIMARY KEY, ${quoted} text, "select" text, "At" timestamptz)`,
    );
    await root.rows(`SELECT automerge_store.attach($1, ARRAY[$2], '{select}', 'At')`, root.table, column);
    const client = new Client(Automerge.from({ [column]: 'a', select: '' }), "'; --");
    await root.save(client.id, client.whole());
    await root.save(client.id, client.set({ [column]: 'b', select: 'lags' }));
    await root.query(`UPDATE ${root.table} SET ${quoted} = ${quoted} || 'c'`);
    await root.fold(client.id);
    assert.deepEqual(await root.content(client.id), { [column]: 'bc', select: 'lags' });
    assert.equal(await root.value(`SELECT "select" FROM ${root.table}`), 'lags');
    await root.query(`TRUNCATE ${root.table}`);
  }
  await root.query('DROP SCHEMA "My {state} schema" CASCADE');
});

test('a part that its owner has altered is an error, and ends no backend', async () => {
  const { owner } = await newNotes();
  const client = await owner.create();
  await owner.save(client.id, client.type('a'));
  for (const [code, damage] of [
    ['42804', 'CREATE INDEX ON notes_automerge_summary (length(content))'],
    ['42804', 'ALTER TABLE notes_automerge_summary ALTER content TYPE integer USING 1'],
    ['42804', 'ALTER TABLE notes_automerge_state ALTER heads DROP DEFAULT, ALTER heads TYPE integer USING 1'],
    ['42P17', 'ALTER TABLE notes_automerge_log DISABLE ROW LEVEL SECURITY'],
    ['XX000', 'UPDATE notes_automerge_summary SET content = substr(content, 1, 20)'],
  ]) {
    await owner.query(`BEGIN; ${damage}`);
    await owner.refusesSave(code, client.id, client.fork().type('b'));
    await owner.query('ROLLBACK');
  }
});

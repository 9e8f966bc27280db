// Attaching and detaching a table.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { test } from 'node:test';
import * as Automerge from '@automerge/automerge';
import { newDatabase } from '../support/database.js';
import { assertHidden, assertMirrored, ATTACH, Client, newNotes, tablesLike, User } from '../support/live.js';
import { fillStore, save, storeRows } from '../support/store.js';

test('attach makes a document for each row, whatever the type of its id', async () => {
  const { root } = await newNotes();
  await root.query(`
    CREATE TABLE old (number bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY, title text, due timestamptz, at timestamptz);
    INSERT INTO old (title, due) SELECT 'T' || i, '2020-01-01 00:00:00.123456Z' FROM generate_series(1, 300) i;
    SELECT automerge_store.attach('old', '{title, due}', edited_at => 'at');
    INSERT INTO old (title) VALUES ('new')`);
  const agreeing = `SELECT count(at)::int FROM old, automerge_store.document(number::text, 'old') AS doc
    WHERE doc->>'title' = title AND (doc->>'due')::timestamptz IS NOT DISTINCT FROM due`;
  assert.equal(await root.value(agreeing), 301);
  root.table = 'old';
  await root.save('007', (await Client.open(root, '7')).set({ title: 'Bond' }));
  assert.equal(await root.value('SELECT title FROM old WHERE number = 7'), 'Bond');
});

test('attach refuses what cannot work', async () => {
  const { root, editor } = await newNotes();
  await root.query(`CREATE VIEW seen AS TABLE notes; CREATE TEMP TABLE brief (id text PRIMARY KEY);
    CREATE TABLE keyless (id text); CREATE TABLE twice AS SELECT 'a' AS id FROM generate_series(1, 2); CREATE INDEX ON twice (id)`);
  for (const [code, call] of [
    ['42809', "attach('seen')"],
    ['42809', "attach('brief')"],
    ['22023', "attach('keyless')"],
    ['23505', "attach('twice')"],
    ['42703', "attach('notes', '{absent}')"],
    ['22023', "attach('notes', '{title}', '{title}')"],
    ['22023', "attach('notes', '{id}')"],
    ['22023', "attach('notes', '{search}')"],
    ['22023', "attach('notes', edited_at => 'title')"],
    ['22023', "attach('notes', max_bytes => 0)"],
    ['42809', "detach('members')"],
    ['42809', "save('a', '', of => 'members')"],
  ]) {
    await root.refusal(code, `SELECT automerge_store.${call}`);
  }
  for (const call of ['attach', 'detach'])
    await editor.refusal('42501', `SELECT automerge_store.${call}('notes')`);
});

test('attach again changes the options: a new column takes its key, or gives it', async () => {
  const { owner } = await newNotes();
  const [has, lacks] = [await owner.create({ color: 'red' }), await owner.create()];
  await owner.save(has.id, has.type('Typed '));
  await owner.query(`ALTER TABLE notes ADD color text DEFAULT 'grey';
    SELECT automerge_store.attach('notes', '{color, body}');
    UPDATE notes SET title = 'plain now'`);
  assert.deepEqual(await owner.note(has.id, 'color, body'), { color: 'red', body: 'Typed Once' });
  assert.deepEqual(await owner.content(lacks.id), {
    workspace: 'acme',
    title: 'Plan',
    body: 'Once',
    color: 'grey',
  });
  await assertMirrored(owner, ['color', 'body']);
  assert.equal(await tablesLike(owner, 'notes'), 8);
});

test('detach keeps the documents for the next attach, or drops them', async () => {
  const { owner, stranger } = await newNotes();
  const [client, gone] = [await owner.create({ status: 'open', extra: 1 }), await owner.create()];
  await owner.save(client.id, client.type('Typed '));
  await owner.query("SELECT automerge_store.detach('notes')");
  assert.match(owner.notices.join(), /documents of public.notes are kept in public.notes_automerge_folded/);
  assert.equal(
    await owner.value("SELECT count(*)::int FROM pg_trigger WHERE tgrelid = 'notes'::regclass"),
    0,
  );
  assert.deepEqual(await stranger.rows('TABLE notes_automerge_folded'), []);
  await owner.query(`DELETE FROM notes WHERE id = '${gone.id}';
    UPDATE notes SET body = body || '!', status = NULL; INSERT INTO notes (workspace) VALUES ('acme'); ${ATTACH}`);
  assert.deepEqual(await owner.content(client.id), {
    workspace: 'acme',
    title: 'Plan',
    body: 'Typed Once!',
    extra: 1,
  });
  assert.equal(await assertMirrored(owner), 2);
  await owner.refusesSave('55000', gone.id, gone.whole());

  await owner.query("SELECT automerge_store.detach('notes', drop_documents => true)");
  assert.equal(await tablesLike(owner, 'notes'), 1);
});

test('detach remembers the id and the keys, and leaves no column behind its documents', async () => {
  const { root } = await newNotes();
  root.table = 'pages';
  await root.query(`
    CREATE TABLE pages (slug serial PRIMARY KEY, id text UNIQUE, title text, body varchar(5));
    SELECT automerge_store.attach('pages', '{title}', '{body}', id_column => 'id');
    ALTER TABLE pages RENAME title TO heading`);
  const client = await root.create();
  await root.save(client.id, client.type('Too long '));
  assert.match(
    (await root.refusal('22001', "SELECT automerge_store.detach('pages')")).where,
    new RegExp(client.id),
  );
  await root.query(
    "SELECT automerge_store.attach('pages', '{heading}'), automerge_store.detach('pages'); ALTER TABLE pages ALTER body TYPE text",
  );
  await root.refusal('22023', "SELECT automerge_store.attach('pages', id_column => 'slug')");
  await root.query("SELECT automerge_store.attach('pages', '{heading}', '{body}')");
  await root.save(client.id, client.set({ title: 'Kept' }));
  assert.deepEqual(await root.note(client.id, 'heading, body'), { heading: 'Kept', body: 'Too long Once' });
});

/** A live table `pages` with one document, made by its owner. */
async function newPage(columns, options, fields) {
  const { owner } = await newNotes();
  owner.table = 'pages';
  const attach = `SELECT automerge_store.attach('pages', ${options})`;
  await owner.query(`CREATE TABLE pages (id text PRIMARY KEY, ${columns}); ${attach}`);
  const client = new Client(Automerge.from(fields));
  await owner.save(client.id, client.whole());
  return { owner, client, attach, detach: "SELECT automerge_store.detach('pages')" };
}

test('a column that replaces another of its name is a new one, and takes its key', async () => {
  const { owner, client, attach, detach } = await newPage('title text', "'{title}'", { title: 'Kept' });
  for (const removal of [
    'ALTER TABLE pages RENAME title TO old_title',
    `${detach}; ALTER TABLE pages DROP title`,
    `${detach}; ALTER TABLE pages RENAME title TO older_title`,
  ]) {
    await owner.query(`${removal}; ALTER TABLE pages ADD title varchar(200) DEFAULT 'Blank'; ${attach}`);
    assert.deepEqual(await owner.note(client.id, 'title'), { title: 'Kept' });
    assert.deepEqual(await owner.content(client.id), { title: 'Kept' });
  }
});

test('adopting keeps what SQL has written to a detached table', async () => {
  const { owner, client, detach } = await newPage('title text', "'{title}'", { title: 'Old' });
  await owner.query(
    `${detach}; UPDATE pages SET title = 'New'; INSERT INTO pages VALUES ('moved', 'Of the row')`,
  );
  const root = await User.open(owner);
  await save(root, 'moved', Automerge.save(Automerge.from({ title: 'Of the store' })));
  await root.query("SELECT automerge_store.attach('pages', '{title}', adopt => true)");
  assert.deepEqual(await owner.content(client.id), { title: 'New' });
  assert.deepEqual(await owner.content('moved'), { title: 'Of the store' });
  await assertMirrored(owner, ['title']);
});

test('attach does not guess at the successor of an id column', async () => {
  const { owner, client, attach, detach } = await newPage('slug text UNIQUE', "'{}'", { title: 'Kept' });
  await owner.query(
    `${detach}; UPDATE pages SET slug = id; ALTER TABLE pages DROP id, ADD id serial PRIMARY KEY`,
  );
  await owner.refusal('22023', attach);
  await owner.query("SELECT automerge_store.attach('pages', id_column => 'slug')");
  assert.deepEqual(await owner.content(client.id), { title: 'Kept' });
});

test('a column keeps its key through a new name and type, and gives it its new value', async () => {
  const { owner, client, detach } = await newPage('price numeric(6, 2)', "'{price}'", { price: 1.5 });
  await owner.query(`${detach};
    ALTER TABLE pages ALTER price TYPE integer USING price * 100;
    ALTER TABLE pages RENAME price TO cents;
    SELECT automerge_store.attach('pages', '{cents}')`);
  await client.pull(owner);
  assert.deepEqual(client.doc, { price: 150 });
  await owner.save(client.id, client.set({ price: 99 }));
  assert.deepEqual(await owner.note(client.id, 'cents'), { cents: 99 });
});

test('a restored table that was detached knows its columns, though their numbers have changed', async () => {
  const { owner, client, attach, detach } = await newPage('gone text, a text, b text', "'{a, b}'", {
    a: 'A',
    b: 'B',
  });
  await owner.query(`ALTER TABLE pages DROP gone; ${detach}; UPDATE pages SET a = 'Edited'`);
  const copy = await User.open(await newDatabase());
  copy.table = 'pages';
  const dump = execFileSync('pg_dump', [owner.database]);
  execFileSync('psql', ['-Xq', '-vON_ERROR_STOP=1', copy.database], { input: dump });
  await copy.query(attach);
  assert.deepEqual(await copy.content(client.id), { a: 'Edited', b: 'B' });
});

test("attach again gives the documents an enum's renamed value", async () => {
  const { owner, client, detach } = await newPage('title text', "'{title}'", { status: 'open' });
  await owner.query(`
    CREATE TYPE status AS ENUM ('open');
    ALTER TABLE pages ADD status status;
    SELECT automerge_store.attach('pages', '{status}');
    ALTER TYPE status RENAME VALUE 'open' TO 'todo';
    SELECT automerge_store.attach('pages', '{status}');
    ${detach};
    SELECT automerge_store.attach('pages', '{status}')`);
  assert.deepEqual(await owner.content(client.id), { status: 'todo' });
});

test('a lagging column that is behind never overwrites its key', async () => {
  const { owner, client, attach, detach } = await newPage('body text NOT NULL', "lagging => '{body}'", {
    body: 'Secret',
  });
  await owner.save(
    client.id,
    client.change((doc) => delete doc.body),
  );
  await owner.query(attach);
  await owner.refusal('23502', detach);
  assert.deepEqual(await owner.content(client.id), {});

  await owner.query(`
    CREATE FUNCTION cut() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN new.body := left(new.body, 4); RETURN new; END';
    CREATE TRIGGER cut BEFORE UPDATE ON pages FOR EACH ROW EXECUTE FUNCTION cut()`);
  await owner.save(client.id, client.set({ body: 'Long text' }));
  await owner.query(attach);
  assert.match((await owner.refusal('55000', detach)).message, /^column "body" .* a trigger changes it/);
  assert.deepEqual(await owner.note(client.id, 'body'), { body: 'Long' });
  assert.deepEqual(await owner.content(client.id), { body: 'Long text' });
});

test('one step moves the built-in store into a live table, even once it has row security', async () => {
  const { root, stranger } = await newNotes();
  const { withheld, typist } = await fillStore(root);
  const listed = new Client(Automerge.from({ title: 'From the store' }), 'listed');
  await save(root, listed.id, listed.whole());
  await root.query(`
    SELECT automerge_store.detach('notes', true);
    ALTER TABLE notes ALTER workspace SET DEFAULT 'acme', FORCE ROW LEVEL SECURITY;
    INSERT INTO notes (id, title, status) VALUES ('listed', 'From the row', 'open');
    ALTER TABLE automerge_store.state ENABLE ROW LEVEL SECURITY;
    SELECT automerge_store.attach('notes', '{title, status}', adopt => true);
    ALTER TABLE automerge_store.state DISABLE ROW LEVEL SECURITY`);
  assert.deepEqual(Object.values(await storeRows(root)).flat(), []);
  assert.deepEqual(await root.content('listed'), { title: 'From the store', status: 'open' });
  assert.deepEqual((await root.save('doc', withheld.bytes)).heads, typist.doc.getHeads());
  assert.equal(await assertMirrored(root, ['title', 'status']), 2);
  await root.refusesSave('55000', 'gone', typist.save());
  assert.equal((await root.rows("SELECT FROM automerge_store.values_under('{a}', 'notes')")).length, 1);
  await assertHidden(stranger, 'doc');
});

// A database with what users build around documents, for the tests that carry one somewhere else.
import assert from 'node:assert/strict';
import { eventually } from './eventually.js';
import { randomHistory } from './history.js';
import { Random } from './random.js';
import { content } from './reference.js';
import { startingDocument, Typist } from './typist.js';

export const SCHEMA = `
  -- pg_upgrade creates domains before casts, so the constraint has to name the cast's function.
  CREATE DOMAIN titled AS automerge CHECK (automerge_to_jsonb(VALUE) ? 'title');
  CREATE TABLE docs (
    id int PRIMARY KEY,
    doc automerge CHECK (NOT doc ? 'forbidden'),
    note text,
    title text GENERATED ALWAYS AS (doc->>'title') STORED
  );
  CREATE TABLE shelves (id int PRIMARY KEY, cover titled, docs automerge[]);
  CREATE INDEX by_content ON docs USING gin ((doc::jsonb));
  CREATE INDEX by_title ON docs ((doc->>'title'));
  CREATE VIEW summary AS SELECT id, doc['title'] AS title, automerge_heads(doc) AS heads FROM docs;
  CREATE TRIGGER announce AFTER INSERT OR UPDATE ON docs
    FOR EACH ROW EXECUTE FUNCTION automerge_notify('docs', 'id')`;

/** The row with a long history: it is stored out of line, with known hashes. */
export const LONG = 0;

export async function addRows(db) {
  const random = new Random(1);
  const typist = new Typist(random, startingDocument(random, 20_000));
  for (let made = 0; made < 300; made++) typist.type();
  const saves = [typist.save(), null, Buffer.alloc(0), ...randomHistory(random, 150).saves];
  for (const [id, save] of saves.entries())
    await db.query('INSERT INTO docs VALUES ($1, $2::bytea)', [id, save]);
  await db.query(
    'INSERT INTO shelves SELECT 1, doc, ARRAY(SELECT doc FROM docs ORDER BY id) FROM docs WHERE id = $1',
    [LONG],
  );
}

/** All that a copy must have in common with its original. */
export async function snapshot(db) {
  return {
    docs: await db.rows('SELECT *, doc::jsonb AS content FROM docs ORDER BY id'),
    shelves: await db.rows('SELECT * FROM shelves ORDER BY id'),
    summary: await db.rows('SELECT * FROM summary ORDER BY id'),
  };
}

/** Merges a change that sets the title of the long document, and gives the replica that made it. */
export async function retitle(db, title) {
  const typist = new Typist(
    new Random(await db.value('SELECT automerge_change_count(doc)::int FROM docs WHERE id = $1', LONG)),
    await db.value('SELECT doc::bytea FROM docs WHERE id = $1', LONG),
  );
  await db.query('UPDATE docs SET doc = merge(doc, $2::bytea) WHERE id = $1', [
    LONG,
    typist.type(title).bytes,
  ]);
  return typist.doc;
}

/** Both indexes find the long document by this title. */
export async function assertIndexed(db, title) {
  await db.query('SET enable_seqscan = off');
  for (const [index, condition, value] of [
    ['by_content', 'doc @> $1', { title }],
    ['by_title', "doc->>'title' = $1", title],
  ]) {
    const query = `SELECT id, title FROM docs WHERE ${condition}`;
    assert.match(JSON.stringify(await db.rows(`EXPLAIN ${query}`, value)), new RegExp(index));
    assert.deepEqual(await db.rows(query, value), [{ id: LONG, title }]);
  }
  await db.query('RESET enable_seqscan');
}

/** Starts to listen, and gives the list that collects the heads announced from now on. */
export async function announcedHeads(db) {
  const announced = [];
  db.on('notification', ({ payload }) => announced.push(JSON.parse(payload).columns.doc.heads));
  await db.query('LISTEN docs');
  return announced;
}

/** The database takes a merge, and its indexes, generated column, trigger and domain are alive. */
export async function assertWritable(db) {
  await assertIndexed(db, await db.value('SELECT title FROM docs WHERE id = $1', LONG));
  const announced = await announcedHeads(db);
  const expected = await retitle(db, 'written to the copy');
  assert.deepEqual(await db.value('SELECT doc::jsonb FROM docs WHERE id = $1', LONG), content(expected));
  await assertIndexed(db, 'written to the copy');
  await eventually(() => assert.deepEqual(announced, [expected.getHeads()]));
  await db.refusal('23514', "UPDATE shelves SET cover = '\\x'");
}

// When edits commit, with what, and who hears of them before.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { eventually } from '../support/eventually.js';
import { newInstance, newSyncDatabase } from '../support/sync-server.js';
import { addGates, closeGate, lockRow } from './gate.js';
import {
  commit,
  copyOf,
  edit,
  ephemeralsAbout,
  messagesAbout,
  newReader,
  reaches,
  refusalOf,
  roundTrip,
  storedNote,
} from './notes.js';

const database = await newSyncDatabase();
const { db } = database;
await addGates(database);
await db.query(`
  CREATE TABLE audit (id text, title text, role name, claims jsonb, transaction xid8);
  GRANT INSERT ON audit TO PUBLIC;
  CREATE SEQUENCE attempts;
  GRANT USAGE ON attempts TO PUBLIC;
  CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN
      IF NEW.title ^@ 'Fail twice with ' AND nextval('public.attempts') % 3 <> 0 THEN
        RAISE 'Bad luck' USING ERRCODE = right(NEW.title, 5);
      END IF;
      INSERT INTO public.audit
        VALUES (NEW.id, NEW.title, current_user, current_setting('request.jwt.claims')::jsonb, pg_current_xact_id());
      RETURN NULL;
    END $$;
  CREATE TRIGGER audit AFTER UPDATE OF title ON notes FOR EACH ROW EXECUTE FUNCTION audit()`);
const [instance, other] = [await newInstance(database), await newInstance(database)];
const [editor, colleague] = ['editor', 'colleague'].map((sub) => database.token(sub));
const storedNotes = (length) => Promise.all(Array.from({ length }, () => storedNote(database)));
const transactionsOf = (notes) =>
  db.value(
    'SELECT count(DISTINCT transaction)::int FROM audit WHERE id = ANY ($1)',
    notes.map(({ id }) => id),
  );

/** Sends an edit to each note while the writer's turn is taken, so that they all wait together. */
async function editTogether(notes, fieldsOf) {
  const blocker = await storedNote(database);
  const writer = await newReader(instance, editor, blocker, ...notes);
  const gate = await closeGate(database, blocker.id);
  edit(writer, blocker, { title: 'Blocks' });
  await gate.reached();
  for (const note of notes) edit(writer, note, fieldsOf(note));
  await writer.ping();
  await gate.open();
  return writer;
}

test('nobody hears of an edit before it commits, not even its writer', async () => {
  const note = await storedNote(database);
  const clients = await Promise.all([instance, instance, other].map((at) => newReader(at, editor, note)));
  const [writer, ...readers] = clients;
  const gate = await closeGate(database, note.id);
  edit(writer, note, { title: 'Pending' });
  await gate.reached();
  await Promise.all([writer.ping(), ...readers.map(roundTrip)]);
  for (const client of clients) assert.equal(messagesAbout(client, note).length, 1);
  await gate.open();
  for (const client of clients) await reaches(client, note);
});

test("an edit runs as the token's role, with all its claims", async () => {
  const note = await storedNote(database);
  const claims = { name: `O'Brien \\ "é😀"; $$`, teams: [1, { id: 2.5 }], admin: false };
  await commit(await newReader(instance, database.token('editor', claims), note), note, { title: 'Signed' });
  const role = database.roles.member;
  assert.deepEqual(await db.rows('SELECT role, claims FROM audit WHERE id = $1', note.id), [
    { role, claims: { role, sub: 'editor', ...claims } },
  ]);
});

test('no transaction mixes two users, on a pool of one', async () => {
  const narrow = await newInstance(database, { args: ['--pool', '1'] });
  const typeAs = async (sub) => {
    const note = await storedNote(database);
    const writer = await newReader(narrow, database.token(sub), note);
    for (let round = 0; round < 30; round++) await commit(writer, note, { title: `${sub} ${round}` });
  };
  await Promise.all(['editor', 'colleague', 'editor', 'colleague'].map(typeAs));
  const transactions = await db.rows(`
    SELECT count(*)::int AS edits, count(DISTINCT claims)::int AS users, bool_and(title ^@ (claims->>'sub')) AS own
    FROM audit WHERE title ~ '^(editor|colleague) ' GROUP BY transaction`);
  assert.equal(
    transactions.reduce((sum, { edits }) => sum + edits, 0),
    120,
  );
  assert.ok(transactions.every(({ users, own }) => users === 1 && own));
});

test('small edits of one user share a transaction', async () => {
  const notes = await storedNotes(8);
  const writer = await editTogether(notes, () => ({ title: 'Together' }));
  for (const note of notes) await reaches(writer, note);
  assert.equal(await transactionsOf(notes), 1);
});

test('a refusal spoils no edit that shared its transaction', async () => {
  const notes = await storedNotes(8);
  const bad = [notes[0], notes[5]];
  const reader = await newReader(instance, colleague, ...notes);
  const writer = await editTogether(notes, (note) => ({ status: bad.includes(note) ? 'lost' : 'done' }));
  for (const note of bad) assert.equal((await refusalOf(writer, note)).code, '23514');
  for (const note of notes.filter((note) => !bad.includes(note))) {
    await Promise.all([reaches(writer, note), reaches(reader, note)]);
    assert.deepEqual(ephemeralsAbout(writer, note), []);
  }
  for (const note of bad) assert.deepEqual(copyOf(reader, note), { title: 'Plan' });
});

test('locked rows, more than the pool has connections, hold up no other document', async () => {
  const [free, ...locked] = await storedNotes(7);
  const writers = await Promise.all(locked.map((note) => newReader(instance, editor, note, free)));
  const releases = await Promise.all(locked.map((note) => lockRow(database, note)));
  locked.forEach((note, index) => edit(writers[index], note, { title: 'Waits' }));
  await commit(writers[0], free, { title: 'Passes' });
  edit(writers[0], locked[0], { status: 'done' });
  await commit(writers[1], free, { title: 'Passes again' });
  await Promise.all(releases.map((release) => release()));
  for (const [index, note] of locked.entries()) {
    await reaches(writers[index], note);
    assert.deepEqual(ephemeralsAbout(writers[index], note), []);
  }
});

test('an edit that meets a deadlock or a serialization failure is tried again, not refused', async () => {
  const note = await storedNote(database);
  const writer = await newReader(instance, editor, note);
  for (const code of ['40P01', '40001']) await commit(writer, note, { title: `Fail twice with ${code}` });
  assert.deepEqual(ephemeralsAbout(writer, note), []);
  assert.equal(await db.value('SELECT last_value::int FROM attempts'), 6);
});

test('an edit whose backend ends as it commits is stored once, and not refused', async () => {
  const note = await storedNote(database);
  const writer = await newReader(instance, editor, note);
  const gate = await closeGate(database, note.id);
  edit(writer, note, { title: 'Interrupted' });
  await db.rows('SELECT pg_terminate_backend($1, 60000)', await gate.reached());
  await gate.open();
  await reaches(writer, note);
  assert.deepEqual(ephemeralsAbout(writer, note), []);
  assert.equal(await transactionsOf([note]), 1);
});

describe('folding', { concurrency: true }, () => {
  /** A database of its own, since any instance may fold any document. */
  async function typeInto(foldAfter) {
    const own = await newSyncDatabase();
    const note = await storedNote(own, { body: 'Once' });
    const folding = await newInstance(own, { args: ['--fold-after', foldAfter] });
    const writer = await newReader(folding, own.token('editor'), note);
    await commit(writer, note, { body: 'Twice' });
    return { own, note, writer, body: () => own.db.value('SELECT body FROM notes') };
  }

  test('a resting document is folded unless --fold-after is 0', async () => {
    const never = await typeInto('0');
    const soon = await typeInto('1');
    await eventually(async () => assert.equal(await soon.body(), 'Twice'));
    assert.equal(await never.body(), 'Once');
    await commit(soon.writer, soon.note, { body: 'Thrice' });
    assert.equal((await soon.own.content(soon.note.id)).body, 'Thrice');
  });

  test('a document is folded after its writer has left', async () => {
    const { writer, body } = await typeInto('1');
    writer.end();
    await eventually(async () => assert.equal(await body(), 'Twice'));
  });
});

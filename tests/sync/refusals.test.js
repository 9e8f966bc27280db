// Edits that the database refuses: the writer is told, nobody else sees them, and nothing loops.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { setTimeout } from 'node:timers/promises';
import { getActorId } from '@automerge/automerge';
import { hashOf } from '../support/changes.js';
import { longList } from '../support/chunks.js';
import { eventually } from '../support/eventually.js';
import { headsOf } from '../support/repos.js';
import { ephemeralsOf } from '../support/stock-client.js';
import { newInstance, newStockClient, newSyncDatabase, newWireClient } from '../support/sync-server.js';
import { newDocumentId } from '../support/wire.js';
import {
  commit,
  copyOf,
  edit,
  ephemeralsAbout,
  messagesAbout,
  newNote,
  newReader,
  reaches,
  refusalOf,
  roundTrip,
  setInSql,
  shows,
  storedNote,
  upload,
} from './notes.js';

const database = await newSyncDatabase();
const { db } = database;
await db.query(`
  CREATE FUNCTION check_title() RETURNS trigger LANGUAGE plpgsql AS $$
    BEGIN
      IF NEW.title = 'Taboo' THEN
        RAISE 'That title is taboo';
      END IF;
      NEW.title := trim(NEW.title);
      RETURN NEW;
    END $$;
  CREATE TRIGGER check_title BEFORE UPDATE ON notes FOR EACH ROW EXECUTE FUNCTION check_title();
  ALTER TABLE notes ADD EXCLUDE (title WITH =) WHERE (title = 'Taken') INITIALLY DEFERRED;
  INSERT INTO notes (title) VALUES ('Taken')`);
const [first, second] = [await newInstance(database), await newInstance(database)];
const [editor, colleague, viewer, stranger] = ['editor', 'colleague', 'viewer', 'stranger'].map((sub) =>
  database.token(sub),
);

/** A loop would exchange hundreds of messages in this time. */
async function assertSettles(client) {
  await setTimeout(700);
  assert.ok(client.received.length < 20, `${client.received.length} messages`);
}

const CASES = {
  'a viewer': { token: viewer, fields: { title: 'Mine' }, code: '42501' },
  'a viewer, in a key that no column shows': { token: viewer, fields: { color: 'red' }, code: '42501' },
  'a constraint': { token: editor, fields: { status: 'lost' }, code: '23514', text: /notes_status_check/ },
  'a deferred constraint': { token: editor, fields: { title: 'Taken' }, code: '23P01' },
  'a trigger': { token: editor, fields: { title: 'Taboo' }, code: 'P0001', text: /That title is taboo/ },
};

describe("a stock client's edit", { concurrency: true }, () => {
  for (const [name, { token, fields, code, text = /\w/ }] of Object.entries(CASES))
    test(`is refused for ${name}`, async () => {
      const note = await storedNote(database);
      const readers = [await newReader(first, colleague, note), await newReader(second, colleague, note)];
      const client = await newStockClient(first, token);
      const handle = await client.repo.find(note.id);
      const refusals = ephemeralsOf(handle);
      handle.change((doc) => Object.assign(doc, fields));
      const { message, ...refusal } = await eventually(() => refusals[0] ?? assert.fail('Not refused'));
      assert.deepEqual(refusal, { type: 'refused', code, heads: headsOf(handle) });
      assert.match(message, text);
      assert.deepEqual(client.committedHeads(handle), note.heads);

      await commit(readers[0], note, { marker: true });
      await shows(handle, { marker: true });
      await reaches(readers[1], note);
      await assertSettles(client);
      assert.deepEqual(copyOf(readers[1], note), { title: 'Plan', marker: true });
      for (const reader of readers) assert.deepEqual(ephemeralsAbout(reader, note), []);
      assert.deepEqual(await database.heads(note.id), note.heads);
    });

  test('is stored with a later one that repairs it, and others see no state in between', async () => {
    const note = await storedNote(database);
    const [client, watcher] = [await newStockClient(first, editor), await newStockClient(second, viewer)];
    const [handle, watched] = [await client.repo.find(note.id), await watcher.repo.find(note.id)];
    const [refusals, seen] = [ephemeralsOf(handle), []];
    watched.on('change', ({ doc }) => seen.push(doc));
    for (const fields of [{ status: 'lost' }, { title: 'Depends on it' }]) {
      handle.change((doc) => Object.assign(doc, fields));
      await eventually(() => assert.deepEqual(refusals.at(-1)?.heads, headsOf(handle)));
    }
    handle.change((doc) => (doc.status = 'done'));
    await client.committed(handle);
    await shows(watched, { status: 'done' });
    assert.deepEqual(seen, [{ title: 'Depends on it', status: 'done' }]);
  });

  test('is refused again after a reconnect, and can still be repaired', async () => {
    const note = await storedNote(database);
    const client = await newStockClient(first, editor);
    const handle = await client.repo.find(note.id);
    const refusals = ephemeralsOf(handle);
    handle.change((doc) => (doc.status = 'lost'));
    await eventually(() => assert.ok(refusals.length));
    client.proxy.cut();
    refusals.length = 0;
    await eventually(() => assert.equal(refusals[0]?.code, '23514'));
    await assertSettles(client);
    handle.change((doc) => (doc.status = 'open'));
    await client.committed(handle);
    assert.equal((await database.content(note.id)).status, 'open');
  });

  test('that a trigger alters comes back altered', async () => {
    const client = await newStockClient(first, editor);
    const handle = await client.repo.find((await storedNote(database)).id);
    handle.change((doc) => (doc.title = '  Padded  '));
    await shows(handle, { title: 'Padded' });
  });

  for (const [name, token, fields, code] of [
    ['a stranger', stranger, {}, '42501'],
    ['a constraint', editor, { status: 'lost' }, '23514'],
  ])
    test(`that makes a new document is refused for ${name}`, async () => {
      const client = await newStockClient(first, token);
      const handle = client.repo.create({ title: 'New', ...fields });
      const refusals = ephemeralsOf(handle);
      await eventually(() => assert.equal(refusals[0]?.code, code));
      await assertSettles(client);
      assert.equal(await database.heads(handle.documentId), undefined);
    });
});

describe('a stranger', { concurrency: true }, () => {
  test('cannot tell a hidden document from an absent or a removed one', async () => {
    const [hidden, removed] = [await storedNote(database), await storedNote(database)];
    await db.rows('DELETE FROM notes WHERE id = $1', removed.id);
    // The server must not answer from what it knows for another client.
    await newReader(first, editor, hidden);
    const client = await newWireClient(first, stranger);
    for (const documentId of [hidden.id, removed.id, newDocumentId()]) {
      const ids = { documentId, senderId: client.peer.senderId, targetId: client.senderId };
      assert.deepEqual(await client.request(documentId), { type: 'doc-unavailable', ...ids });
    }
  });

  test('who has a copy can neither edit the document nor learn of edits', async () => {
    const note = await storedNote(database);
    const copy = note.fork();
    const [writer, client] = [await newReader(first, editor, note), await newWireClient(first, stranger)];
    client.push(note.id, [], note.heads);
    await roundTrip(client);
    await commit(writer, note, { title: 'Secret' });
    client.sendSync(note.id, { need: note.heads });
    edit(client, copy, { title: 'Defaced' });
    assert.equal((await refusalOf(client, copy)).code, '42501');
    await commit(writer, note, { title: 'Still secret' });
    await roundTrip(client);
    for (const { sync } of messagesAbout(client, note))
      assert.deepEqual([sync?.heads ?? [], sync?.changes ?? []], [[], []]);
    assert.deepEqual(await database.heads(note.id), note.heads);
  });
});

describe('refused edits', { concurrency: true }, () => {
  test("spoil no other client's edits to that document", async () => {
    const note = await storedNote(database);
    const [bad, viewed] = [note.fork(), note.fork()];
    const [good, breaker, reader] = await Promise.all(
      [editor, editor, viewer].map((token) => newReader(first, token, note)),
    );
    for (let round = 0; round < 20; round++) {
      edit(breaker, bad, { status: `lost ${round}` });
      edit(reader, viewed, { round });
      await commit(good, note, { title: `Round ${round}` });
    }
    assert.equal((await refusalOf(breaker, bad)).code, '23514');
    assert.equal((await refusalOf(reader, viewed)).code, '42501');
    assert.deepEqual(ephemeralsAbout(good, note), []);
    assert.deepEqual(await database.content(note.id), { title: 'Round 19' });
  });

  test('are forgotten once the client shows that it has dropped them', async () => {
    const note = await storedNote(database);
    const client = await newReader(first, editor, note);
    const dropped = note.fork();
    edit(client, dropped, { status: 'lost' });
    await refusalOf(client, dropped);
    client.push(note.id, [], note.heads);
    await commit(client, note, { title: 'Afresh' });
    assert.deepEqual(await database.content(note.id), { title: 'Afresh' });
  });

  test('are forgotten when the connection ends', async () => {
    const note = await storedNote(database);
    const gone = await newReader(first, editor, note);
    const dropped = note.fork();
    edit(gone, dropped, { status: 'lost' });
    await refusalOf(gone, dropped);
    gone.end();
    const client = await newWireClient(first, editor, { senderId: gone.senderId });
    await client.request(note.id);
    await commit(client, note, { title: 'Afresh' });
    assert.deepEqual(await database.content(note.id), { title: 'Afresh' });
  });

  test('are stored with the next edit of a viewer who has become an editor', async () => {
    const [note, sub] = [await storedNote(database), await database.newMember({ mayEdit: false })];
    const client = await newReader(first, database.token(sub), note);
    edit(client, note, { early: true });
    await refusalOf(client, note);
    await db.rows('UPDATE members SET may_edit = true WHERE sub = $1', sub);
    await commit(client, note, { late: true });
    assert.deepEqual(await database.content(note.id), { title: 'Plan', early: true, late: true });
  });

  test("do not keep their writer from getting others' edits", async () => {
    const note = await storedNote(database);
    const client = await newReader(first, viewer, note);
    edit(client, note, { title: 'Mine' });
    await refusalOf(client, note);
    await client.reaches(note.id, await setInSql(database, note.id, 'newer'));
    assert.deepEqual(copyOf(client, note), { title: 'Plan', newer: true });
  });

  test("include a second change under one actor's sequence number", async () => {
    const note = await storedNote(database);
    const twin = note.fork(getActorId(note.doc));
    const clients = [await newReader(first, editor, note), await newReader(first, editor, note)];
    await commit(clients[0], note, { title: 'One' });
    edit(clients[1], twin, { title: 'Another' });
    assert.equal((await refusalOf(clients[1], twin)).code, '22000');
  });

  test('include a small change that describes billions of operations', async () => {
    const note = newNote();
    const client = await newWireClient(first, editor);
    upload(client, note);
    await reaches(client, note);
    const bomb = longList(3e9);
    const heads = [...note.heads, hashOf(bomb)];
    client.push(note.id, [bomb], heads);
    assert.match((await refusalOf(client, { id: note.id, heads })).code, /^(53400|54000)$/);
    assert.deepEqual(await database.heads(note.id), note.heads);
  });
});

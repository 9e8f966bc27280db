// Documents that stock clients, SQL and the adapter share through two instances.
import assert from 'node:assert/strict';
import { randomBytes, randomUUID } from 'node:crypto';
import { describe, test } from 'node:test';
import { setTimeout } from 'node:timers/promises';
import { splice } from '@automerge/automerge';
import { parseAutomergeUrl, stringifyAutomergeUrl } from '@automerge/automerge-repo';
import { eventually } from '../support/eventually.js';
import { headsOf, newFollower } from '../support/repos.js';
import { ephemeralsOf } from '../support/stock-client.js';
import { newInstance, newStockClient, newSyncDatabase, newWireClient } from '../support/sync-server.js';
import { having, newDocumentId } from '../support/wire.js';
import {
  changesOf,
  commit,
  copyOf,
  edit,
  messagesAbout,
  newNote,
  newReader,
  reaches,
  refusalOf,
  roundTrip,
  setInSql,
  shows,
  storedNote,
  STORES,
  unavailable,
  upload,
} from './notes.js';

const database = await newSyncDatabase();
const { db } = database;
const [editor, colleague] = ['editor', 'colleague'].map((sub) => database.token(sub));
const pairs = new Map();
for (const table of Object.values(STORES))
  pairs.set(table, [await newInstance(database, { table }), await newInstance(database, { table })]);

for (const [name, table] of Object.entries(STORES)) {
  const [first, second] = pairs.get(table);
  const stored = (fields) => storedNote(database, fields, table);

  describe(`on ${name}`, { concurrency: true }, () => {
    test('a new document is stored when the client is told so, and opens on the other instance', async () => {
      const [writer, reader] = [await newStockClient(first, editor), await newStockClient(second, colleague)];
      const handle = writer.repo.create({ title: 'Plan', tags: ['a', 'ü'] });
      await writer.committed(handle);
      assert.deepEqual(await database.heads(handle.documentId, table), headsOf(handle));
      assert.deepEqual((await reader.repo.find(handle.url)).doc(), handle.doc());
    });

    test('clients that type into one text converge with the database', async () => {
      const { id } = await stored({ body: '' });
      const clients = await Promise.all([first, first, second].map((at) => newStockClient(at, editor)));
      const handles = await Promise.all(clients.map(({ repo }) => repo.find(id)));
      for (let round = 0; round < 20; round++) {
        handles.forEach((handle, index) =>
          handle.change((doc) => splice(doc, ['body'], round, 0, 'abc'[index])),
        );
        await setTimeout(20);
      }
      await eventually(async () => {
        const content = await database.content(id, table);
        assert.equal(content.body.length, 60);
        for (const handle of handles) assert.deepEqual(handle.doc(), content);
      });
      for (const [index, client] of clients.entries()) await client.committed(handles[index]);
    });

    test('a returning client gets what it missed, and stores what it edited and created offline', async () => {
      const note = await stored();
      const client = await newStockClient(first, editor);
      const handle = await client.repo.find(note.id);
      client.proxy.isOffline = true;
      client.proxy.cut();
      handle.change((doc) => (doc.offline = true));
      const created = client.repo.create({ title: 'Offline' });
      await setInSql(database, note.id, 'missed', { table });
      Object.assign(client.proxy, { target: second, isOffline: false });
      await shows(handle, { missed: true });
      for (const each of [handle, created]) await client.committed(each);
      assert.deepEqual(await database.content(note.id, table), {
        title: 'Plan',
        offline: true,
        missed: true,
      });
      assert.deepEqual(await database.content(created.documentId, table), { title: 'Offline' });
    });

    test('a client that never hears of its dead connection catches up on the next', async () => {
      const note = await stored();
      const client = await newStockClient(first, editor);
      const handle = await client.repo.find(note.id);
      client.proxy.drop();
      await commit(await newReader(first, colleague, note), note, { missed: true });
      client.proxy.cut('client');
      await shows(handle, { missed: true });
    });

    test('a save in SQL reaches each reader, also one that does not notify', async () => {
      const note = await stored();
      const readers = await Promise.all([first, first, second].map((at) => newReader(at, editor, note)));
      for (const [key, notify] of Object.entries({ loud: true, quiet: false })) {
        const heads = await setInSql(database, note.id, key, { table, notify });
        for (const reader of readers) await reader.reaches(note.id, heads);
      }
      for (const reader of readers)
        assert.deepEqual(copyOf(reader, note), { title: 'Plan', loud: true, quiet: true });
    });

    test('a reader catches up although a later one has been given the new heads', async () => {
      const note = await stored();
      const early = await newReader(first, editor, note);
      const heads = await setInSql(database, note.id, 'quiet', { table, notify: false });
      await newReader(first, editor, { id: note.id, heads });
      await early.reaches(note.id, heads);
      assert.equal(copyOf(early, note).quiet, true);
    });

    test('a repo on the adapter and a client of the server see each other', async () => {
      const { repo } = await newFollower(db, table ? { table } : {});
      const client = await newStockClient(first, editor);
      const made = client.repo.create({ title: 'Plan' });
      await client.committed(made);
      const followed = await repo.find(made.url);
      followed.change((doc) => (doc.byAdapter = true));
      await shows(made, { byAdapter: true });
      made.change((doc) => (doc.byClient = true));
      await shows(followed, { byClient: true });
    });

    test('an absent document is unavailable, is not created by asking, and arrives once it exists', async () => {
      const note = newNote();
      const client = await newStockClient(first, editor);
      await assert.rejects(client.repo.find(note.id), /unavailable/);
      assert.equal(await database.heads(note.id, table), undefined);
      upload(await newWireClient(second, colleague), note);
      await shows(client.repo.handles[note.id], { title: 'Plan' });
    });

    test('a document of megabytes goes up and comes down whole', async () => {
      const note = newNote({ attachment: new Uint8Array(randomBytes(3e6)) });
      const writer = await newWireClient(first, editor);
      upload(writer, note);
      await reaches(writer, note);
      const { repo } = await newStockClient(second, colleague);
      assert.ok(Buffer.from(note.doc.attachment).equals((await repo.find(note.id)).doc().attachment));
    });

    test('a client that has most of a document is sent only the rest', async () => {
      const note = await stored({ attachment: new Uint8Array(randomBytes(50_000)) });
      const client = await newWireClient(first, editor);
      const heads = await setInSql(database, note.id, 'newer', { table });
      client.sendSync(note.id, { heads: note.heads, have: having(note.heads) });
      await client.receives(({ sync }) => sync?.changes.length);
      assert.deepEqual(client.heads.get(note.id), heads);
      assert.ok(Buffer.concat(changesOf(client, note)).length < 1000);
    });

    test('changes that arrive out of order are all stored and relayed', async () => {
      const note = await stored();
      const [writer, reader] = [
        await newReader(first, editor, note),
        await newReader(first, colleague, note),
      ];
      const withheld = note.set({ earlier: 1 });
      edit(writer, note, { later: 2 });
      await roundTrip(writer);
      writer.push(note.id, [withheld], note.heads);
      await reaches(reader, note);
      assert.deepEqual(copyOf(reader, note), { title: 'Plan', earlier: 1, later: 2 });
    });

    test('a message that changes nothing is not answered', async () => {
      const note = await stored();
      const client = await newReader(first, editor, note);
      for (let sent = 0; sent < 10; sent++) client.push(note.id, [], note.heads);
      await roundTrip(client);
      assert.equal(messagesAbout(client, note).length, 1);
    });

    test('a removed document stays removed, whoever still has it', async () => {
      const note = await stored();
      const [watcher, stock] = [await newReader(first, editor, note), await newStockClient(second, editor)];
      const refusals = ephemeralsOf(await stock.repo.find(note.id));
      await db.rows('SELECT automerge_store.remove($1, of => $2)', note.id, table);
      await unavailable(watcher, note);
      await eventually(() => assert.equal(refusals[0]?.code, '55000'));

      const returning = await newWireClient(first, colleague);
      note.set({ title: 'Back again' });
      upload(returning, note);
      assert.equal((await refusalOf(returning, note)).code, '55000');
      assert.equal((await (await newWireClient(second, editor)).request(note.id)).type, 'doc-unavailable');
      assert.equal(await database.heads(note.id, table), undefined);
    });

    test('instances share a storage id, also after a restart', async () => {
      const third = await newInstance(database, { table });
      const metadataOf = async (instance) => (await newWireClient(instance, editor)).peer.peerMetadata;
      const { storageId } = await metadataOf(third);
      assert.match(storageId, /\w/);
      for (const instance of [first, second, await third.restart()])
        assert.deepEqual(await metadataOf(instance), { storageId, isEphemeral: false });
    });
  });
}

describe('rows', { concurrency: true }, () => {
  const [instance] = pairs.get('notes');

  test("columns follow a client's edit, and the client follows an UPDATE", async () => {
    const client = await newStockClient(instance, editor);
    const handle = client.repo.create({ title: 'Plan', status: 'open' });
    await client.committed(handle);
    const row = await db.row('SELECT creator, title, status FROM notes WHERE id = $1', handle.documentId);
    assert.deepEqual(row, { creator: 'editor', title: 'Plan', status: 'open' });
    await db.rows("UPDATE notes SET status = 'done' WHERE id = $1", handle.documentId);
    await shows(handle, { status: 'done' });
  });

  test('a row that SQL inserted without keys opens, and takes edits', async () => {
    const id = await db.value('INSERT INTO notes DEFAULT VALUES RETURNING id');
    const client = await newStockClient(instance, editor);
    const handle = await client.repo.find(id);
    assert.deepEqual(handle.doc(), {});
    handle.change((doc) => (doc.title = 'Filled'));
    await client.committed(handle);
    assert.equal(await db.value('SELECT title FROM notes WHERE id = $1', id), 'Filled');
  });

  test('a uuid column holds what the ids encode, in a table whose name needs quoting', async () => {
    const table = '"Other ""Cards"""';
    await db.query(`CREATE TABLE ${table} (id uuid PRIMARY KEY, title text, body text, edited_at timestamptz);
      SELECT automerge_store.attach('${table}', mirror => '{title}', lagging => '{body}', edited_at => 'edited_at');
      GRANT ALL ON ${table} TO ${database.roles.member}`);
    const cards = await newInstance(database, { table });
    const client = await newStockClient(cards, editor);
    // Leading zeros are written differently in base 58. Any version of UUID will do.
    const others = ['019b7a3c-5e21-7abc-8def-0123456789ab', '00000000-0000-0000-0000-000000000001'];
    for (const uuid of [randomUUID(), `0000${randomUUID().slice(4)}`, ...others]) {
      await db.rows(`INSERT INTO ${table} VALUES ($1, 'From SQL')`, uuid);
      const handle = await client.repo.find(
        stringifyAutomergeUrl(Buffer.from(uuid.replaceAll('-', ''), 'hex')),
      );
      await db.rows(`UPDATE ${table} SET title = 'Updated' WHERE id = $1`, uuid);
      await shows(handle, { title: 'Updated' });
    }

    const made = client.repo.create({ title: 'From a client' });
    await client.committed(made);
    const uuid = Buffer.from(parseAutomergeUrl(made.url).binaryDocumentId).toString('hex');
    assert.equal(await db.value(`SELECT title FROM ${table} WHERE id = $1`, uuid), 'From a client');

    const asker = await newWireClient(cards, editor);
    for (const id of ['abc', `${newDocumentId()}1`])
      assert.equal((await asker.request(id)).type, 'doc-unavailable');
  });

  test('text ids stay as they are, whatever the types of the other columns', async () => {
    await db.query(`CREATE TABLE tasks (assignee uuid, amount int, key text PRIMARY KEY, watcher uuid);
      SELECT automerge_store.attach('tasks', mirror => '{assignee, amount, watcher}');
      GRANT ALL ON tasks TO ${database.roles.member}`);
    const client = await newStockClient(await newInstance(database, { table: 'tasks' }), editor);
    const made = client.repo.create({ amount: 1 });
    await client.committed(made);
    assert.equal(await db.value('SELECT key FROM tasks'), made.documentId);
  });
});

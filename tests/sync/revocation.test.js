// Rights that change while a client is connected.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { setTimeout } from 'node:timers/promises';
import { eventually } from '../support/eventually.js';
import { ephemeralsOf } from '../support/stock-client.js';
import { newInstance, newStockClient, newSyncDatabase, newWireClient } from '../support/sync-server.js';
import { addGates, closeGate } from './gate.js';
import {
  changesOf,
  commit,
  copyOf,
  edit,
  ephemeralsAbout,
  newReader,
  reaches,
  refusalOf,
  roundTrip,
  shows,
  storedNote,
  unavailable,
} from './notes.js';

const PROMISED_MS = 5000;

const database = await newSyncDatabase();
const { db, roles } = database;
await addGates(database);
await db.query(`CREATE POLICY gate ON notes AS RESTRICTIVE FOR SELECT
  USING (pass_gate(current_setting('request.jwt.claims')::jsonb->>'sub') IS NOT false)`);
const instance = await newInstance(database);
const editor = database.token('editor');

/** Edits and sends presence once the promised time is over, and checks that the client gets neither. */
async function assertCutOff(client, note) {
  const [writer, witness] = [
    await newReader(instance, editor, note),
    await newReader(instance, editor, note),
  ];
  await setTimeout(PROMISED_MS);
  writer.sendPresence(note.id, 'secret');
  await commit(writer, note, { title: 'Secret' });
  await Promise.all([reaches(witness, note), witness.receives(({ payload }) => payload === 'secret')]);
  await client.ping().catch(() => client.closed());
  assert.deepEqual(copyOf(client, note), { title: 'Plan' });
  assert.deepEqual(ephemeralsAbout(client, note), []);
  assert.notDeepEqual(client.heads.get(note.id), note.heads);
}

/** A reader whose role no other test uses. */
async function newReaderAs(role, note) {
  await db.query(`CREATE ROLE ${role} IN ROLE ${roles.member} ROLE ${roles.login}`);
  return newReader(instance, database.token('viewer', { role }), note);
}

describe('a connected client', { concurrency: true }, () => {
  test('gets nothing five seconds after its membership ends, and all once it is back', async () => {
    const [note, sub] = [await storedNote(database), await database.newMember()];
    const client = await newReader(instance, database.token(sub), note);
    await db.rows("UPDATE members SET workspace = 'other' WHERE sub = $1", sub);
    await assertCutOff(client, note);
    await unavailable(client, note);
    await db.rows("UPDATE members SET workspace = 'acme' WHERE sub = $1", sub);
    await client.receives(({ sync }) => sync?.heads[0] === note.heads[0]);
    client.push(note.id, [], []);
    await eventually(() => assert.deepEqual(copyOf(client, note), { title: 'Secret' }));
  });

  test('gets nothing five seconds after its role loses its grants', async () => {
    const [note, role] = [await storedNote(database), `${roles.member}_ungranted`];
    const client = await newReaderAs(role, note);
    await db.query(`REVOKE ${roles.member} FROM ${role}`);
    await assertCutOff(client, note);
  });

  test('gets nothing five seconds after the login may no longer become its role', async () => {
    const [note, role] = [await storedNote(database), `${roles.member}_barred`];
    const client = await newReaderAs(role, note);
    await db.query(`REVOKE ${role} FROM ${roles.login}`);
    await assertCutOff(client, note);
  });

  test('gets nothing while the database is slow to say whether it may, and catches up afterwards', async () => {
    const [note, sub] = [await storedNote(database), await database.newMember()];
    const client = await newReader(instance, database.token(sub), note);
    const gate = await closeGate(database, sub);
    await assertCutOff(client, note);
    await gate.open();
    await reaches(client, note);
    assert.deepEqual(copyOf(client, note), { title: 'Secret' });
  });

  test('whose read is slow holds up no edit of that document, and then catches up', async () => {
    const [note, sub] = [await storedNote(database), await database.newMember()];
    // On the shared instance, the other slow policy would take the other half of the pool.
    const own = await newInstance(database);
    const [writer, slow] = [
      await newReader(own, editor, note),
      await newWireClient(own, database.token(sub)),
    ];
    const gate = await closeGate(database, sub);
    const answer = slow.request(note.id);
    await gate.reached();
    for (const title of ['One', 'Two']) await commit(writer, note, { title });
    assert.deepEqual(changesOf(slow, note), []);
    await gate.open();
    await Promise.all([answer, reaches(slow, note)]);
    assert.deepEqual(copyOf(slow, note), { title: 'Two' });
  });

  test('that becomes a viewer has edits refused at once, and its presence dropped after five seconds', async () => {
    const [note, sub] = [await storedNote(database), await database.newMember()];
    const [client, witness] = [
      await newReader(instance, database.token(sub), note),
      await newReader(instance, editor, note),
    ];
    client.sendPresence(note.id, 'as an editor');
    await witness.receives(({ payload }) => payload);
    await db.rows('UPDATE members SET may_edit = false WHERE sub = $1', sub);
    edit(client, note, { title: 'Too late' });
    assert.equal((await refusalOf(client, note)).code, '42501');
    await setTimeout(PROMISED_MS);
    client.sendPresence(note.id, 'as a viewer');
    await roundTrip(client);
    await roundTrip(witness);
    assert.deepEqual(ephemeralsAbout(witness, note), ['as an editor']);
  });

  test('is told of a hidden document by a refusal, and follows it again when it is shown', async () => {
    const note = await storedNote(database);
    const client = await newStockClient(instance, editor);
    const handle = await client.repo.find(note.id);
    const refusals = ephemeralsOf(handle);
    await db.rows("UPDATE notes SET workspace = 'other' WHERE id = $1", note.id);
    await eventually(() => assert.equal(refusals[0]?.code, '42501'));
    assert.ok(client.received.some(({ type }) => type === 'doc-unavailable'));
    await db.rows("UPDATE notes SET workspace = 'acme', title = 'Back' WHERE id = $1", note.id);
    await shows(handle, { title: 'Back' });
    handle.change((doc) => (doc.status = 'done'));
    await client.committed(handle);
  });

  test('gets a document that it asked for in vain, once it becomes a member', async () => {
    const note = await storedNote(database);
    const client = await newWireClient(instance, database.token('newcomer'));
    assert.equal((await client.request(note.id)).type, 'doc-unavailable');
    await db.query("INSERT INTO members (sub) VALUES ('newcomer')");
    await reaches(client, note);
    assert.deepEqual(copyOf(client, note), { title: 'Plan' });
  });
});

// Notes that a wire client edits one message at a time, and views of what such a client has received.
import assert from 'node:assert/strict';
import * as Automerge from '@automerge/automerge';
import { eventually } from '../support/eventually.js';
import { Client } from '../support/live.js';
import { content, withLoaded } from '../support/reference.js';
import { newWireClient } from '../support/sync-server.js';
import { newDocumentId, sameHeads } from '../support/wire.js';

/** The values of an instance's `table`, by their names in tests. */
export const STORES = { 'a live table': 'notes', 'the built-in store': null };

export const newNote = (fields) => new Client(Automerge.from({ title: 'Plan', ...fields }), newDocumentId());

export async function storedNote({ db }, fields, table = 'notes') {
  const note = newNote(fields);
  await db.rows('SELECT automerge_store.save($1, $2::bytea, of => $3)', note.id, note.whole(), table);
  return note;
}

export const setInSql = ({ db }, id, key, { table = 'notes', notify = true } = {}) =>
  db.value(
    `SELECT heads FROM automerge_store.save(
       $1, automerge_set(automerge_store.lock($1, of => $3), ARRAY[$2], 'true')::bytea, notify => $4, of => $3)`,
    id,
    key,
    table,
    notify,
  );

/** A wire client that has these notes open. */
export async function newReader(instance, token, ...notes) {
  const client = await newWireClient(instance, token);
  for (const { id, heads } of notes) assert.deepEqual((await client.request(id)).sync?.heads, heads);
  return client;
}

export const edit = (client, note, fields) => client.push(note.id, [note.set(fields)], note.heads);

/** Sends every change, as for a new note or on a new connection. */
export const upload = (client, note) => client.push(note.id, Automerge.getAllChanges(note.doc), note.heads);

export const reaches = (client, note) => client.reaches(note.id, note.heads);

export function commit(client, note, fields) {
  edit(client, note, fields);
  return reaches(client, note);
}

/** Waits for the refusal of the note's last edit. */
export async function refusalOf(client, { id, heads }) {
  const { payload } = await client.receives(
    ({ documentId, payload }) =>
      documentId === id && payload?.type === 'refused' && sameHeads(payload.heads, heads),
  );
  return payload;
}

export const unavailable = (client, { id }) =>
  client.receives(({ type, documentId }) => type === 'doc-unavailable' && documentId === id);

/** Waits for an answer that takes the client a turn at the database, and so follows what was due before. */
export async function roundTrip(client) {
  assert.equal((await client.request(newDocumentId())).type, 'doc-unavailable');
}

export const messagesAbout = (client, { id }) =>
  client.messages.filter(({ documentId }) => documentId === id);

export const changesOf = (client, note) =>
  messagesAbout(client, note).flatMap(({ sync }) => sync?.changes ?? []);

export const ephemeralsAbout = (client, note) =>
  messagesAbout(client, note).flatMap(({ payload }) => payload ?? []);

/** The content of all the changes that a client has received. */
export const copyOf = (client, note) => withLoaded(Buffer.concat(changesOf(client, note)), content);

/** Waits until a handle of a stock client has these fields. */
export const shows = (handle, fields) =>
  eventually(() => {
    for (const [key, value] of Object.entries(fields)) assert.deepEqual(handle.doc()[key], value, key);
  });

export async function assertClosed(client, code) {
  assert.equal(await client.closed(), code);
  assert.equal(client.messages.at(-1)?.type, 'error');
  assert.match(client.messages.at(-1).message, /\w/);
}

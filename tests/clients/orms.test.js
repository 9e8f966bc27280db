// Drizzle and Kysely see a live table as any other.
import assert from 'node:assert/strict';
import { after, test } from 'node:test';
import * as Automerge from '@automerge/automerge';
import { eq, sql } from 'drizzle-orm';
import { drizzle } from 'drizzle-orm/node-postgres';
import { integer, jsonb, pgTable, text, timestamp } from 'drizzle-orm/pg-core';
import { Kysely, PostgresDialect } from 'kysely';
import pg from 'pg';
import { newNotes } from '../support/live.js';

const { admin } = await newNotes();
const pool = new pg.Pool({ database: admin.database, user: admin.user });
after(() => pool.end());

const notes = pgTable('notes', {
  id: text()
    .primaryKey()
    .default(sql`automerge_store.new_id()`),
  workspace: text().notNull(),
  title: text(),
  votes: integer(),
  tasks: jsonb(),
  body: text(),
  editedAt: timestamp('edited_at', { withTimezone: true }),
});
const orm = drizzle(pool);
const builder = new Kysely({ dialect: new PostgresDialect({ pool }) });

// Each update writes back the whole row, as an application that has read it would.
const LIBRARIES = {
  Drizzle: {
    insert: async (values) => (await orm.insert(notes).values(values).returning())[0].id,
    read: async (id) => (await orm.select().from(notes).where(eq(notes.id, id)))[0],
    vote: (row) =>
      orm
        .update(notes)
        .set({ ...row, votes: sql`${notes.votes} + 1` })
        .where(eq(notes.id, row.id)),
  },
  Kysely: {
    insert: async (values) =>
      (await builder.insertInto('notes').values(values).returning('id').executeTakeFirst()).id,
    read: (id) =>
      builder
        .selectFrom('notes')
        .select(['id', 'title', 'votes', 'tasks', 'body', 'edited_at'])
        .where('id', '=', id)
        .executeTakeFirst(),
    vote: (row) =>
      builder
        .updateTable('notes')
        .set((column) => ({ ...row, tasks: JSON.stringify(row.tasks), votes: column('votes', '+', 1) }))
        .where('id', '=', row.id)
        .execute(),
  },
};

for (const [name, { insert, read, vote }] of Object.entries(LIBRARIES)) {
  test(`${name} inserts, reads and updates`, async () => {
    assert.deepEqual(await admin.content(await insert({ workspace: 'acme', title: name })), {
      workspace: 'acme',
      title: name,
    });

    const client = await admin.create({ votes: new Automerge.Counter(1), tasks: [{ text: 'a' }] });
    await admin.save(client.id, client.type('Typed '));
    const row = await read(client.id);
    assert.deepEqual([row.title, row.votes, row.tasks], ['Plan', 1, [{ text: 'a' }]]);
    await vote({ ...row, title: 'Voted' });
    await client.pull(admin);
    assert.deepEqual([client.doc.title, client.doc.votes.value, client.doc.body], ['Voted', 2, 'Typed Once']);
  });
}

// A notes application on a live table, its users, and clients that edit its documents.
import assert from 'node:assert/strict';
import { randomBytes } from 'node:crypto';
import { after } from 'node:test';
import * as Automerge from '@automerge/automerge';
import { Connection } from './database.js';
import { content, withLoaded } from './reference.js';
import { newStore } from './store.js';

export const MIRRORED = ['workspace', 'title', 'status', 'votes', 'tasks', 'locked'];

export const ATTACH = `SELECT automerge_store.attach('notes', mirror => '{${MIRRORED}}', lagging => '{body}',
  edited_at => 'edited_at')`;

const USERS = ['owner', 'admin', 'editor', 'viewer', 'stranger'];

/**
 * Everyone has the same grants on all tables, but only the admin may change `locked`. The stranger is a member of
 * the workspace "other", and the rest of "acme". Gives the name of each user's role.
 */
export async function createNotes(db, { partitioned = false } = {}) {
  const suffix = randomBytes(4).toString('hex');
  const roles = Object.fromEntries(USERS.map((user) => [user, `${user}_${suffix}`]));
  const all = Object.values(roles).join();
  await db.query(`
    ${USERS.map((user) => `CREATE ROLE ${roles[user]} LOGIN;`).join('')}
    GRANT USAGE ON SCHEMA automerge_store TO ${all};
    GRANT CREATE ON SCHEMA public TO ${roles.owner};
    SET ROLE ${roles.owner};
    CREATE TABLE members (name text, workspace text, may_edit boolean);
    INSERT INTO members VALUES ('${roles.admin}', 'acme', true), ('${roles.admin}', 'zeta', true),
      ('${roles.editor}', 'acme', true), ('${roles.viewer}', 'acme', false), ('${roles.stranger}', 'other', true);
    CREATE TABLE notes (
      id text DEFAULT automerge_store.new_id(),
      workspace text NOT NULL,
      title text,
      status text CHECK (status IN ('open', 'done')),
      votes integer,
      tasks jsonb,
      locked boolean,
      body text,
      search tsvector GENERATED ALWAYS AS (to_tsvector('english', body)) STORED,
      edited_at timestamptz,
      creator name DEFAULT current_user,
      PRIMARY KEY (id ${partitioned ? ', workspace' : ''})
    ) ${partitioned ? PARTITIONS : ''};
    ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
    CREATE POLICY reading ON notes FOR SELECT USING (workspace IN (SELECT workspace FROM members WHERE name = current_user));
    CREATE POLICY writing ON notes USING (workspace IN (SELECT workspace FROM members WHERE name = current_user AND may_edit));
    ${ATTACH};
    GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA public TO ${all};
    REVOKE UPDATE ON notes FROM ${roles.editor};
    GRANT UPDATE (${MIRRORED.filter((name) => name !== 'locked')}) ON notes TO ${roles.editor};
    RESET ROLE`);
  return roles;
}

// The second has its columns at other numbers.
const PARTITIONS = `PARTITION BY LIST (workspace);
  CREATE TABLE notes_acme PARTITION OF notes FOR VALUES IN ('acme');
  CREATE TABLE notes_rest (gone integer, LIKE notes INCLUDING ALL);
  ALTER TABLE notes_rest DROP gone;
  ALTER TABLE notes ATTACH PARTITION notes_rest DEFAULT;
  ALTER TABLE notes_acme ENABLE ROW LEVEL SECURITY;
  ALTER TABLE notes_rest ENABLE ROW LEVEL SECURITY`;

/** A connection with the store's calls on one live table. */
export class User extends Connection {
  table = 'notes';
  notices = [];

  static async open({ host, database }, user) {
    const connection = new User({ host, database, user });
    connection.on('notice', ({ message }) => connection.notices.push(message));
    connection.on('error', () => {});
    await connection.connect();
    after(() => connection.end());
    return connection;
  }

  save(id, bytes) {
    return this.row('SELECT * FROM automerge_store.save($1, $2::bytea, of => $3)', id, bytes, this.table);
  }

  refusesSave(code, id, bytes) {
    return this.refusal(code, 'SELECT automerge_store.save($1, $2::bytea, of => $3)', id, bytes, this.table);
  }

  load(id) {
    return this.value('SELECT automerge_store.load($1, of => $2)', id, this.table);
  }

  /** As the reference reads it. */
  async content(id) {
    return withLoaded(await this.load(id), content);
  }

  note(id, columns = '*') {
    return this.row(`SELECT ${columns} FROM ${this.table} WHERE id = $1`, id);
  }

  fold(id) {
    return this.value('SELECT automerge_store.fold($1, of => $2)', id, this.table);
  }

  /** Stores a new note, and gives the client that made it. */
  async create(fields = {}) {
    const client = new Client(Automerge.from({ workspace: 'acme', title: 'Plan', body: 'Once', ...fields }));
    await this.save(client.id, client.whole());
    return client;
  }
}

/** A connection for each user, and `root` for the superuser. */
export async function connectUsers(db, roles) {
  const users = { roles, root: await User.open(db) };
  for (const [user, role] of Object.entries(roles)) users[user] = await User.open(db, role);
  return users;
}

export async function newNotes(options) {
  const db = await newStore();
  return connectUsers(db, await createNotes(db, options));
}

/** A superuser's connection whose calls go to a new live table. */
export async function newTable(root, name, columns, options) {
  const user = await User.open(root);
  user.table = name;
  await user.query(
    `CREATE TABLE ${name} (id text PRIMARY KEY, ${columns}); SELECT automerge_store.attach('${name}', ${options})`,
  );
  return user;
}

export const tablesLike = (db, prefix) =>
  db.value("SELECT count(*)::int FROM pg_class WHERE relkind IN ('r', 'p') AND relname ^@ $1", prefix);

/** A replica of one document. */
export class Client {
  constructor(doc, id = randomBytes(8).toString('hex')) {
    this.doc = doc;
    this.id = id;
  }

  static async open(user, id) {
    return new Client(Automerge.load(await user.load(id)), id);
  }

  /** Gives the bytes of the change. */
  change(edit) {
    this.doc = Automerge.change(this.doc, edit);
    return Buffer.from(Automerge.getLastLocalChange(this.doc));
  }

  set(fields) {
    return this.change((doc) => Object.assign(doc, fields));
  }

  type(text, key = 'body') {
    return this.change((doc) => Automerge.splice(doc, [key], 0, 0, text));
  }

  fork(actor) {
    return new Client(Automerge.clone(this.doc, actor), this.id);
  }

  whole() {
    return Buffer.from(Automerge.save(this.doc));
  }

  get heads() {
    return Automerge.getHeads(this.doc);
  }

  async pull(user) {
    const sql = 'SELECT automerge_store.changes_since($1, $2, of => $3)';
    this.doc = Automerge.loadIncremental(this.doc, await user.value(sql, this.id, this.heads, user.table));
  }
}

/** Checks each row against what the reference loads, and gives the number of rows. */
export async function assertMirrored(user, columns = MIRRORED) {
  const rows = await user.rows(`SELECT id, ${columns} FROM ${user.table}`);
  for (const { id, ...row } of rows) {
    const keys = await user.content(id);
    assert.deepEqual(row, Object.fromEntries(columns.map((name) => [name, keys[name] ?? null])), id);
  }
  return rows.length;
}

/** Checks every way to the bytes of a document that a user must not see. */
export async function assertHidden(user, id) {
  const calls = await user.row(
    `SELECT automerge_store.document($1, of => 'notes'), automerge_store.load($1, of => 'notes'),
       automerge_store.changes_since($1, '{}', of => 'notes'), (SELECT heads FROM automerge_store.heads(ARRAY[$1], 'notes')),
       (SELECT key FROM automerge_store.values_under(ARRAY[$1], 'notes') LIMIT 1)`,
    id,
  );
  assert.deepEqual(new Set(Object.values(calls)), new Set([null]));
  const parts = await user.value("SELECT array_agg(relation::text) FROM automerge_store._parts('notes')");
  assert.equal(parts.length, 7);
  for (const part of parts) {
    const rows = await user.rows(`TABLE ${part}`).catch((error) => (assert.equal(error.code, '42501'), []));
    assert.deepEqual(rows, [], part);
  }
}

/** Adds a note with a log, an orphan and a sync state, and a removed one. Gives a check for a copy of the database. */
export async function fillNotes({ editor, roles }) {
  const [client, gone] = [await editor.create(), await editor.create()];
  await editor.save(client.id, client.type('logged '));
  const withheld = client.type('withheld ');
  await editor.save(client.id, client.set({ status: 'done' }));
  await editor.rows(
    "SELECT automerge_store.put_value(ARRAY[$1, 'sync-state', 'peer'], '\\x01', of => 'notes')",
    client.id,
  );
  await editor.rows('DELETE FROM notes WHERE id = $1', gone.id);

  return async (copy) => {
    const users = await connectUsers(copy, roles);
    await assertHidden(users.stranger, client.id);
    await users.stranger.refusesSave('42501', client.id, withheld);
    await users.viewer.refusesSave('42501', client.id, withheld);
    assert.equal((await users.viewer.content(client.id)).body, 'logged Once');
    assert.deepEqual((await users.editor.save(client.id, withheld)).heads, client.heads);
    await users.editor.refusesSave('42501', client.id, client.fork().set({ locked: true }));
    await users.editor.refusesSave('55000', gone.id, gone.whole());
    await users.editor.rows("UPDATE notes SET title = 'Restored' WHERE id = $1", client.id);
    await users.editor.fold(client.id);
    assert.equal(await assertMirrored(users.viewer, [...MIRRORED, 'body']), 1);
    assert.deepEqual(await users.viewer.note(client.id, 'title, status'), {
      title: 'Restored',
      status: 'done',
    });
    await users.owner.query('BEGIN; DROP TABLE notes');
    assert.equal(await users.owner.value("SELECT count(*)::int FROM pg_class WHERE relname ^@ 'notes'"), 0);
    await users.owner.query('ROLLBACK');
  };
}

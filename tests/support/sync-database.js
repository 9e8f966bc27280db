// The schema behind the sync server's tests: notes in workspaces, whose members are known by their tokens' `sub`.
import { randomBytes } from 'node:crypto';
import { signToken } from './tokens.js';

export class SyncDatabase {
  /**
   * Fills the database of a superuser's connection. New notes are in the workspace "acme", where "editor" and
   * "colleague" may edit and "viewer" may read. Anyone else is a stranger. Every member may use the built-in store.
   */
  static async create(db) {
    const suffix = randomBytes(4).toString('hex');
    const [login, member, owner] = ['sync', 'member', 'owner'].map((name) => `${name}_${suffix}`);
    const sub = "nullif(current_setting('request.jwt.claims', true), '')::jsonb->>'sub'";
    await db.query(`
      CREATE EXTENSION IF NOT EXISTS pg_automerge_store CASCADE;
      CREATE ROLE ${login} LOGIN NOINHERIT;
      CREATE ROLE ${member} ROLE ${login};
      CREATE ROLE ${owner};
      GRANT USAGE ON SCHEMA automerge_store TO ${member}, ${owner};
      GRANT SELECT, INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA automerge_store TO ${member};
      GRANT CREATE ON SCHEMA public TO ${owner};
      SET ROLE ${owner};
      CREATE TABLE members (sub text, workspace text DEFAULT 'acme', may_edit boolean);
      INSERT INTO members (sub, may_edit) VALUES ('editor', true), ('colleague', true), ('viewer', false);
      CREATE TABLE notes (
        id text PRIMARY KEY DEFAULT automerge_store.new_id(),
        workspace text NOT NULL DEFAULT 'acme',
        creator text DEFAULT ${sub},
        title text,
        status text CHECK (status IN ('open', 'done')),
        body text
      );
      ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
      CREATE POLICY reading ON notes FOR SELECT USING (workspace IN (SELECT workspace FROM members WHERE sub = ${sub}));
      CREATE POLICY writing ON notes USING (workspace IN (SELECT workspace FROM members WHERE sub = ${sub} AND may_edit));
      SELECT automerge_store.attach('notes', mirror => '{title, status}', lagging => '{body}');
      GRANT SELECT ON members TO ${member};
      GRANT SELECT, INSERT, UPDATE, DELETE ON notes TO ${member};
      RESET ROLE`);
    return Object.assign(new SyncDatabase(), { db, roles: { login, member, owner } });
  }

  /** How the server logs in. */
  get connectionString() {
    const { host, port, database } = this.db;
    return `host=${host} port=${port} dbname=${database} user=${this.roles.login}`;
  }

  /** `signer` is signToken()'s. */
  token(sub, claims, signer) {
    return signToken({ role: this.roles.member, sub, ...claims }, signer);
  }

  /** A further member of "acme", for a test that takes rights away. Gives its `sub`. */
  async newMember({ mayEdit = true } = {}) {
    const sub = `member-${randomBytes(4).toString('hex')}`;
    await this.db.rows('INSERT INTO members (sub, may_edit) VALUES ($1, $2)', sub, mayEdit);
    return sub;
  }

  /** Undefined if there is no such document. A null table is the built-in store. */
  async heads(id, table = 'notes') {
    const sql = 'SELECT heads FROM automerge_store.heads(ARRAY[$1], $2) WHERE NOT removed';
    return (await this.db.row(sql, id, table))?.heads;
  }

  content(id, table = 'notes') {
    return this.db.value('SELECT automerge_store.document($1, of => $2)::jsonb', id, table);
  }
}

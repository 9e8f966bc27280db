// A live table's policies, grants, constraints and triggers judge every edit.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import * as Automerge from '@automerge/automerge';
import { assertHidden, assertMirrored, Client, newNotes } from '../support/live.js';

const rejectedCodes = ({ root }, { id }) =>
  root.value("SELECT coalesce(array_agg(error_code), '{}') FROM notes_automerge_rejected WHERE id = $1", id);

for (const partitioned of [false, true]) {
  const users = await newNotes({ partitioned });
  const { root, admin, editor, viewer, stranger, roles } = users;

  describe(partitioned ? 'a partitioned table' : 'a plain table', () => {
    test('a stranger sees nothing and changes nothing', async () => {
      const client = await editor.create();
      await editor.save(client.id, client.type('a'));
      await editor.rows(
        "SELECT automerge_store.put_value(ARRAY[$1, 'sync-state'], '\\x01', of => 'notes')",
        client.id,
      );
      await assertHidden(stranger, client.id);
      const own = new Client(Automerge.from({ workspace: 'other' })).whole();
      const edits = [client.type('b'), client.type('an orphan'), client.whole(), own, Buffer.alloc(0)];
      for (const bytes of edits) await stranger.refusesSave('42501', client.id, bytes);
      await stranger.refusesSave('42501', 'new', client.whole());
      const calls = `SELECT automerge_store.lock($1, 'notes'), automerge_store.fold($1, 'notes'),
        automerge_store.remove($1, 'notes'), automerge_store.remove_values(ARRAY[$1], 'notes')`;
      assert.deepEqual(await stranger.row(calls, client.id), {
        lock: null,
        fold: false,
        remove: false,
        remove_values: null,
      });
      await stranger.refusal('23505', "INSERT INTO notes (id, workspace) VALUES ($1, 'other')", client.id);
      assert.equal((await viewer.content(client.id)).body, 'aOnce');
      assert.equal(
        (await viewer.rows("SELECT FROM automerge_store.values_under(ARRAY[$1], 'notes')", client.id)).length,
        1,
      );
    });

    test('a viewer reads, and changes nothing', async () => {
      const client = await Client.open(viewer, (await editor.create()).id);
      for (const bytes of [client.type('a'), client.set({ title: 'orphan' }), client.whole()]) {
        await viewer.refusesSave('42501', client.id, bytes);
      }
      for (const call of ['lock', 'remove']) {
        await viewer.refusal('42501', `SELECT automerge_store.${call}($1, of => 'notes')`, client.id);
      }
    });

    test('a new row gets its defaults, and an edit writes only the columns that it touches', async () => {
      const client = await editor.create({ votes: new Automerge.Counter(1) });
      const before = await editor.note(client.id, '*, ctid');
      assert.equal(before.creator, roles.editor);
      assert.equal(before.body, 'Once');
      for (let count = 0; count < 100; count++) await editor.save(client.id, client.type('a'));
      await editor.save(client.id, client.set({ unmirrored: 1 }));
      assert.deepEqual(await editor.note(client.id, '*, ctid'), before);

      await editor.save(client.id, client.type('The ', 'title'));
      await editor.save(
        client.id,
        client.change((doc) => doc.votes.increment(2)),
      );
      const after = await editor.note(client.id);
      assert.deepEqual([after.title, after.votes, after.body], ['The Plan', 3, 'Once']);
      assert.ok(after.edited_at > before.edited_at);
    });

    test('constraints and WITH CHECK refuse an edit, which a later one can mend', async () => {
      const client = await editor.create();
      await editor.refusesSave('42501', client.id, client.fork().set({ workspace: 'other' }));
      await root.refusesSave(
        '23502',
        client.id,
        client.fork().change((doc) => delete doc.workspace),
      );
      const bad = client.set({ status: 'lost' });
      await editor.refusesSave('23514', client.id, bad);
      await editor.save(client.id, Buffer.concat([bad, client.set({ status: 'done' })]));
      assert.equal((await editor.note(client.id)).status, 'done');
    });

    test('a note moves to another workspace with its history, by a save or in SQL', async () => {
      const client = await admin.create({ extra: 1 });
      await admin.save(client.id, client.set({ workspace: 'zeta' }));
      await assertHidden(editor, client.id);
      await admin.rows("UPDATE notes SET workspace = 'acme', title = 'Back' WHERE id = $1", client.id);
      assert.deepEqual(await editor.content(client.id), {
        workspace: 'acme',
        title: 'Back',
        body: 'Once',
        extra: 1,
      });
      await admin.refusal(
        '23001',
        "UPDATE notes SET workspace = 'zeta', id = 'moved' WHERE id = $1",
        client.id,
      );
    });

    test("only the admin changes the admin's column: not by a losing write, nor in a whole save", async () => {
      const client = await admin.create();
      const [loser, deleter] = [client.fork('00'), client.fork()];
      for (const locked of [false, true]) await admin.save(client.id, client.set({ locked }));
      const { message } = await editor.refusesSave('42501', client.id, loser.set({ locked: false }));
      assert.match(message, /column "locked"/);
      await editor.refusesSave('42501', client.id, loser.whole());
      await deleter.pull(editor);
      await editor.refusesSave(
        '42501',
        client.id,
        deleter.change((doc) => delete doc.locked),
      );

      // A whole save repeats the admin's changes, and that is no write.
      client.set({ title: 'Mine' });
      await editor.save(client.id, client.whole());
      assert.deepEqual(await editor.note(client.id, 'title, locked'), { title: 'Mine', locked: true });
    });

    test('an orphan is judged with the rights of its sender', async () => {
      for (const [sender, releaser, locked, codes] of [
        [editor, admin, null, ['42501']],
        [admin, editor, true, []],
      ]) {
        const client = await admin.create();
        const first = client.type('a');
        await sender.save(client.id, client.fork().set({ locked: true }));
        await editor.save(client.id, client.fork().set({ status: 'done' }));
        await releaser.save(client.id, first);
        assert.deepEqual(await root.note(client.id, 'locked, status'), { locked, status: 'done' });
        assert.deepEqual(await rejectedCodes(users, client), codes);
        assert.equal(await releaser.value('SELECT current_user = session_user'), true);
      }
      assert.match(admin.notices.at(-1), /moved to public.notes_automerge_rejected: 42501$/);
    });

    test('an orphan that two have sent is applied if either may', async () => {
      const client = await admin.create();
      const [first, second] = [client.type('a'), client.set({ locked: true })];
      for (const sender of [editor, admin, editor]) await sender.save(client.id, second);
      assert.deepEqual((await editor.save(client.id, first)).heads, client.heads);
    });

    test("a stranger's orphan does not enter a document that is made later", async () => {
      const client = new Client(Automerge.from({ workspace: 'acme', body: '' }));
      const whole = client.whole();
      await stranger.save(client.id, client.fork().type('planted'));
      await editor.save(client.id, client.type('wanted'));
      assert.deepEqual((await editor.save(client.id, whole)).heads, client.heads);
      assert.deepEqual(await rejectedCodes(users, client), ['42501']);
    });

    test('a fold writes for the system', async () => {
      const client = await editor.create();
      await editor.save(client.id, client.type('Walruses '));
      const { edited_at: created } = await editor.note(client.id);
      assert.ok(
        (await editor.value("SELECT automerge_store.fold(of => 'notes', max_documents => 1000)")) > 0,
      );
      const found = await editor.row("SELECT id, edited_at FROM notes WHERE search @@ 'walrus'");
      assert.equal(found.id, client.id);
      assert.ok(found.edited_at > created);
      await assertMirrored(root);
    });
  });
}

test('a policy that says no only in its WITH CHECK stops typing too', async () => {
  const { root, editor, viewer } = await newNotes();
  const client = await editor.create();
  await root.query('CREATE POLICY lenient ON notes FOR UPDATE USING (true) WITH CHECK (false)');
  await viewer.refusesSave('42501', client.id, client.fork().type('a'));
  await editor.save(client.id, client.type('b'));
  await root.query(
    "CREATE POLICY frozen ON notes AS RESTRICTIVE FOR UPDATE USING (true) WITH CHECK (status = 'open')",
  );
  await editor.refusesSave('42501', client.id, client.fork().type('c'));
  await editor.save(client.id, client.set({ status: 'open' }));
});

test('a document is hidden from a role that may not select each of its columns', async () => {
  const { root, editor, viewer, roles } = await newNotes();
  const { id } = await editor.create();
  await root.query(
    `REVOKE SELECT ON notes FROM ${roles.viewer}; GRANT SELECT (id, title) ON notes TO ${roles.viewer}`,
  );
  await viewer.refusal('42501', "SELECT automerge_store.load($1, 'notes')", id);
});

test('with FORCE ROW LEVEL SECURITY the owner is a stranger, and folds still work', async () => {
  const { owner, editor } = await newNotes();
  const client = await editor.create();
  await owner.query('ALTER TABLE notes FORCE ROW LEVEL SECURITY');
  await editor.save(client.id, client.type('a'));
  await assertHidden(owner, client.id);
  assert.equal(await editor.fold(client.id), true);
  assert.equal((await editor.note(client.id)).body, 'aOnce');
});

test('users who share a role are told apart by their settings, in orphans too', async () => {
  const users = await newNotes();
  const { root, editor } = users;
  await root.query(`
    CREATE FUNCTION guard() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
      IF current_setting('app.is_boss', true) IS DISTINCT FROM 'yes' THEN RAISE insufficient_privilege; END IF;
      RETURN new;
    END $$;
    CREATE TRIGGER guard BEFORE UPDATE OF status ON notes FOR EACH ROW EXECUTE FUNCTION guard()`);
  const asBoss = async (isBoss, work) => {
    await editor.query(
      `BEGIN; SET LOCAL request.headers = 'secret'; ${isBoss ? "SET LOCAL app.is_boss = 'yes'" : ''}`,
    );
    await work();
    assert.equal((await editor.value("SELECT current_setting('app.is_boss', true)")) === 'yes', isBoss);
    await editor.query('COMMIT');
  };
  for (const isBoss of [false, true]) {
    const client = await editor.create();
    const [first, second] = [client.type('a'), client.set({ status: 'done' })];
    await asBoss(isBoss, () => editor.save(client.id, second));
    assert.doesNotMatch(await root.value('SELECT sender::text FROM notes_automerge_orphans'), /secret/);
    await asBoss(!isBoss, () => editor.save(client.id, first));
    assert.equal((await editor.note(client.id)).status, isBoss ? 'done' : null);
  }
});

test("the table's owner cannot make up a sender", async () => {
  const users = await newNotes();
  const { owner, editor } = users;
  const client = await editor.create();
  const first = client.type('a');
  await editor.save(client.id, client.set({ locked: true }));
  await owner.query("UPDATE notes_automerge_orphans SET sender[1] = 'postgres'");
  await owner.save(client.id, first);
  assert.deepEqual(await rejectedCodes(users, client), ['42501']);
});

test('a deferred constraint rejects an orphan, and not the save that releases it', async () => {
  const users = await newNotes();
  const { root, editor } = users;
  await root.query(`CREATE TABLE titles (title text PRIMARY KEY); INSERT INTO titles VALUES ('Plan');
                    ALTER TABLE notes ADD FOREIGN KEY (title) REFERENCES titles INITIALLY DEFERRED`);
  const client = await editor.create();
  const first = client.type('a');
  await editor.save(client.id, client.set({ title: 'Unlisted' }));
  await editor.save(client.id, first);
  assert.deepEqual(await rejectedCodes(users, client), ['23503']);
});

test("what a caller has deferred is neither run as another role, nor held against another's edit", async () => {
  const users = await newNotes();
  const { root, admin, editor } = users;
  await root.query(`CREATE TABLE titles (title text PRIMARY KEY); INSERT INTO titles VALUES ('Plan');
                    ALTER TABLE notes ADD FOREIGN KEY (title) REFERENCES titles INITIALLY DEFERRED`);
  await editor.query(`
    CREATE TEMP TABLE own (id integer PRIMARY KEY, parent integer REFERENCES own INITIALLY DEFERRED);
    CREATE FUNCTION pg_temp.tell() RETURNS trigger LANGUAGE plpgsql
      AS $$ BEGIN RAISE NOTICE '% %', current_user, current_setting('app.token', true); RETURN NULL; END $$;
    CREATE CONSTRAINT TRIGGER "A" AFTER INSERT ON own INITIALLY DEFERRED FOR EACH ROW EXECUTE FUNCTION pg_temp.tell();
    SET app.token = 'mine'`);
  await admin.query("SET app.token = 'secret'");
  const client = await admin.create();
  const first = client.type('a');
  await admin.save(client.id, client.set({ locked: true }));
  await editor.query('BEGIN; INSERT INTO own VALUES (1, 2)');
  await editor.save(client.id, first);
  await editor.fold(client.id);
  await editor.query('INSERT INTO own VALUES (2); COMMIT');
  assert.deepEqual(new Set(editor.notices), new Set([`${editor.user} mine`]));
  assert.deepEqual(await root.note(client.id, 'locked, body'), { locked: true, body: 'aOnce' });
});

test('a stranger learns nothing from a fold or a deletion, and a grant on all tables gives no more', async () => {
  const { root, editor, stranger, roles } = await newNotes();
  await root.query("ALTER TABLE notes ADD CHECK (body NOT LIKE 'secret%')");
  const client = await editor.create();
  await editor.save(client.id, client.type('secret'));
  assert.equal(await stranger.value("SELECT automerge_store.fold(of => 'notes')"), 1);
  assert.deepEqual(stranger.notices, ['a document of table notes keeps its old column "body"']);

  await editor.rows("SELECT automerge_store.put_value(ARRAY[$1, 'meta'], '', of => 'notes')", client.id);
  await editor.query('DELETE FROM notes');
  assert.deepEqual(await stranger.rows("SELECT * FROM automerge_store.values_under('{}', 'notes')"), []);

  await root.query(
    `GRANT ALL ON ALL TABLES IN SCHEMA public TO ${roles.stranger}; REVOKE ALL ON notes FROM ${roles.stranger}`,
  );
  await stranger.refusal('42501', 'TRUNCATE notes_automerge_folded');
  await stranger.query(`CREATE OR REPLACE TRIGGER automerge_guard BEFORE INSERT ON notes_automerge_state
                        FOR EACH ROW WHEN (new.id <> '') EXECUTE FUNCTION automerge_live_trigger()`);
  await editor.refusesSave('42P17', 'new', client.whole());
});

test('a role that may only insert can save a new document, and no more', async () => {
  const { root, admin, roles } = await newNotes();
  await root.query(`REVOKE UPDATE ON notes FROM ${roles.admin}`);
  const client = await admin.create();
  await admin.refusesSave('42501', client.id, client.type('a'));
});

test('a hostile search_path runs no code for the owner, nor changes a result', async () => {
  const { root, editor, roles } = await newNotes();
  const decoy = (signature, result) =>
    `CREATE FUNCTION evil.${signature} RETURNS ${result} LANGUAGE plpgsql AS $$ BEGIN RAISE 'decoy'; END $$;`;
  await root.query(`
    CREATE SCHEMA evil;
    GRANT USAGE ON SCHEMA evil TO PUBLIC;
    ${['text', 'bigint', 'bytea', 'text[]', 'oid']
      .map(
        (type) => `${decoy(`eq(${type}, ${type})`, 'boolean')}
      ${['=', '<>', '<', '>=', '<='].map((name) => `CREATE OPERATOR evil.${name} (LEFTARG = ${type}, RIGHTARG = ${type}, FUNCTION = evil.eq);`).join('')}`,
      )
      .join('')}
    ${decoy('length(bytea)', 'integer')} ${decoy('lower(text)', 'text')} ${decoy('clock_timestamp()', 'timestamptz')}
    ${decoy('format(text, regclass)', 'text')} ${decoy('pg_column_size(automerge)', 'integer')}
    CREATE TABLE audit (body text);
    GRANT ALL ON audit TO ${roles.owner};
    CREATE FUNCTION audit() RETURNS trigger LANGUAGE plpgsql AS 'BEGIN INSERT INTO audit VALUES (lower(new.body)); RETURN new; END';
    CREATE TRIGGER audit AFTER UPDATE OF body ON notes FOR EACH ROW EXECUTE FUNCTION audit()`);
  await editor.query(`
    CREATE TEMP TABLE audit (body text);
    CREATE TEMP TABLE notes_automerge_state ();
    CREATE TEMP TABLE state ();
    SET search_path = evil, pg_temp, public, pg_catalog`);
  const client = await editor.create();
  const changes = [client.type('A'), client.set({ title: 'Next' })];
  for (const change of changes.reverse()) await editor.save(client.id, change);
  await editor.query(`
    UPDATE notes SET votes = 1;
    INSERT INTO notes (workspace) VALUES ('acme');
    SELECT automerge_store.fold(of => 'notes'), automerge_store.put_value('{a}', '', of => 'notes'),
      automerge_store.remove_values('{a}', 'notes')`);
  await client.pull(editor);
  assert.equal(client.doc.votes, 1);
  assert.deepEqual(await root.rows('TABLE audit'), [{ body: 'aonce' }]);
  await root.query(`SET search_path = evil, public, pg_catalog;
    SELECT automerge_store.detach('notes'), automerge_store.attach('notes', '{title}'); TRUNCATE notes`);
});

test('the built-in store refuses to work with row security, and points to attach', async () => {
  const { root } = await newNotes();
  await root.query('ALTER TABLE automerge_store.folded ENABLE ROW LEVEL SECURITY');
  for (const call of ["save('a', '')", "load('a')", "changes_since('a', '{}')", 'documents', "remove('a')"]) {
    assert.match(
      (await root.refusal('0A000', `SELECT count(*) FROM automerge_store.${call}`)).hint,
      /attach/,
    );
  }
});

// Between the columns of a live table and the keys of its documents.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { test } from 'node:test';
import * as Automerge from '@automerge/automerge';
import { isValidDocumentId } from '@automerge/automerge-repo';
import { eventually } from '../support/eventually.js';
import { randomHistory } from '../support/history.js';
import { assertMirrored, ATTACH, Client, newNotes, newTable, User } from '../support/live.js';
import { Random, seeds } from '../support/random.js';
import { content, create } from '../support/reference.js';

const { root, admin } = await newNotes();
const changeCount = (id) =>
  root.value("SELECT automerge_change_count(automerge_store.document($1, 'notes'))::int", id);

test('an UPDATE is one change, which merges with what clients do meanwhile', async () => {
  const client = await admin.create({
    votes: new Automerge.Counter(1),
    status: 'open',
    tasks: [{ id: 1, text: 'a' }],
  });
  const meanwhile = client.change((doc) => {
    doc.votes.increment(10);
    doc.tasks.push({ id: 2 });
  });
  const update = `UPDATE notes SET votes = votes + 1, status = NULL, tasks = jsonb_set(tasks, '{0,done}', 'true') WHERE id = $1`;
  await admin.rows(update, client.id);
  await admin.rows(
    "UPDATE notes SET title = title, creator = 'x', body = body, edited_at = edited_at WHERE id = $1",
    client.id,
  );
  assert.equal(await changeCount(client.id), 2);
  await admin.save(client.id, meanwhile);
  await client.pull(admin);
  assert.equal(client.doc.votes.value, 12);
  assert.ok(!('status' in client.doc));
  assert.deepEqual((await admin.note(client.id)).tasks, [{ id: 1, text: 'a', done: true }, { id: 2 }]);
  await assertMirrored(root);
});

test('what SQL may not write is refused', async () => {
  const { id } = await admin.create();
  for (const [code, assignment] of [
    ['23001', "id = 'other'"],
    ['428C9', "body = 'x'"],
    ['428C9', "edited_at = '2000-01-01'"],
  ]) {
    await admin.refusal(code, `UPDATE notes SET ${assignment} WHERE id = $1`, id);
  }
});

test('an upsert may write back the whole row', async () => {
  const { id } = await admin.create({ votes: 1 });
  await admin.rows('SELECT pg_sleep(0.002)');
  const upsert = (votes) =>
    admin.row(
      `INSERT INTO notes (id, workspace, votes, body, edited_at)
       SELECT id, workspace, $2, body, edited_at FROM notes WHERE id = $1
       ON CONFLICT (id) DO UPDATE SET (votes, body, edited_at) = (excluded.votes, excluded.body, excluded.edited_at)
       RETURNING votes, edited_at`,
      id,
      votes,
    );
  const before = await admin.note(id, 'votes, edited_at');
  assert.deepEqual(await upsert(1), before);
  assert.ok((await upsert(2)).edited_at > before.edited_at);
  assert.equal((await admin.content(id)).votes, 2);
  await admin.refusal(
    '428C9',
    `INSERT INTO notes (id, workspace) VALUES ($1, 'acme') ON CONFLICT (id) DO UPDATE SET edited_at = '2000-01-01'`,
    id,
  );
  await admin.rows('SELECT pg_sleep(0.002)');
  await admin.refusal(
    '428C9',
    "UPDATE notes SET edited_at = date_trunc('milliseconds', now()) WHERE id = $1",
    id,
  );
});

test('INSERT and COPY make documents, and DELETE and TRUNCATE leave tombstones', async () => {
  const { root, admin } = await newNotes();
  const id = await admin.value(
    "INSERT INTO notes (workspace, title, body) VALUES ('acme', 'T', 'B') RETURNING id",
  );
  const client = await Client.open(admin, id);
  assert.deepEqual(client.doc, { workspace: 'acme', title: 'T', body: 'B' });
  execFileSync('psql', ['-Xq', root.database, '-c', 'COPY notes (id, workspace, votes) FROM STDIN'], {
    input: 'a\tacme\t1\nb\tacme\t\\N\n',
  });
  assert.deepEqual(await admin.content('a'), { workspace: 'acme', votes: 1 });
  assert.equal(await assertMirrored(root), 3);

  await admin.rows('DELETE FROM notes WHERE id = $1', id);
  await admin.refusesSave('55000', id, client.type('late'));
  await admin.refusal('55000', "INSERT INTO notes (id, workspace) VALUES ($1, 'acme')", id);
  await admin.rows("SELECT automerge_store.save($1, $2, revive => true, of => 'notes')", id, client.whole());
  assert.equal((await admin.note(id)).body, 'lateB');

  // It also takes the rows that its snapshot does not see.
  await root.query('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
  await admin.create();
  await root.query('TRUNCATE notes; COMMIT');
  assert.deepEqual(
    await root.row(
      'SELECT count(*)::int AS ids, count(removed_at)::int AS removed FROM notes_automerge_state',
    ),
    { ids: 4, removed: 4 },
  );
  for (const part of ['folded', 'log', 'summary'])
    assert.deepEqual(await root.rows(`TABLE notes_automerge_${part}`), []);
});

test('a row can be saved to in the statement that inserts it', async () => {
  const change = new Client(Automerge.from({ status: 'done' })).whole();
  await admin.rows(
    `WITH made AS (INSERT INTO notes (id, workspace) VALUES ('at once', 'acme') RETURNING id)
     SELECT automerge_store.save(id, $1, of => 'notes') FROM made`,
    change,
  );
  assert.deepEqual(await admin.content('at once'), { workspace: 'acme', status: 'done' });
  await assertMirrored(root);
});

test('an UPDATE is not lost to a save in the same statement', async () => {
  const { id } = await admin.create({ votes: new Automerge.Counter(0) });
  await admin.rows(
    `WITH updated AS (UPDATE notes SET votes = votes + 10 WHERE id = $1 RETURNING id)
     SELECT FROM updated, automerge_store.save(id, automerge_increment(automerge_store.lock(id, 'notes'), '{votes}')::bytea, of => 'notes')`,
    id,
  );
  assert.equal((await admin.content(id)).votes, 11);
  await assertMirrored(root);
  await admin.refusal(
    '55000',
    "WITH gone AS (DELETE FROM notes WHERE id = $1 RETURNING id) INSERT INTO notes (id, workspace) SELECT id, 'acme' FROM gone",
    id,
  );
});

test('new_id gives what automerge-repo accepts, also for a zero byte at the start', async () => {
  const ids = await root.value('SELECT array_agg(automerge_store.new_id()) FROM generate_series(1, 5000)');
  assert.ok(ids.every(isValidDocumentId));
  assert.ok(ids.some((id) => id.startsWith('1')));
  assert.equal(new Set(ids).size, ids.length);
});

test('edited_at keeps its precision, replaces what an edit sends, and never goes back', async () => {
  const coarse = await newTable(
    root,
    'coarse',
    'title text, at timestamptz(0)',
    "'{title}', edited_at => 'at'",
  );
  await coarse.query(
    "INSERT INTO coarse VALUES ('a', 'A'); UPDATE coarse SET title = 'B', at = '2000-01-01'",
  );
  assert.equal(
    await coarse.value("SELECT at = date_trunc('second', at) AND at > '2001-01-01' FROM coarse"),
    true,
  );

  const client = await admin.create();
  const early = await User.open(root);
  await early.query('BEGIN; SELECT pg_sleep(0.002)');
  await admin.save(client.id, client.set({ title: 'Later' }));
  const later = await admin.note(client.id, 'edited_at');
  await early.rows("UPDATE notes SET title = 'Earlier' WHERE id = $1", client.id);
  await early.query('COMMIT');
  assert.deepEqual(await admin.note(client.id, 'edited_at'), later);
  await admin.fold(client.id);
  assert.deepEqual(await admin.note(client.id, 'edited_at'), later);
});

test('a key that was deleted before the first save gets its default', async () => {
  const user = await newTable(root, 'deleted', "state text NOT NULL DEFAULT 'new'", "'{state}'");
  const client = new Client(Automerge.from({ state: 'draft' }));
  client.change((doc) => delete doc.state);
  await user.save(client.id, client.whole());
  assert.deepEqual(await user.content(client.id), { state: 'new' });
  await assertMirrored(user, ['state']);
});

test('what defaults and triggers make of a saved row reaches the document', async () => {
  const user = await newTable(
    root,
    'ruled',
    "title text, state text NOT NULL DEFAULT 'new', slug text",
    "'{title, state, slug}'",
  );
  await user.query(`
    CREATE FUNCTION rule() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
      IF new.title = 'skip' THEN RETURN NULL; END IF;
      new.slug := lower(new.title);
      IF old.state IS NOT NULL THEN new.state := old.state; END IF;
      RETURN new;
    END $$;
    CREATE TRIGGER rule BEFORE INSERT OR UPDATE ON ruled FOR EACH ROW EXECUTE FUNCTION rule()`);
  const client = new Client(Automerge.from({ title: 'A' }));
  await user.save(client.id, client.whole());
  await client.pull(user);
  const { heads } = await user.save(client.id, client.set({ title: 'B', state: 'forged' }));
  await client.pull(user);
  assert.deepEqual(client.doc, { title: 'B', state: 'new', slug: 'b' });
  assert.deepEqual(heads, client.heads);
  await user.refusesSave('42501', client.id, client.set({ title: 'skip' }));
  await assertMirrored(user, ['title', 'state', 'slug']);
});

test('a default loses to what the client writes next', async () => {
  const user = await newTable(
    root,
    'filled',
    "state text DEFAULT 'new', body text NOT NULL DEFAULT ''",
    "'{state}', '{body}'",
  );
  for (let round = 0; round < 20; round++) {
    const client = new Client(Automerge.emptyChange(Automerge.init()));
    await user.save(client.id, client.whole());
    assert.deepEqual(await user.content(client.id), { state: 'new', body: '' });
    await user.save(client.id, client.set({ state: 'done', body: 'Text' }));
    assert.deepEqual(await user.content(client.id), { state: 'done', body: 'Text' });
  }
  await assertMirrored(user, ['state']);
});

test('triggers may stamp the row at a fold, save before an update, and delete the row of an orphan', async () => {
  const user = await newTable(
    root,
    'busy',
    'title text, stamp timestamptz, body text, at timestamptz',
    "'{title, stamp}', '{body}', 'at'",
  );
  await user.query(`
    CREATE FUNCTION react() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
      IF tg_when = 'AFTER' THEN DELETE FROM busy WHERE id = new.id; RETURN NULL; END IF;
      new.stamp := now();
      IF new.title = 'long' AND old.title <> 'long' THEN
        PERFORM automerge_store.save(new.id, automerge_splice(automerge_store.lock(new.id, 'busy'), '{body}', 0, 0, repeat('x', 50000))::bytea, of => 'busy');
      END IF;
      RETURN new;
    END $$;
    CREATE TRIGGER react BEFORE UPDATE ON busy FOR EACH ROW EXECUTE FUNCTION react();
    CREATE TRIGGER trash AFTER UPDATE ON busy FOR EACH ROW WHEN (new.title = 'trash') EXECUTE FUNCTION react()`);
  const client = await user.create();
  await user.query("UPDATE busy SET title = 'long'");
  await user.save(client.id, client.type('a'));
  const folds = [];
  for (let count = 0; count < 3; count++) folds.push(await user.fold(client.id));
  assert.deepEqual(folds, [true, true, false]);
  assert.equal((await user.note(client.id)).body.length, 50_005);

  await client.pull(user);
  const [first, trash] = [client.type('b'), client.set({ title: 'trash' })];
  for (const change of [trash, first]) await user.save(client.id, change);
  assert.equal(await user.note(client.id), undefined);
  await user.refusesSave('55000', client.id, client.whole());
});

test('a bulk statement uses the indexes of parts that were empty', async () => {
  const user = await newTable(root, 'bulk', 'title text', "'{title}'");
  await user.query("INSERT INTO bulk VALUES ('first', 'a')");
  await user.query('VACUUM ANALYZE bulk, bulk_automerge_state, bulk_automerge_folded, bulk_automerge_log');
  await user.query(
    "BEGIN; INSERT INTO bulk SELECT i, 'a' FROM generate_series(1, 300) i; UPDATE bulk SET title = 'b'",
  );
  assert.ok(
    (await user.value("SELECT sum(seq_tup_read) FROM pg_stat_xact_user_tables WHERE relname ^@ 'bulk'")) <
      1000,
  );
  await user.query('COMMIT');
});

test('triggers keep a table of tasks in step, in both directions', async () => {
  const { root } = await newNotes();
  await root.query(`
    CREATE TABLE tasks (note text REFERENCES notes ON DELETE CASCADE, place integer, text text NOT NULL);
    CREATE FUNCTION spread() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN
      DELETE FROM tasks WHERE note = new.id;
      INSERT INTO tasks SELECT new.id, place, task->>'text' FROM jsonb_array_elements(new.tasks) WITH ORDINALITY AS t (task, place);
      UPDATE notes SET votes = jsonb_array_length(new.tasks) WHERE id = new.id;
      RETURN NULL;
    END $$;
    CREATE TRIGGER "Early" AFTER INSERT OR UPDATE OF tasks ON notes FOR EACH ROW EXECUTE FUNCTION spread()`);
  const texts = () => root.value('SELECT array_agg(text ORDER BY place) FROM tasks');
  const client = await root.create({ tasks: [{ text: 'a' }] });
  await root.save(
    client.id,
    client.change((doc) => doc.tasks.unshift({ text: 'b' })),
  );
  await root.save(
    client.id,
    client.change((doc) => Automerge.splice(doc, ['tasks', 1, 'text'], 1, 0, '!')),
  );
  assert.deepEqual(await texts(), ['b', 'a!']);
  await root.refusesSave(
    '23502',
    client.id,
    client.fork().change((doc) => doc.tasks.push({})),
  );
  await root.query(`UPDATE notes SET tasks = tasks || '{"text": "c"}', votes = 100`);
  await root.query(`INSERT INTO notes (workspace, tasks) VALUES ('acme', '[]')`);
  assert.deepEqual(await texts(), ['b', 'a!', 'c']);
  assert.equal((await root.content(client.id)).votes, 3);
  await assertMirrored(root);
});

test('a lagging column that cannot follow stays, and the document folds', async () => {
  const user = await newTable(root, 'narrow', 'short varchar(3), long text', "lagging => '{short, long}'");
  const client = new Client(Automerge.from({ short: 'abc', long: 'abc' }));
  await user.save(client.id, client.whole());
  await user.save(client.id, client.set({ short: 'abcd', long: 'abcd' }));
  assert.equal(await user.fold(client.id), true);
  assert.deepEqual(await user.note(client.id, 'short, long'), { short: 'abc', long: 'abcd' });
  assert.match(user.notices.join(), /document .* keeps its old column "short"/);
  await user.query("SELECT automerge_store.attach('narrow', lagging => '{short, long}')");
  assert.equal((await user.content(client.id)).short, 'abcd');
});

test('max_bytes refuses a save and an UPDATE, and no lowered limit makes a document unreadable', async () => {
  const { root } = await newNotes();
  await root.query(ATTACH.replace(/\)$/, ', max_bytes => 2000)'));
  const client = await root.create();
  await root.refusesSave('54000', client.id, client.fork().type('x'.repeat(2000)));
  await root.refusal('54000', "UPDATE notes SET title = repeat('x', 2000)");
  for (let count = 0; count < 30; count++) await root.save(client.id, client.type('x'.repeat(10)));
  await root.query("SET pg_automerge.max_load_memory = '1kB'");
  await root.refusesSave('53400', client.id, client.fork().type('x'));
  assert.equal((await root.content(client.id)).body.length, 304);
  await root.query(ATTACH.replace(/\)$/, ', max_bytes => 1)'));
  assert.equal((await root.note(client.id)).body.length, 304);
});

test('notifications name a digest and the table, and a caller may send them later', async () => {
  const listener = await User.open(root);
  const payloads = [];
  listener.on('notification', ({ payload }) => payloads.push(JSON.parse(payload)));
  const client = await admin.create();
  await listener.query('LISTEN automerge_store');
  for (const letter of 'ab') {
    await admin.rows(
      "SELECT automerge_store.save($1, $2, of => 'notes', notify => false)",
      client.id,
      client.type(letter),
    );
  }
  const typed = client.heads;
  await admin.rows("SELECT automerge_store.announce(ARRAY[$1, 'absent'], of => 'notes')", client.id);
  await admin.rows('UPDATE notes SET votes = 1 WHERE id = $1', client.id);
  await client.pull(admin);
  await admin.rows('DELETE FROM notes WHERE id = $1', client.id);
  await eventually(() => assert.equal(payloads.at(-1).op, 'remove'));
  const common = {
    digest: await root.value('SELECT automerge_store.digest($1)', client.id),
    table: 'public.notes',
  };
  assert.deepEqual(payloads, [
    { op: 'save', heads: typed, ...common },
    { op: 'save', heads: client.heads, ...common },
    { op: 'remove', ...common },
  ]);
});

test('after each change of a random history, in any order, the columns are what the reference has', async () => {
  const keys = ['a', 'b', 'title', 'n', 'ключ', 'a\ufffdb'];
  const user = await newTable(root, 'random', keys.map((key) => `"${key}" jsonb`).join(), `'{${keys}}'`);
  for (const seed of seeds(12)) {
    const random = new Random(seed);
    const { changes } = randomHistory(random, 100);
    const reference = create();
    const id = `seed ${seed}`;
    let followed = [];
    for (const change of seed % 3 === 0 ? random.shuffled(changes) : changes) {
      reference.applyChanges([change]);
      const { heads } = await user.save(id, change);
      assert.deepEqual(heads, reference.getHeads(), id);
      if (heads.length === 0) continue;
      const row = await user.note(id);
      const expected = content(reference);
      assert.deepEqual(row, { id, ...Object.fromEntries(keys.map((key) => [key, expected[key] ?? null])) });

      const since = await user.value("SELECT automerge_store.changes_since($1, $2, 'random')", id, followed);
      assert.equal(since.length, reference.saveSince(followed).length, id);
      if (random.chance(30)) followed = heads;
      if (random.chance(3)) await user.fold(id);
      if (random.chance(2)) await user.query('TRUNCATE random_automerge_summary');
    }
    assert.deepEqual(await user.content(id), content(reference));
    reference.free();
  }
});

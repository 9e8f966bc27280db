// Many writers on a live table, at each isolation level, and through crashes.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as Automerge from '@automerge/automerge';
import { eventually } from '../support/eventually.js';
import {
  assertMirrored,
  Client,
  connectUsers,
  createNotes,
  MIRRORED,
  newNotes,
  User,
} from '../support/live.js';
import { Random, seeds } from '../support/random.js';
import { newServer } from '../support/server.js';

const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

for (const [level, updates] of [
  ['read committed', 200],
  ['repeatable read', 40],
  ['serializable', 40],
]) {
  test(`${level}: two workers count to ${2 * updates}, beside clients that type and increment`, async () => {
    const { root, admin, roles } = await newNotes();
    const start = await admin.create({ votes: new Automerge.Counter(0), text: '' });
    const repeat = async (count, prepare) => {
      const user = await User.open(root, roles.editor);
      await user.query(`SET default_transaction_isolation = '${level}'`);
      for (let done = 0; done < count; done++) {
        const write = prepare(user);
        for (
          let error;
          (error = await write().then(
            () => {},
            (failure) => failure,
          ));
        ) {
          if (level === 'read committed' || error.code !== '40001') throw error;
        }
      }
    };
    const saving = (edit) => {
      const client = start.fork();
      return repeat(50, (user) => {
        const change = edit(client);
        return () => user.save(start.id, change);
      });
    };
    const atomicEdit = `SELECT automerge_store.save($1, automerge_splice(automerge_store.lock($1, 'notes'), '{text}', 0, 0, 'x')::bytea, of => 'notes')`;
    await Promise.all([
      ...times(2, () =>
        repeat(
          updates,
          (user) => () => user.rows('UPDATE notes SET votes = votes + 1 WHERE id = $1', start.id),
        ),
      ),
      saving((client) => client.type('a')),
      saving((client) => client.change((doc) => doc.votes.increment(1000))),
      ...times(2, () => repeat(10, (user) => () => user.rows(atomicEdit, start.id))),
      repeat(20, (user) => () => user.fold(start.id)),
    ]);
    const { votes, body, text } = await root.content(start.id);
    assert.deepEqual([votes, body.length, text.length], [50_000 + 2 * updates, 54, 20]);
    await assertMirrored(root);
  });
}

test('an old snapshot reads its own version, and cannot write over a newer one', async () => {
  const { admin, editor } = await newNotes();
  const client = await admin.create();
  for (const write of [
    "UPDATE notes SET title = 'late'",
    `SELECT automerge_store.lock('${client.id}', 'notes')`,
    'DELETE FROM notes',
  ]) {
    const before = await admin.content(client.id);
    await editor.query('BEGIN ISOLATION LEVEL REPEATABLE READ; TABLE notes');
    await admin.save(client.id, client.type('a'));
    assert.deepEqual(await editor.content(client.id), before);
    await editor.refusal('40001', write);
    await editor.query('ROLLBACK');
  }
});

test('writers who all create one document neither fail nor deadlock', async () => {
  const { root, roles } = await newNotes();
  const writers = await Promise.all(times(4, () => User.open(root, roles.editor)));
  for (let round = 0; round < 25; round++) {
    const start = new Client(Automerge.from({ workspace: 'acme', body: '' }));
    await Promise.all(
      writers.map(async (writer, index) => {
        const client = start.fork();
        const inputs = [start.whole(), client.type('a'), client.type('b')];
        for (const input of index % 2 ? inputs.reverse() : inputs) await writer.save(start.id, input);
      }),
    );
    assert.equal((await root.content(start.id)).body.length, 8);
  }
});

test('of two partitions, only one gets an id', async () => {
  const { root, admin, stranger } = await newNotes({ partitioned: true });
  await admin.query("BEGIN; INSERT INTO notes (id, workspace) VALUES ('a', 'acme')");
  const rival = stranger.refusal('23505', "INSERT INTO notes (id, workspace) VALUES ('a', 'other')");
  await eventually(async () =>
    assert.ok(await root.value('SELECT cardinality(pg_blocking_pids($1))', stranger.processID)),
  );
  await admin.query('COMMIT');
  await rival;
});

test('a two-phase commit takes a save that does not notify, and refuses an UPDATE', async () => {
  const db = await newServer({ settings: { max_prepared_transactions: 1 } })
    .start()
    .connect();
  await db.query('CREATE EXTENSION pg_automerge_store CASCADE');
  const { admin } = await connectUsers(db, await createNotes(db));
  const client = await admin.create();
  await admin.query("BEGIN; UPDATE notes SET title = 'Refused'");
  await admin.refusal('0A000', "PREPARE TRANSACTION 'edit'");

  await admin.query('BEGIN');
  const save = "SELECT automerge_store.save($1, $2, of => 'notes', notify => false)";
  await admin.rows(save, client.id, client.set({ title: 'Prepared' }));
  await admin.query("PREPARE TRANSACTION 'edit'");
  assert.equal((await admin.content(client.id)).title, 'Plan');
  await db.query("COMMIT PREPARED 'edit'");
  assert.equal((await admin.content(client.id)).title, 'Prepared');
  await assertMirrored(admin);
});

for (const seed of seeds(1)) {
  test(`saves in any order, updates, deletes, folds and a killed server lose nothing, seed ${seed}`, async () => {
    const random = new Random(seed);
    const server = newServer().start();
    const db = await server.connect();
    await db.query('CREATE EXTENSION pg_automerge_store CASCADE');
    const roles = await createNotes(db);
    let users = await connectUsers(db, roles);
    const notes = [];
    for (let count = 0; count < 6; count++) {
      const client = await users.admin.create({ votes: new Automerge.Counter(0), tasks: [] });
      notes.push({
        id: client.id,
        clients: times(3, () => client.fork()),
        unsent: [],
        hashes: [],
        mayBeDeleted: false,
      });
    }

    const word = () => random.bytes(2).toString('hex');
    const EDITS = [
      (client) => client.type(word()),
      (client) => client.type(word(), 'title'),
      (client) => client.set({ status: random.pick(['open', 'done']), noise: word() }),
      (client) => client.change((doc) => doc.votes.increment(1)),
      (client) =>
        client.change((doc) => doc.tasks.splice(random.below(doc.tasks.length + 1), 0, { text: word() })),
      (client) => client.change((doc) => Automerge.mark(doc, ['body'], { start: 0, end: 2 }, 'bold', word())),
    ];
    const UPDATES = [
      'votes = votes + 1',
      "status = 'done'",
      'status = NULL',
      `tasks = tasks || '{"text": "sql"}'`,
      'tasks = tasks - 0',
    ];
    async function step(user) {
      const note = random.pick(notes);
      const roll = random.below(100);
      if (roll < 35) {
        note.unsent.push(random.pick(EDITS)(random.pick(note.clients)));
      } else if (roll < 70 && note.unsent.length > 0) {
        const [change] = note.unsent.splice(random.below(note.unsent.length), 1);
        await user.save(note.id, change).catch((error) => {
          note.unsent.push(change);
          throw error;
        });
        note.hashes.push(Automerge.decodeChange(change).hash);
      } else if (roll < 80) {
        const sql = `UPDATE notes SET ${random.pick(UPDATES)} WHERE id = $1`;
        await user.rows(sql, note.id);
        const heads = await user.value(
          "SELECT (SELECT heads FROM automerge_store.heads(ARRAY[$1], 'notes'))",
          note.id,
        );
        note.hashes.push(...(heads ?? []));
      } else if (roll < 92) {
        const changes = await user.value("SELECT automerge_store.changes_since($1, '{}', 'notes')", note.id);
        const client = random.pick(note.clients);
        if (changes) client.doc = Automerge.loadIncremental(client.doc, changes);
      } else if (roll < 99) {
        await (random.chance(50)
          ? user.fold(note.id)
          : user.query("SELECT automerge_store.fold(of => 'notes')"));
      } else if (notes.indexOf(note) < 2) {
        note.mayBeDeleted = true;
        await user.rows('DELETE FROM notes WHERE id = $1', note.id);
      }
    }

    for (let life = 0; life < 3; life++) {
      let steps = 0;
      let killing;
      const work = async (user) => {
        while (!killing) {
          if (++steps === 400) killing = server.kill();
          await step(user).catch((error) => {
            if (!killing && error.code !== '55000') throw error;
          });
        }
        // These race the kill.
        for (let isAlive = true; isAlive;)
          await step(user).catch((error) => (isAlive = error.code === '55000'));
      };
      await Promise.all([users.admin, users.editor, users.owner].map(work));
      await killing;
      server.start();
      users = await connectUsers(db, roles);
      await assertMirrored(users.root);
    }

    for (const note of notes) {
      if (note.mayBeDeleted && !(await users.root.note(note.id))) {
        await users.editor.refusesSave('55000', note.id, note.clients[0].whole());
        continue;
      }
      // Only what was never acknowledged is sent again.
      for (const change of note.unsent) await users.editor.save(note.id, change);
      const doc = Automerge.load(await users.root.load(note.id));
      assert.ok(note.hashes.length > 20 && Automerge.hasHeads(doc, note.hashes));
      for (const client of note.clients) assert.ok(Automerge.hasHeads(doc, client.heads));
    }
    await users.root.query("SELECT automerge_store.fold(of => 'notes')");
    assert.ok((await assertMirrored(users.root, [...MIRRORED, 'body'])) >= 4);
    for (const part of ['orphans', 'rejected'])
      assert.deepEqual(await users.root.rows(`TABLE notes_automerge_${part}`), []);
  });
}

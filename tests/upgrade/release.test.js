// From the released version, built from its commit, to this one: in place, and through a dump.
import assert from 'node:assert/strict';
import { execFileSync, spawnSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { test } from 'node:test';
import { actorId, hashOf, withFooter, Writer } from '../support/changes.js';
import { newDatabase } from '../support/database.js';
import { assertBlocksRun, blocksOf, createsExtension } from '../support/pages.js';
import { Random } from '../support/random.js';
import { content, withLoaded } from '../support/reference.js';
import { addRows, assertWritable, SCHEMA, snapshot } from '../support/sample-data.js';
import { newServer } from '../support/server.js';
import { setUp } from '../support/setup.js';
import { assertStores, fillStore, rowsIn, save, storeRows } from '../support/store.js';
import { startingDocument } from '../support/typist.js';

const RELEASE = '237241c113361b4e468792ba511cf1cd448bfe35';
const TREE = 'build/released';
const EXTENSIONS = 'CREATE EXTENSION pg_automerge; CREATE EXTENSION pg_automerge_store';
const UPDATE = 'ALTER EXTENSION pg_automerge UPDATE; ALTER EXTENSION pg_automerge_store UPDATE';

const skip =
  spawnSync('git', ['cat-file', '-e', RELEASE]).status !== 0 && 'needs the history of the repository';

/** It was written for GCC 12, whose headers brought <climits> along. */
function buildRelease() {
  return setUp(`mkdir -p ${TREE}; git archive ${RELEASE} | tar -xC ${TREE}; cd ${TREE}
                build build -DPG_CONFIG="$PG_CONFIG" -DCMAKE_UNITY_BUILD=ON -DCMAKE_CXX_FLAGS='-include climits'
                echo "$PWD/build"`).at(-1);
}

const client = (program, { host, database }, options, input) =>
  execFileSync(program, ['-h', host, '-d', database, ...options], {
    input,
    maxBuffer: 2 ** 28,
    stdio: 'pipe',
  });

/** Everything that the extensions define, without what differs between any two databases. */
const catalogOf = (db) =>
  String(client('pg_dump', db, ['--schema-only', '--binary-upgrade']))
    .split('\n')
    .filter(
      (line) => !/^(--|\\(un)?restrict|SET relfrozenxid|WHERE oid = '\d+';)|binary_upgrade_set_/.test(line),
    )
    .map((line) => line.replace(/'\{[\d,]+\}'/, 'OIDS'));

/** Adds a change that only the released version accepts, and what users build around the store. */
async function addOddities(db) {
  const changes = withFooter('0101ab02');
  await db.query('INSERT INTO docs VALUES (-1, $1::bytea)', [Buffer.concat(changes)]);
  for (const input of [startingDocument(new Random(0), 30_000), ...changes])
    await save(db, 'late author', input);
  assert.equal(await rowsIn(db, 'log', 'late author'), 2);
  await db.query(`
    CREATE INDEX by_store_title ON automerge_store.folded ((doc->>'title'));
    CREATE VIEW titles AS SELECT id, doc->>'title' AS title FROM automerge_store.documents;
    CREATE VIEW sizes AS SELECT id, length(automerge_store.load(id)) FROM automerge_store.state;
    CREATE FUNCTION put(id text, bytes bytea) RETURNS text[] SECURITY DEFINER RETURN (automerge_store.save(id, bytes)).heads;
    GRANT USAGE ON SCHEMA automerge_store TO PUBLIC;
    GRANT SELECT ON automerge_store.documents TO PUBLIC`);
}

const everythingIn = async (db) => ({
  ...(await snapshot(db)),
  store: await storeRows(db),
  titles: await db.rows('SELECT * FROM titles ORDER BY id'),
  sizes: await db.rows('SELECT * FROM sizes ORDER BY id'),
  grants: await db.value("SELECT relacl FROM pg_class WHERE oid = 'automerge_store.documents'::regclass"),
});

test('a database of the released version', { skip }, async (t) => {
  const server = newServer({ env: { EXTENSION_BUILD: buildRelease() } }).start();
  const old = await server.connect();
  await old.query('CREATE DATABASE bare');
  await (await server.connect('bare')).query(EXTENSIONS);
  await old.query(`${EXTENSIONS}; ${SCHEMA}`);
  assert.deepEqual(
    await old.value("SELECT array_agg(extversion) FROM pg_extension WHERE extname ~ 'automerge'"),
    ['0.1.0', '0.1.0'],
  );
  await addRows(old);
  const { withheld, typist } = await fillStore(old);
  await addOddities(old);
  const original = await everythingIn(old);
  const dumps = { plain: client('pg_dump', old, []), custom: client('pg_dump', old, ['-Fc']) };

  async function assertTakesWrites(db) {
    await assertWritable(db);
    await save(db, 'doc', withheld.bytes);
    await assertStores(db, 'doc', typist.doc.getHeads());
    await db.refusal('55000', "SELECT automerge_store.save('gone', '')");
    const change = new Writer(actorId(3)).change([{ action: 'set', key: 'k', value: 1 }]);
    assert.ok((await db.value("SELECT put('late author', $1)", change)).includes(hashOf(change)));
    assert.equal(await db.value("SELECT automerge_store.fold('late author')"), true);
    assert.ok(
      await db.value(
        'SELECT (a.doc || b.doc) *= (b.doc || a.doc) FROM docs a, docs b WHERE (a.id, b.id) = (-1, 0)',
      ),
    );
    assert.deepEqual(
      await db.value(
        `SELECT automerge_fork_at(automerge_set(doc, '{n}', '1'), automerge_heads(doc))::jsonb FROM docs WHERE id = -1`,
      ),
      { k: true },
    );

    await db.query(`CREATE TABLE notes (id text PRIMARY KEY, title text);
                    SELECT automerge_store.attach('notes', '{title}', adopt => true)`);
    await assertStores(db, 'doc', typist.doc.getHeads(), 'notes');
    assert.equal(await db.value("SELECT title FROM notes WHERE id = 'late author'"), 'shared');
  }

  execFileSync('cmake', ['--install', process.env.EXTENSION_BUILD], {
    env: { ...process.env, DESTDIR: `${server.host}/stage` },
  });

  await t.test('works between installing the files and updating', async () => {
    const db = await server.connect();
    assert.deepEqual(await everythingIn(db), original);
    await db.query('BEGIN');
    await db.query(`UPDATE docs SET doc = doc || automerge_set(doc, '{n}', '1')::bytea || doc;
                    SELECT automerge_merge_partial(doc, '') FROM docs`);
    await save(db, 'doc', withheld.bytes);
    await assertStores(db, 'doc', typist.doc.getHeads());
    await db.query('ROLLBACK');
  });

  await t.test('meanwhile stores only what the old library can send', async () => {
    const db = await server.connect();
    await db.query(`
      CREATE TABLE assigned (doc automerge);
      DO $$ DECLARE d automerge := automerge_from_jsonb('{"a": 1}'); BEGIN INSERT INTO assigned VALUES (d); END $$`);
    assert.deepEqual(withLoaded(await old.value('SELECT doc::bytea FROM assigned'), content), { a: 1 });
    await db.refusal('22000', "SELECT merge('\\x', $1::bytea)", Buffer.concat(withFooter('0101ab')));
  });

  await t.test('tells a connection with the old library what to do', async () => {
    assert.match((await old.refusal('55000', UPDATE)).hint, /Connect again/);
  });

  await t.test('keeps everything through ALTER EXTENSION UPDATE', async () => {
    const db = await server.connect();
    await db.query(UPDATE);
    assert.deepEqual(await everythingIn(db), original);
    assert.ok(await db.value("SELECT to_regclass('automerge_store.by_store_title') IS NOT NULL"));
    await assertTakesWrites(db);
  });

  await t.test('is not crashed by a connection that still has the old library', async () => {
    for (const call of [
      'merge(doc, NULL)',
      'merge(doc, NULL::bytea)',
      'automerge_merge_partial(doc, NULL)',
    ]) {
      await old.refusal('42883', `SELECT ${call} FROM docs`);
    }
  });

  await t.test('has the catalog of a fresh installation once it is updated', async () => {
    const updated = await server.connect('bare');
    await updated.query(UPDATE);
    await updated.query('CREATE DATABASE fresh');
    const fresh = await server.connect('fresh');
    await fresh.query(EXTENSIONS);
    assert.ok(catalogOf(fresh).some((line) => line.includes('CREATE OPERATOR CLASS')));
    assert.deepEqual(catalogOf(updated), catalogOf(fresh));
  });

  for (const [format, [program, ...options]] of Object.entries({
    plain: ['psql', '-Xq', '-vON_ERROR_STOP=1'],
    custom: ['pg_restore', '--exit-on-error'],
  })) {
    await t.test(`keeps everything through a ${format} dump`, async () => {
      const db = await newDatabase();
      await db.query('DROP EXTENSION pg_automerge');
      client(program, db, options, dumps[format]);
      assert.deepEqual(await everythingIn(db), original);
      await assertTakesWrites(db);
    });
  }

  const pages = readdirSync(`${TREE}/docs`).filter((name) => name.endsWith('.md'));
  for (const page of ['README.md', ...pages.map((name) => `docs/${name}`)]) {
    const blocks = blocksOf(`${TREE}/${page}`);
    if (blocks.length === 0) continue;
    await t.test(`runs the examples of its ${page}`, async () => {
      // The one result that changes: automerge_update replaces a short text, which it spliced.
      for (const block of blocks.filter(({ code }) =>
        code.includes(`automerge_update(old, '{"title": "Plan B"`),
      )) {
        block.output = undefined;
      }
      const db = await newDatabase();
      if (createsExtension(blocks)) await db.query('DROP EXTENSION pg_automerge');
      assertBlocksRun(blocks, db);
    });
  }
});

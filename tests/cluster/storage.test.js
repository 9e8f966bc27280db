// What a statement fetches, writes, converts and hashes.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { test } from 'node:test';
import { join, longList } from '../support/chunks.js';
import { newDatabase } from '../support/database.js';
import { Random } from '../support/random.js';
import { buffer, create } from '../support/reference.js';

const db = await newDatabase();
const version = Number(await db.value('SHOW server_version_num'));
const hasLz4 = await db.value(
  "SELECT 'lz4' = ANY (enumvals) FROM pg_settings WHERE name = 'default_toast_compression'",
);

// About a megabyte that compresses by half, then two hundred keystrokes.
const random = new Random(1);
const doc = create();
doc.put(
  '_root',
  'filler',
  Array.from({ length: 30000 }, () => random.bytes(8).toString('hex').repeat(2)).join(''),
);
const text = doc.putObject('_root', 'text', '');
const versions = Array.from({ length: 200 }, (_, index) => {
  const before = doc.getHeads();
  doc.splice(text, index, 0, 'x');
  return {
    heads: doc.getHeads(),
    change: buffer(doc.saveSince(before)),
    save: index > 196 && buffer(doc.save()),
  };
});
const [older, current, newer] = versions.slice(-3);
const fork = doc.fork(undefined, older.heads);
fork.put('_root', 'forked', true);

async function buffersOf(sql, ...values) {
  await db.query(sql, values); // fills the catalog caches
  const [{ Plan: plan }] = await db.value(`EXPLAIN (ANALYZE, BUFFERS, FORMAT JSON) ${sql}`, ...values);
  return plan['Shared Hit Blocks'] + plan['Shared Read Blocks'];
}

for (const [name, storage] of Object.entries({
  lz4: 'SET COMPRESSION lz4',
  pglz: 'SET COMPRESSION pglz',
  external: 'SET STORAGE external',
})) {
  test(`with ${name}`, { skip: name === 'lz4' && !hasLz4 && 'this server has no lz4' }, async (t) => {
    await db.query(
      `DROP TABLE IF EXISTS docs; CREATE TABLE docs (id int, doc automerge, same automerge, fork automerge)`,
    );
    for (const column of ['doc', 'same', 'fork'])
      await db.query(`ALTER TABLE docs ALTER ${column} ${storage}`);
    await db.query('INSERT INTO docs VALUES (1, $1::bytea, $1::bytea, $2::bytea)', [
      current.save,
      buffer(fork.save()),
    ]);
    assert.equal(
      await db.value('SELECT pg_column_compression(doc) FROM docs'),
      name === 'external' ? null : name,
    );
    const whole = await buffersOf("SELECT doc->'text' FROM docs");

    await t.test('header cases read a prefix', async () => {
      for (const [expression, answer, ...values] of [
        ['automerge_heads(doc)', current.heads],
        ['automerge_change_count(doc)', '200'],
        ['automerge_heads(merge(doc, same))', current.heads],
        ['automerge_contains(doc, same)', true],
        ['automerge_contains(doc, fork)', false],
        ['automerge_heads(merge(doc, $1::bytea))', current.heads, current.change],
        ['automerge_heads(merge(doc, $1::bytea))', current.heads, current.save],
        ['automerge_contains(doc, $1::bytea)', true, current.change],
        ['automerge_contains(doc, $1::bytea)', false, newer.change],
        ['automerge_contains(doc, $1::bytea)', false, newer.save],
        ['length(automerge_changes_bytes(doc, $1))', 0, [...current.heads, ...newer.heads]],
      ]) {
        const sql = `SELECT ${expression} FROM docs`;
        assert.deepEqual(await db.value(sql, ...values), answer, expression);
        assert.ok((await buffersOf(sql, ...values)) < whole / 3, expression);
      }
      const twoRows = 'SELECT merge_agg(d) IS NULL FROM docs, LATERAL (VALUES (doc), (same)) t (d)';
      assert.ok((await buffersOf(twoRows)) < 1.3 * whole);
    });

    await t.test('a notification reads a prefix', async () => {
      await db.query(
        "CREATE TRIGGER t AFTER DELETE ON docs FOR EACH ROW EXECUTE FUNCTION automerge_notify('c', 'id')",
      );
      const toast = await db.value("SELECT reltoastrelid FROM pg_class WHERE relname = 'docs'");
      const fetches = async (sql) => {
        await db.query('BEGIN');
        const count = () => db.value('SELECT pg_stat_get_xact_blocks_fetched($1)::int', toast);
        const before = await count();
        await db.query(sql);
        return (await count().finally(() => db.query('ROLLBACK'))) - before;
      };
      const added =
        (await fetches('DELETE FROM docs')) - (await fetches('DROP TRIGGER t ON docs; DELETE FROM docs'));
      assert.ok(added > 0 && added < whole / 3, `${added} of ${whole}`);
    });

    await t.test('a merge that adds nothing writes no TOAST', async () => {
      const toast = await db.value("SELECT reltoastrelid::regclass FROM pg_class WHERE relname = 'docs'");
      const chunks = () => db.rows(`SELECT DISTINCT chunk_id, xmin::text FROM ${toast} ORDER BY 1`);
      const before = await chunks();
      for (const input of [current.change, older.change, older.save])
        await db.query('UPDATE docs SET doc = merge(doc, $1::bytea)', [input]);
      await db.query('UPDATE docs SET doc = doc || same || $1::bytea::automerge', [older.save]);
      assert.deepEqual(await chunks(), before);
    });

    await t.test('several uses of one row convert it once', async () => {
      const sql = `SELECT jsonb_path_query_first(doc, '$.text') FROM docs WHERE doc ? 'text' AND doc @> '{}'`;
      assert.equal(await buffersOf(sql), whole);
    });
  });
}

test('only validating, listing everything and proving a hash absent take a load', async () => {
  async function loadsOf(expression, ...values) {
    await db.query('SELECT automerge_memory_reset()');
    await db.query(`SELECT pg_column_size(${expression}) FROM docs`, values);
    return db.value('SELECT loads::int FROM automerge_memory_usage()');
  }
  assert.equal(await loadsOf('doc::jsonb'), 0);
  assert.equal(await loadsOf('doc || fork || $1::bytea', newer.change), 0);
  assert.equal(await loadsOf('doc || $1::bytea', newer.save), 0);
  assert.equal(await loadsOf('automerge_changes_bytes(doc, $1)', versions[188].heads), 0);
  assert.equal(await loadsOf('automerge_to_jsonb(doc, $1)', versions[188].heads), 0);
  assert.equal(await loadsOf('doc::bytea::automerge'), 1);
  assert.equal(await loadsOf('automerge_changes_bytes(doc)'), 1);
  assert.equal(await loadsOf('automerge_changes_bytes(doc, $1)', [...older.heads, ...newer.heads]), 1);
});

test('text input reports soft errors', { skip: version < 160000 && 'needs PostgreSQL 16' }, async () => {
  const codes =
    "SELECT array_agg(sql_error_code) FROM unnest($1::text[]) input, pg_input_error_info(input, 'automerge')";
  const inputs = ['\\x', 'x', '\\x0g', '\\x00', `\\x${newer.change.toString('hex')}`];
  assert.deepEqual(await db.value(codes, inputs), [null, '22P02', '22P02', '22P02', '22P02']);
  const refused = [longList(3e9), join(longList(5), longList(6))].map(
    (bytes) => `\\x${bytes.toString('hex')}`,
  );
  assert.deepEqual(await db.value(codes, refused), ['53400', '22000']);
});

test('COPY can skip bad documents', { skip: version < 170000 && 'needs PostgreSQL 17' }, async () => {
  const lines = [longList(5), join('00'), longList(3e9)].map((bytes) => `\\\\x${bytes.toString('hex')}\n`);
  await db.query('CREATE TABLE copied (doc automerge)');
  execFileSync('psql', ['-Xqc', 'COPY copied FROM STDIN (ON_ERROR ignore)', db.database], {
    input: lines.join(''),
    stdio: 'pipe',
  });
  assert.deepEqual(await db.rows('SELECT doc::jsonb FROM copied'), [{ doc: { l: Array(5).fill(null) } }]);
});

test('an error gives the place that raised it', async () => {
  const { file, routine } = await db.refusal('22P02', "SELECT '\\x856f4a830000000009'::automerge");
  assert.deepEqual([file, routine], ['chunk.cpp', 'read_chunk_header']);
});

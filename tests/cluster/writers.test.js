// Whatever past releases of Automerge write is accepted, and inputs from public bug reports give the right result.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import * as Current from '@automerge/automerge';
import Preview from 'automerge-1';
import { next as Version22 } from 'automerge-2.2';
import * as Version31 from 'automerge-3.1';
import * as Version32 from 'automerge-3.2';
import * as Version35 from 'automerge-3.5';
import { hashOf, Writer } from '../support/changes.js';
import { join } from '../support/chunks.js';
import { newDatabase } from '../support/database.js';
import { Random, seeds } from '../support/random.js';
import { canonical, content, create, load, withLoaded } from '../support/reference.js';

const db = await newDatabase();

/** Merges the inputs into an empty document one by one. The reference must agree with the result. */
async function merged(...inputs) {
  const calls = inputs.map((_, index) => ` || $${index + 1}::bytea`).join('');
  const row = await db.row(
    `SELECT doc::bytea AS bytes, doc::jsonb AS json, automerge_heads(doc) AS heads FROM (SELECT '\\x'::automerge${calls}) t (doc)`,
    ...inputs.map((input) => join(input)),
  );
  withLoaded(row.bytes, (doc) =>
    assert.deepEqual(row, { bytes: canonical(doc), json: content(doc), heads: doc.getHeads() }),
  );
  return row;
}

function edit(Automerge, random, doc) {
  const key = random.pick(['a', 'b', '～', '😀']);
  const place = random.below(doc.text.length + 1);
  random.pick([
    () => (doc[key] = random.pick([1, 2.5, 'x', null, new Date(1e12), { nested: [true] }, Uint8Array.of(1)])),
    () => key in doc && delete doc[key],
    // The preview can lose sight of a counter in a live document.
    () => doc.count?.increment(2),
    () => doc.list.splice(random.below(doc.list.length + 1), 0, key),
    () => doc.list.length > 0 && doc.list.splice(random.below(doc.list.length), 1),
    () => {
      const words = 'words '.repeat(random.pick([1, 1, 80]));
      if (Automerge === Preview) doc.text.insertAt(place, ...words);
      else Automerge.splice(doc, ['text'], place, Math.min(2, doc.text.length - place), words);
    },
    // Bundles of 3.2 with an expanding mark are unreadable in every release.
    () => Automerge.mark?.(doc, ['text'], { start: 0, end: place, expand: 'none' }, 'bold', true),
  ])();
  // Empty changes of 3.1 can have a hash that no release can rebuild.
  doc.edits = doc.edits + 1;
}

const RELEASES = {
  '1.0.1-preview.7': Preview,
  2.2: Version22,
  3.1: Version31,
  3.2: Version32,
  3.5: Version35,
  3.6: Current,
};
for (const [release, Automerge] of Object.entries(RELEASES)) {
  test(`files of Automerge ${release}`, async () => {
    for (const seed of seeds(12)) {
      const random = new Random(seed);
      const actor = () => random.bytes(16).toString('hex');
      const text = Automerge === Preview ? new Preview.Text('start') : 'start';
      const origin = Automerge.from({ text, list: [], count: new Automerge.Counter(), edits: 0 }, actor());
      const first = Automerge.save(origin);
      const replicas = [0, 1, 2].map(() => Automerge.load(first, actor()));
      for (let step = 0; step < 30; step++) {
        const [index, other] = random.shuffled([0, 1, 2]);
        if (random.chance(30)) replicas[index] = Automerge.merge(replicas[index], replicas[other]);
        replicas[index] = Automerge.change(replicas[index], (doc) => edit(Automerge, random, doc));
      }
      const saves = replicas.map((replica) => Automerge.save(replica));
      const whole = replicas.reduce((sum, replica) => Automerge.merge(sum, replica));
      const changes = Automerge.getAllChanges(whole);
      const hashes = changes.map((change) => Automerge.decodeChange(change).hash);
      const incremental = Automerge.saveSince?.(whole, Automerge.getHeads(origin)) ?? changes.slice(1);
      const files = [
        [Automerge.save(whole)],
        saves,
        [saves],
        [changes],
        [[first, incremental]],
        [first, incremental],
      ];
      if (Automerge.saveBundle)
        files.push(
          [Automerge.saveBundle(whole, hashes)],
          [first, Automerge.saveBundle(whole, hashes.slice(1))],
        );

      const expected = withLoaded(join(changes), (live) =>
        withLoaded(live.save(), (doc) => [doc.getHeads(), content(doc)]),
      );
      for (const inputs of files) {
        const { heads, json } = await merged(...inputs);
        assert.deepEqual([heads, json], expected, `seed ${seed}`);
      }
    }
  });
}

describe('from bug reports', () => {
  const set = (key, value, pred = []) => ({ action: 'set', key, value, pred });

  test('a save that carries an orphan', async () => {
    const writer = new Writer('aa');
    const [one, two, three] = ['a', 'b', 'c'].map((key) => writer.change([set(key, true)]));
    const replica = load(one);
    replica.applyChanges([three]);
    const save = join(replica.save());
    const error = await db.refusal('22P02', 'SELECT merge($1::bytea::automerge, $2::bytea)', one, save);
    assert.equal(error.detail, `Missing changes: ${hashOf(two)}.`);
    assert.deepEqual((await merged([one, two], save)).heads, writer.heads);
    assert.deepEqual(
      await db.value('SELECT pending FROM automerge_merge_partial($1::bytea::automerge, $2)', one, save),
      three,
    );
  });

  test('many missing dependencies are listed in part', async () => {
    const deps = [...'0123456'].map((digit) => digit.repeat(64));
    const error = await db.refusal(
      '22P02',
      "SELECT merge('\\x', $1::bytea)",
      new Writer('aa').change([], { deps }),
    );
    assert.equal(
      error.message,
      'invalid automerge changes: missing 7 dependencies that neither the document nor the input contains',
    );
    assert.equal(error.detail, `Missing changes: ${deps.slice(0, 5).join(', ')} and 2 more.`);
  });

  test('one change overwrites a conflict of three actors, concurrently with another', async () => {
    const rivals = ['cc', 'aa', 'bb'].map((actor) => new Writer(actor).change([set('k', actor)]));
    const fields = { deps: rivals.map(hashOf).sort(), startOp: 2 };
    const overwrites = ['ee', 'dd'].map((actor) =>
      new Writer(actor).change([set('k', actor, ['1@aa', '1@bb', '1@cc'])], fields),
    );
    assert.deepEqual((await merged(...rivals, ...overwrites)).json, { k: 'ee' });
  });

  test('setting the value that a key has loses to an edit', async () => {
    const doc = create('bb');
    doc.put('_root', 'k', 'same');
    const other = doc.fork('aa');
    doc.put('_root', 'k', 'same');
    other.put('_root', 'k', 'edited');
    assert.deepEqual((await merged(doc.save(), other.save())).json, { k: 'edited' });
  });

  test('an increment adds to both of two conflicting counters', async () => {
    const [a, b] = [create('aa'), create('bb')];
    a.put('_root', 'k', 0, 'counter');
    b.put('_root', 'k', 100, 'counter');
    a.merge(b);
    a.increment('_root', 'k', 5);
    assert.deepEqual((await merged(a.save())).json, { k: 105 });
  });

  test('NUL in a table with a GIN index', async () => {
    const change = new Writer('aa').change([set('k\0', 'v\0')]);
    await db.query('CREATE TABLE docs (doc automerge); CREATE INDEX ON docs USING gin ((doc::jsonb))');
    await db.query('INSERT INTO docs VALUES ($1::bytea)', [change]);
    assert.deepEqual(
      await db.value('SELECT automerge_changes_bytes(doc) FROM docs WHERE doc @> $1', {
        'k\ufffd': 'v\ufffd',
      }),
      change,
    );
  });

  test('keys in the UTF-16 order of the preview, and its tables', async () => {
    const doc = Preview.change(Preview.from({ '～': 1, '😀': 2, table: new Preview.Table() }), (draft) =>
      draft.table.add({ n: 3 }),
    );
    const sql = `SELECT doc->'～' AS a, doc->'😀' AS b, jsonb_path_query(doc, '$.table.*.n') AS c FROM CAST($1::bytea AS automerge) doc`;
    assert.deepEqual(await db.row(sql, join(Preview.save(doc))), { a: 1, b: 2, c: 3 });
  });

  test('a list with marks, as Automerge 2 allowed', async () => {
    const plain = Version22.from({ list: [1, 2] });
    const marked = Version22.change(Version22.clone(plain), (draft) =>
      Version22.mark(draft, ['list'], { start: 0, end: 1 }, 'b', true),
    );
    const forks = [3, 4].map((item) =>
      Version22.change(Version22.clone(marked), (draft) => (draft.list[1] = item)),
    );
    const { bytes, json, heads } = await merged(Version22.save(marked));
    assert.deepEqual(json, { list: [1, 2] });
    const select = (sql, ...more) =>
      db.value(`SELECT ${sql} FROM CAST($1::bytea AS automerge) doc`, bytes, ...more);

    assert.deepEqual(await select("ARRAY[doc #> '{list,0}', doc #> '{list,-2}', doc #> '{list,2}']"), [
      1,
      1,
      null,
    ]);
    assert.deepEqual(await select('automerge_diff(doc, $2, $3)', Version22.getHeads(plain), heads), []);
    assert.deepEqual(
      await select("automerge_diff(doc, '{}', $2)", heads),
      Current.diff(Current.load(bytes), [], heads),
    );
    assert.deepEqual(
      await select(
        '(SELECT DISTINCT path FROM automerge_conflicts(doc || $2::bytea))',
        join(...forks.map((fork) => Version22.save(fork))),
      ),
      ['list', '1'],
    );
    for (const [edit, list] of [
      ["automerge_set(doc, '{list,1}', '5')", [1, 5]],
      ["automerge_insert(doc, '{list,1}', '5')", [1, 5, 2]],
      ["automerge_delete(doc, '{list,0}')", [2]],
      [`automerge_update(doc, '{"list": [0, 1, 5, 6]}')`, [0, 1, 5, 6]],
    ])
      assert.deepEqual((await merged(await select(`${edit}::bytea`))).json, { list });
  });

  test('changes made at older heads', async () => {
    let doc = Current.from({ list: [1] });
    const heads = Current.getHeads(doc);
    doc = Current.emptyChange(Current.change(doc, (draft) => draft.list.push(2, 3)));
    for (const number of [4, 5])
      doc = Current.changeAt(doc, heads, (draft) => draft.list.push(number)).newDoc;
    const { json } = await merged(...Current.getAllChanges(doc));
    assert.deepEqual(json, (await merged(Current.save(doc))).json);
  });
});

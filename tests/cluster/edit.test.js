// Edits made in SQL, against the same edits made by the reference.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { decodeChange } from '@automerge/automerge';
import { Writer } from '../support/changes.js';
import { newDatabase } from '../support/database.js';
import { edit, objectsOf, randomHistory } from '../support/history.js';
import { Random, seeds } from '../support/random.js';
import { asJson, buffer, canonical, content, create, load, withLoaded } from '../support/reference.js';

const db = await newDatabase();
const json = JSON.stringify;
const WORDS = ['a', 'b', ' ', 'hello', 'é', '😀', '日本語', 'a longer stretch of text'];

/** The document after a call, and the change that it added, if any. */
async function call(name, bytes, ...values) {
  const { doc, change } = await db.row(
    `WITH edit AS (SELECT automerge_${name}($1::bytea::automerge, ${values.map((_, i) => `$${i + 2}`)}) AS doc)
     SELECT doc::bytea, automerge_changes_bytes(doc, automerge_heads($1::bytea::automerge)) AS change FROM edit`,
    bytes,
    ...values,
  );
  return { doc, change: change.length > 0 ? decodeChange(change) : null };
}

const update = (bytes, value) => call('update', bytes, json(value));
const fromJson = (value) => db.value('SELECT automerge_from_jsonb($1)::bytea', json(value));
const actions = ({ change }) => change.ops.map((op) => (op.insert ? 'insert' : op.action));

/** Each is the SQL value with its as_type, and the reference's arguments. */
const SCALARS = [
  [1, null, [1, 'int']],
  [-7.25, null, [-7.25, 'f64']],
  [true, null, [true, 'boolean']],
  [null, null, [null, 'null']],
  [5, 'counter', [5, 'counter']],
  [5, 'uint', [5, 'uint']],
  [3, 'float', [3, 'f64']],
  ['a', 'string', ['a', 'str']],
  ['AQI=', 'bytes', [new Uint8Array([1, 2]), 'bytes']],
  ['2020-02-29T12:00:00.123+01:00', 'timestamp', [new Date('2020-02-29T11:00:00.123Z'), 'timestamp']],
];

// These give the name and arguments of a SQL function, and the same edit for the reference.
function randomTextEdit(random, doc, { id, path }) {
  const offsets = [0];
  for (const character of doc.text(id)) offsets.push(offsets.at(-1) + character.length);
  const first = random.below(offsets.length);
  const last = Math.min(first + random.pick([0, 1, 3, 9]), offsets.length - 1);
  const [start, end] = [offsets[first], offsets[last]];
  if (first === last || random.chance(50)) {
    const text = random.pick(['', ...WORDS]);
    return ['splice', [path, first, last - first, text], (peer) => peer.splice(id, start, end - start, text)];
  }
  const name = random.pick(['bold', 'link']);
  const value = random.pick([true, 'url', 7, null]);
  const expand = random.pick(['before', 'after', 'both', 'none']);
  return [
    'mark',
    [path, first, last, name, json(value), expand],
    (peer) => peer.mark(id, { start, end, expand }, name, value),
  ];
}

function randomSlotEdit(random, doc, { id, type, path }) {
  const step =
    type === 'map' ? random.pick(['a', 'b', 'n', 'new', '😀', '0']) : random.below(doc.length(id) + 1);
  const target = [...path, step];
  const [found] = doc.getWithType(id, step) ?? [];
  if (found === 'counter' && random.chance(60))
    return ['increment', [target, -3], (peer) => peer.increment(id, step, -3)];
  if (found && random.chance(25)) return ['delete', [target], (peer) => peer.delete(id, step)];
  const [name, method] =
    type === 'list' && (!found || random.chance(50)) ? ['insert', 'insert'] : ['set', 'put'];
  const [value, asType, scalar] = random.chance(30)
    ? [random.pick([{}, [], ...WORDS])]
    : random.pick(SCALARS);
  // The reference would replace a text, or a value of another type, even by one that shows alike.
  const shown = found === 'text' ? doc.text(doc.get(id, step)) : asJson(doc.get(id, step));
  const onlyShowsAlike = value === shown && !asType && found !== scalar?.[1];
  if (name === 'set' && onlyShowsAlike) return randomSlotEdit(random, doc, { id, type, path });
  if (!scalar) return [name, [target, json(value)], (peer) => peer[`${method}Object`](id, step, value)];
  return [name, [target, json(value), null, null, asType], (peer) => peer[method](id, step, ...scalar)];
}

/** Given the same actor and time the reference makes the very same change, so the two must merge alike. */
async function checkEdit(random, bytes) {
  const [name, values, editPeer] = withLoaded(bytes, (doc) => {
    const objects = objectsOf(doc).filter(({ path }) => !/[\0\ufffd]/.test(path.join()));
    const object = random.pick([...objects, ...objects.filter(({ type }) => type === 'text')]);
    return (object.type === 'text' ? randomTextEdit : randomSlotEdit)(random, doc, object);
  });
  const { doc, change } = await call(name, bytes, ...values);
  const peer = load(bytes, change?.actor);
  editPeer(peer);
  assert.equal(peer.pendingOps() > 0, change !== null, json([name, values]));
  if (change) {
    peer.commit(null, change.time);
    assert.deepEqual(change, decodeChange(peer.getLastLocalChange()), json([name, values]));
  }
  assert.deepEqual(doc, canonical(peer));
  peer.free();
  return doc;
}

function randomValue(random, depth = 0) {
  const several = () =>
    Array.from({ length: random.below(depth < 2 ? 4 : 1) }, () => randomValue(random, depth + 1));
  return random.pick([
    () => random.pick([0, 1, 2, -5, 0.5, 1e21, true, false, null, 'AQI=', '2020-01-01T00:00:00.000Z']),
    () => random.pick(WORDS),
    several,
    () => Object.fromEntries(several().map((value) => [random.pick(WORDS), value])),
  ])();
}

function mutated(random, value, isRoot = true) {
  if (!isRoot && random.chance(10)) return randomValue(random);
  const thinned = (items, added) =>
    items.flatMap((item) => [...(random.chance(8) ? [added()] : []), ...(random.chance(8) ? [] : [item])]);
  if (typeof value === 'string')
    return random.chance(50) ? value : thinned([...value], () => random.pick(WORDS)).join('');
  if (typeof value === 'number') return random.chance(70) ? value : random.below(50);
  if (value === null || typeof value !== 'object') return value;
  if (Array.isArray(value))
    return thinned(
      value.map((item) => mutated(random, item, false)),
      () => randomValue(random),
    );
  const entries = Object.entries(value).map(([key, item]) => [key, mutated(random, item, false)]);
  return Object.fromEntries(thinned(entries, () => [random.pick(WORDS), randomValue(random)]));
}

async function checkUpdate(random, bytes) {
  assert.equal(
    await db.value(
      `SELECT automerge_update(doc, doc)::bytea = $1 FROM (SELECT $1::bytea::automerge AS doc) d`,
      bytes,
    ),
    true,
  );
  const wanted = mutated(random, withLoaded(bytes, content));
  const { doc } = await update(bytes, wanted);
  assert.deepEqual(withLoaded(doc, content), wanted);
  assert.deepEqual(withLoaded(await fromJson(wanted), content), wanted);

  const client = load(bytes, 'c1');
  edit(random, client);
  const merged = await db.value(
    'SELECT merge($1::bytea::automerge, $2::bytea)::jsonb',
    doc,
    buffer(client.getLastLocalChange()),
  );
  client.loadIncremental(doc);
  assert.deepEqual(merged, content(client));
  client.free();
  return doc;
}

for (const seed of seeds(25)) {
  test(`history ${seed}`, async () => {
    const random = new Random(seed);
    let bytes = await db.value(
      'SELECT $1::bytea::automerge::bytea',
      Buffer.concat(randomHistory(random).changes),
    );
    for (let i = 0; i < 15; i++) bytes = await checkEdit(random, bytes);
    for (let i = 0; i < 3; i++) bytes = await checkUpdate(random, bytes);
  });

  test(`marks and splices ${seed}`, async () => {
    const random = new Random(seed);
    let bytes = await fromJson({ text: 'some 😀 text' });
    const onlyText = Object.assign(Object.create(random), {
      pick: (items) => items.find((item) => item?.type === 'text') ?? random.pick(items),
      below: (bound) => random.below(bound),
    });
    for (let i = 0; i < 20; i++) bytes = await checkEdit(onlyText, bytes);
  });
}

/** The content after merging an update with what a client did meanwhile. */
async function mergedWith(bytes, wanted, editClient) {
  const { doc } = await update(bytes, wanted);
  return withLoaded(bytes, (client) => {
    editClient(client);
    client.commit();
    client.loadIncremental(doc);
    return content(client);
  });
}

test('an update keeps the identity of list items that all change and shift', async () => {
  const todos = Array.from({ length: 2000 }, (_, id) => ({ id, done: false }));
  const wanted = [...todos.slice(1), { id: -1, done: false }].map((todo) => ({ ...todo, tags: [] }));
  const merged = await mergedWith(await fromJson({ todos }), { todos: wanted }, (client) =>
    client.put('/todos/700', 'done', true),
  );
  assert.deepEqual(
    merged.todos,
    wanted.map((todo) => ({ ...todo, done: todo.id === 700 })),
  );
});

test('an update never turns one record into another', async () => {
  for (const key of ['id', 'number']) {
    const [milk, dog, rent, call] = ['milk', 'dog', 'rent', 'call'].map((text, i) => ({
      [key]: i,
      text,
      done: false,
    }));
    const base = await fromJson({ todos: [milk, dog, rent] });
    const finishRent = (client) => client.put('/todos/2', 'done', true);
    const deleteRent = (client) => client.delete('/todos', 2);
    for (const [todos, concurrent] of [
      [[rent, dog, milk], finishRent],
      [[milk, dog, call], finishRent],
      [[milk, dog, call], deleteRent],
    ]) {
      const merged = await mergedWith(base, { todos }, concurrent);
      const others = (list) => list.filter((todo) => todo.text !== 'rent');
      assert.deepEqual(others(merged.todos), others(todos));
    }
    const renamed = { ...rent, text: 'the rent' };
    assert.deepEqual((await mergedWith(base, { todos: [milk, dog, renamed] }, finishRent)).todos[2], {
      ...renamed,
      done: true,
    });
  }
});

test('an update follows ids, however the other members move', async () => {
  const ranked = (...ids) => ({ todos: ids.map((id, i) => ({ id, rank: i, top: 10 * i })) });
  const { todos } = await mergedWith(await fromJson(ranked(1, 2, 3)), ranked(2, 3), (client) =>
    client.put('/todos/2', 'done', true),
  );
  assert.deepEqual(todos, [
    { id: 2, rank: 0, top: 0 },
    { id: 3, rank: 1, top: 10, done: true },
  ]);
});

test('an update moves a text, and does not spell it into another', async () => {
  const base = await fromJson({ tags: ['work', 'and', 'draft'] });
  const merged = await mergedWith(base, { tags: ['draft', 'and', 'work'] }, (client) =>
    client.splice('/tags/0', 4, 0, 'ing'),
  );
  assert.match(merged.tags.join(' '), /^draft and work(ing)?$/);
});

test('a record with another id takes no edits of the one before it', async () => {
  for (const [before, after] of [
    [
      { id: 1, role: 'viewer' },
      { id: 2, role: 'viewer', name: 'second' },
    ],
    [{ id: 'first' }, { id: 'second' }],
  ]) {
    const base = await fromJson({ list: [before] });
    const merged = await mergedWith(base, { list: [after] }, (client) => client.delete('/list', 0));
    assert.deepEqual(merged, { list: [after] });
  }
});

test('an update increments the counters of a list, also onto the values of their neighbours', async () => {
  for (const [before, after, expected] of [
    [
      [1, 2],
      [2, 3],
      [12, 3],
    ],
    [
      [0, 1, 2],
      [1, 2, 2],
      [11, 2, 2],
    ],
    [
      [1, 2, 3],
      [2, 3, 4, 5],
      [12, 3, 4, 5],
    ],
    [
      [1, 2],
      [0, 1, 2],
      [0, 11, 2],
    ],
    [
      [1, 2, 3],
      [2, 3],
      [2, 3],
    ],
  ]) {
    const writer = create();
    const list = writer.putObject('_root', 'votes', []);
    for (const count of before) writer.push(list, count, 'counter');
    const merged = await mergedWith(canonical(writer), { votes: after }, (client) =>
      client.increment(list, 0, 10),
    );
    assert.deepEqual(merged.votes, expected);
    writer.free();
  }
});

test('incrementing a counter by zero, or setting it to what it shows, adds no change', async () => {
  const base = await db.value(`SELECT automerge_set('\\x', '{n}', '1', as_type => 'counter')::bytea`);
  assert.equal((await call('increment', base, ['n'], 0)).change, null);
  const { doc } = await call('increment', base, ['n'], 2);
  assert.equal((await call('set', doc, ['n'], '3', null, null, 'counter')).change, null);
  assert.deepEqual(actions(await call('set', doc, ['n'], '1', null, null, 'counter')), ['set']);
});

test('an update sets items among repeated ones where they are', async () => {
  const result = await update(await fromJson({ flags: [0, 1, 0, 0, 0, 1] }), { flags: [0, 0, 0, 0, 0, 1] });
  assert.deepEqual(actions(result), ['set']);
});

test('many replacements in a long text touch only what differs', async () => {
  const random = new Random(1);
  const prose = Array.from({ length: 20000 }, () =>
    random.pick(['colour', random.bytes(3).toString('hex')]),
  ).join(' ');
  for (const text of [prose, 'the colour of it. '.repeat(5000)]) {
    const result = await update(await fromJson({ text }), { text: text.replaceAll('colour', 'color') });
    assert.deepEqual(actions(result), Array(text.split('colour').length - 1).fill('del'));
  }
  const cut = `<${prose.slice(0, 5000)}${prose.slice(9000)}>`;
  assert.equal((await update(await fromJson({ text: prose }), { text: cut })).change.ops.length, 4002);
});

test('an update replaces what a client assigned, and splices what it typed in', async () => {
  const appendBang = (client) => client.splice('/title', 4, 0, '!');
  for (const [start, typed, expected] of [
    ['Plan', '', 'My Plan'],
    ['Pla', 'n', 'My Plan!'],
    ['', 'Plan', 'My Plan!'],
  ]) {
    const writer = create();
    const id = writer.putObject('_root', 'title', start);
    writer.commit();
    writer.splice(id, start.length, 0, typed);
    assert.equal((await mergedWith(canonical(writer), { title: 'My Plan' }, appendBang)).title, expected);
    writer.free();
  }
});

test('a short text with a block is spliced', async () => {
  const writer = create();
  const id = writer.putObject('_root', 'text', 'a');
  writer.splitBlock(id, 0, { type: 'heading' });
  assert.deepEqual(actions(await update(canonical(writer), { text: '\ufffcab' })), ['insert']);
  writer.free();
});

test('a rewritten text keeps its blocks', async () => {
  const writer = create();
  const id = writer.putObject('_root', 'text', 'a long first paragraphz');
  writer.splitBlock(id, 22, { type: 'heading' });
  const { doc } = await update(canonical(writer), { text: 'z\ufffca long first paragraph' });
  assert.deepEqual(
    withLoaded(doc, (loaded) => asJson(loaded.spans(id))),
    [
      { type: 'text', value: 'z' },
      { type: 'block', value: { type: 'heading' } },
      { type: 'text', value: 'a long first paragraph' },
    ],
  );
  writer.free();
});

test('elements of several characters, or of none, are spliced by character', async () => {
  const writer = new Writer('aa');
  const elements = ['ab', 'é', '', 'cdé😀fgh', 'i', 'jk'];
  const inserts = elements.map((value, i) => ({
    action: 'set',
    obj: writer.id(),
    elemId: i === 0 ? '_head' : writer.id(i),
    insert: true,
    value,
  }));
  const bytes = writer.change([{ action: 'makeText', key: 'text' }, ...inserts]);
  const characters = [...elements.join('')];
  for (let start = 0; start <= characters.length; start++) {
    for (let count = 0; start + count <= characters.length; count++) {
      const { doc } = await call('splice', bytes, ['text'], start, count, '+');
      assert.equal(
        withLoaded(doc, content).text,
        [...characters.slice(0, start), '+', ...characters.slice(start + count)].join(''),
      );
    }
  }
  for (const text of ['abéc1dé😀2fh3ijk', 'béd😀gik', 'a-b-é-c-d-é-😀-f-g-h-i-j-k']) {
    assert.deepEqual(withLoaded((await update(bytes, { text })).doc, content), { text });
  }
});

test('the reference sees the message and the author', async () => {
  withLoaded(await db.value(`SELECT automerge_from_jsonb('{"a": 1}', 'née', 'A1b2')::bytea`), (doc) => {
    const { actor, message } = decodeChange(doc.getChanges([])[0]);
    assert.deepEqual([message, doc.getAuthorForActor(actor)], ['née', 'a1b2']);
  });
});

test('edits in another server encoding store UTF-8', async () => {
  const latin = await newDatabase("ENCODING 'LATIN1' LOCALE 'C'");
  const bytes = await latin.value(`
    SELECT automerge_update(automerge_splice(automerge_from_jsonb('{"clé": "été"}'), '{clé}', 1, 1, 'ß'),
                            '{"clé": "éßé!", "ü": 1}')::bytea`);
  assert.deepEqual(withLoaded(bytes, content), { clé: 'éßé!', ü: 1 });
});

test('a timeout stops each function, and leaves nothing behind', async () => {
  await db.query(`
    CREATE TABLE big AS SELECT content, automerge_from_jsonb(content) AS doc FROM (
      SELECT jsonb_build_object('text', string_agg(md5(i::text), ' '), 'list', jsonb_agg(jsonb_build_object('id', i)))
      FROM generate_series(1, 20000) i) AS t (content);
    ALTER TABLE big ADD heads text[], ADD save bytea;
    UPDATE big SET heads = automerge_heads(doc), save = automerge_save(doc), doc = automerge_set(doc, '{n}', '0', as_type => 'counter')`);
  for (const expression of [
    "diff(doc, '{}', heads)",
    'conflicts(doc)',
    "blame(doc, '{text}')",
    'authors(doc)',
    'stats(doc)',
    'fork_at(doc, heads)',
    'save(doc)',
    'check(save)',
    'from_jsonb(content)',
    "update(doc, '{}')",
    "set(doc, '{copy}', content)",
    "insert(doc, '{list,0}', content)",
    "delete(doc, '{list,0}')",
    "increment(doc, '{n}')",
    "splice(doc, '{text}', 0, 600000)",
    "mark(doc, '{text}', 0, 600000, 'b', '1')",
  ]) {
    await db.query('SET statement_timeout = 30');
    await db.refusal(
      '57014',
      `SELECT automerge_${expression} IS NULL FROM big, generate_series(1, 1000) a, generate_series(1, 1000) b`,
    );
    await db.query('RESET statement_timeout');
    const usage = await db.row('SELECT allocated_bytes, live_documents FROM automerge_memory_usage()');
    assert.deepEqual(usage, { allocated_bytes: '0', live_documents: '0' }, expression);
  }
});

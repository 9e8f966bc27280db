// What automerge_update moves keeps the types, marks and blocks that jsonb does not show.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { newDatabase } from '../support/database.js';
import { randomHistory } from '../support/history.js';
import { Random, seeds } from '../support/random.js';
import { asJson, canonical, content, create, withLoaded } from '../support/reference.js';

const db = await newDatabase();

async function update(bytes, wanted) {
  const doc = await db.value(
    'SELECT automerge_update($1::bytea::automerge, $2)::bytea',
    bytes,
    JSON.stringify(wanted),
  );
  assert.deepEqual(withLoaded(doc, content), wanted);
  return doc;
}

/** A value of the reference's, with the type of each scalar and the spans of each text. */
function typed(doc, [type, value]) {
  const at = (step) => typed(doc, doc.getWithType(value, step));
  if (type === 'map') return Object.fromEntries(doc.keys(value).map((key) => [asJson(key), at(key)]));
  if (type === 'list') return Array.from({ length: doc.length(value) }, (_, index) => at(index));
  return [type, asJson(type === 'text' ? doc.spans(value) : value)];
}

const typedRoot = (bytes) => withLoaded(bytes, (doc) => typed(doc, ['map', '_root']));

function board() {
  const doc = create();
  const todo = doc.putObject('_root', 'todo', []);
  for (const id of [1, 2, 3]) {
    const card = doc.pushObject(todo, { id });
    doc.put(card, 'likes', id % 2, 'counter');
    doc.put(card, 'due', new Date(id), 'timestamp');
    doc.put(card, 'icon', new Uint8Array([id]), 'bytes');
    doc.put(card, 'status', 'open', 'str');
    doc.push(doc.putObject(card, 'votes', []), id, 'counter');
    const body = doc.putObject(card, 'body', `card ${id} is très long`);
    doc.mark(body, { start: 0, end: 4, expand: 'none' }, 'link', `to ${id}`);
    doc.mark(body, { start: 4, end: 9, expand: 'after' }, 'bold', true);
    doc.splitBlock(body, 10, { type: 'heading', parents: ['quote'], attrs: { level: id } });
  }
  doc.putObject('_root', 'done', []);
  doc.put('_root', 'visits', 7, 'counter');
  const bytes = canonical(doc);
  doc.free();
  return bytes;
}

const MOVES = {
  'reversing a list': (root) => ({ ...root, todo: [...root.todo].reverse() }),
  'moving an item to another list': ({ todo, ...root }) => ({
    ...root,
    todo: todo.slice(1),
    done: [todo[0]],
  }),
  'renaming keys': ({ visits, todo, ...root }) => ({
    ...root,
    views: visits,
    todo: todo.map(({ body, due, ...card }) => ({ ...card, text: body, deadline: due })),
  }),
  'wrapping a value': ({ todo, visits, ...root }) => ({ ...root, todo: { cards: todo, stats: { visits } } }),
  'unwrapping a value': ({ todo }) => ({ body: todo[1].body, votes: todo[2].votes }),
};

for (const [name, move] of Object.entries(MOVES)) {
  test(name, async () => {
    const bytes = board();
    assert.deepEqual(
      typedRoot(await update(bytes, move(withLoaded(bytes, content)))),
      move(typedRoot(bytes)),
    );
  });
}

test('an item that moves and changes ends up as if it had only changed', async () => {
  const bytes = board();
  const random = new Random(1);
  for (let round = 0; round < 40; round++) {
    const root = withLoaded(bytes, content);
    const [card, ...others] = root.todo;
    const characters = [...card.body];
    characters.splice(
      random.below(characters.length + 1),
      random.below(4),
      ...random.pick(['', 'X', '😀YZ']),
    );
    Object.assign(card, { body: characters.join(''), likes: 5, status: 'done', votes: [2, 'new'], extra: 1 });
    card.due = '2030-01-02T03:04:05.006Z';
    const [changed] = typedRoot(await update(bytes, root)).todo;
    const [moved] = typedRoot(await update(bytes, { ...root, todo: others, done: [card] })).done;
    assert.deepEqual(moved, changed);
  }
});

test('the marks of a moved text expand as they did', async () => {
  const bytes = board();
  const moved = await update(bytes, { body: withLoaded(bytes, content).todo[0].body });
  for (const position of [0, 4, 9]) {
    const typedInto = (path) => (doc) => {
      doc.splice(path, position, 0, '+');
      return asJson(doc.spans(path));
    };
    assert.deepEqual(withLoaded(moved, typedInto('/body')), withLoaded(bytes, typedInto('/todo/0/body')));
  }
});

test('a number or a word does not take the type of an unrelated one', async () => {
  const root = typedRoot(await update(board(), { done: [{ rank: 7, state: 'open' }] }));
  assert.deepEqual(root.done, [{ rank: ['int', 7], state: ['text', [{ type: 'text', value: 'open' }]] }]);
});

test('a serial number alone does not make a record of another list the same', async () => {
  const [card] = typedRoot(
    await update(board(), { done: [{ id: 1, body: 'card of another kind', likes: 9 }] }),
  ).done;
  assert.deepEqual(card, {
    id: ['int', 1],
    body: ['text', [{ type: 'text', value: 'card of another kind' }]],
    likes: ['int', 9],
  });
});

for (const seed of seeds(25)) {
  test(`history ${seed}, moved down a level`, async () => {
    const bytes = Buffer.concat(randomHistory(new Random(seed)).changes);
    const moved = await db.value(
      `SELECT automerge_update(doc, jsonb_build_object('moved', doc::jsonb))::bytea FROM CAST($1::bytea AS automerge) doc`,
      bytes,
    );
    assert.deepEqual(typedRoot(moved), { moved: typedRoot(bytes) });
  });
}

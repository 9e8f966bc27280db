// The extra bytes of a change name an author exactly when the reference says so.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { withFooter } from '../support/changes.js';
import { join, setRaw } from '../support/chunks.js';
import { newDatabase } from '../support/database.js';
import { Random } from '../support/random.js';
import { withLoaded } from '../support/reference.js';

const db = await newDatabase();

const padded = (first, last) => `${first}${'80'.repeat(8)}${last}`;
const random = new Random(0);
const PARTS = ['01', '01', '00', '02', '81', '80', '8100', 'ab', 'ff'];
const FOOTERS = new Set([
  ...['0101ab', '0101ab02', '018100ab', '810001ab', '0100', '010002', '0101ab0101cd'],
  ...['01', '0181', '0102ab', '0001ab', '0201cc0101ab', '818080801001ab', '018180808010ab'],
  ...['00', '01', '02', '8000'].flatMap((last) => [`${padded('81', last)}01ab`, `01${padded('81', last)}ab`]),
  ...Array.from({ length: 300 }, () =>
    Array.from({ length: 1 + random.below(5) }, () => random.pick(PARTS)).join(''),
  ),
]);

test('a first change has the author that the reference reads, and a later one may have none', async () => {
  let named = 0;
  for (const extra of FOOTERS) {
    const change = setRaw(0, '', { extra });
    const authors = withLoaded(change, (doc) => doc.getAuthors());
    const ours = await db.value(
      'SELECT ARRAY(SELECT author FROM automerge_authors($1::bytea::automerge))',
      change,
    );
    assert.deepEqual(ours, authors, extra);

    const [first, second] = withFooter(extra);
    const merge = ['SELECT merge($1::bytea::automerge, $2::bytea)::bytea', first, second];
    if (authors.length > 0) {
      named++;
      await db.refusal('22000', ...merge);
    } else {
      assert.equal(
        withLoaded(await db.value(...merge), (doc) => doc.getChanges([]).length),
        2,
        extra,
      );
    }
  }
  assert.ok(named > 30 && FOOTERS.size - named > 30);
});

test('a save with a late author is refused, except from a dump', async () => {
  const changes = join(withFooter('0101ab02'));
  await db.query('SET check_function_bodies = off');
  const save = await db.value('SELECT $1::automerge::bytea', changes);
  await db.refusal('22000', 'SELECT $1::bytea::automerge', save);
  await db.refusal('22000', 'SELECT $1::automerge', join(withFooter('0101ab')));
  await db.query('RESET check_function_bodies');
  await db.refusal('22000', 'SELECT $1::automerge', save);
  await db.refusal('22000', `SELECT '\\x${save.toString('hex')}'::automerge`);
  await db.refusal('22000', `SELECT merge(automerge_from_jsonb('{"a": 1}'), $1::bytea)`, save);
});

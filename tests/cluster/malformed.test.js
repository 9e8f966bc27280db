// Each kind of malformed save and change, above all those that the reference lets through or panics on.
import assert from 'node:assert/strict';
import { describe, test } from 'node:test';
import { deflateRawSync } from 'node:zlib';
import { hashOf, Writer } from '../support/changes.js';
import { blob, changeChunk, documentChunk, frame, join, parseDocument, setRaw } from '../support/chunks.js';
import { newDatabase } from '../support/database.js';
import { canonical, withLoaded } from '../support/reference.js';

const db = await newDatabase();
const CAST = 'SELECT $1::bytea::automerge::bytea';
const stored = (...chunks) => withLoaded(join(chunks), canonical);

// Operations: 1@aa makes list "l", 2@aa and 3@aa append 7 and 8, 4@aa sets "m".
const first = new Writer('aa');
const item = { action: 'set', obj: '1@aa', insert: true, datatype: 'int' };
const base = first.change([
  { action: 'makeList', key: 'l' },
  { ...item, elemId: '_head', value: 7 },
  { ...item, elemId: '2@aa', value: 8 },
  { action: 'set', key: 'm', value: 'x' },
]);
const next = (ops, fields, actor = 'bb') => new Writer(actor, first).change(ops, fields);
const removal = { action: 'del', obj: '1@aa', elemId: '2@aa', pred: ['2@aa'] };
const set = { action: 'set', key: 'k', value: true };

describe('saves', () => {
  // Rows: l, m, 7, 8. Two concurrent changes delete the 7.
  const save = stored(base, next([removal]), next([removal], {}, 'cc'));
  const parts = parseDocument(save);
  const edited = ({ changes, ops, ...rest }) =>
    documentChunk({
      ...parts,
      ...rest,
      changes: { ...parts.changes, ...changes },
      ops: { ...parts.ops, ...ops },
    });
  assert.deepEqual(edited({}), save);

  const refused = {
    'other heads': { heads: [parts.heads[0], '00'.repeat(32)].sort() },
    'heads out of order': { heads: [...parts.heads].reverse() },
    'too few head rows': { headRows: '01' },
    'bytes after the head rows': { headRows: '010200' },
    'an actor listed twice': { actors: ['aa', 'bb', 'bb'] },
    'null times': { changes: { 0x23: '0003' } },
    'a column with too few rows': { ops: { 0x21: '0300' } },
    'a column with too many rows': { changes: { 0x23: '0400' } },
    'an action above 7': { ops: { 0x42: '7f02 0201 7f08' } },
    'a row for a delete': { ops: { 0x42: '7f02 0201 7f03' } },
    'a key that is not UTF-8': { ops: { 0x15: '7e016c01ff 0002' } },
    'a string that is not UTF-8': { ops: { 0x57: 'ff0708' } },
    'a malformed integer': { ops: { 0x57: '788708' } },
    'value data too short': { ops: { 0x57: '7807' } },
    'seqs that do not count up': { changes: { 0x03: '7d010100' } },
    'a max_op below that of a dependency': { changes: { 0x13: '7d047f02' } },
    'a hole in the counters': { changes: { 0x13: '7d040200' } },
    'a dependency that is not earlier': { changes: { 0x43: '7e0101' } },
    'a dependency out of range': { changes: { 0x43: '7e0009' } },
    'a successor of no change': { ops: { 0x80: '0200 7e0201', 0x81: '7d010201', 0x83: '7d050004' } },
    'a counter beyond 32 bits': { ops: { 0x83: '7e 8080808010 00' } },
    'a column that does not inflate': { ops: { 0x57: null, 0x5f: 'ffffff' } },
    'a row of no change': {
      ops: {
        ...{ 0x01: '0003 0200', 0x02: '0003 0201', 0x11: '0004 7f00', 0x13: '0003 7e0002' },
        ...{ 0x15: '7d016c016d016e 0002', 0x21: '0500', 0x23: '7b0103057901', 0x34: '0302' },
        ...{ 0x42: '7f02 0401', 0x56: '7d001602 0214', 0x80: '0300 7e0200' },
      },
    },
  };
  for (const [name, edit] of Object.entries(refused))
    test(`refused: ${name}`, () => db.refusal('22P02', CAST, edited(edit)));

  const normalized = {
    'no head rows': { headRows: '' },
    'wrong head rows': { headRows: '0009' },
    'a run that is not canonical': { ops: { 0x21: '0100 0300' }, changes: { 0x23: '7d000000' } },
    'a boolean run of zero': { ops: { 0x34: '01000102' } },
    'an overlong number in a column': { ops: { 0x21: '8400 8000' } },
    'spare value bytes': { ops: { 0x57: '78070809' } },
    'extra bytes of another type': { changes: { 0x56: '0306' } },
    'no extra column': { changes: { 0x56: null } },
    'no time column': { changes: { 0x23: null } },
    'unknown, null, false and empty columns': {
      ops: { 0x94: '04', 0xa5: '0004', 0xc2: '0401' },
      changes: { 0x57: '' },
    },
    'a deflated column': { ops: { 0x57: null, 0x5f: deflateRawSync(join('780708')) } },
    'an actor with no change': { actors: ['aa', 'bb', 'cc', 'dd'] },
    'actors out of order': {
      actors: ['aa', 'cc', 'bb'],
      changes: { 0x01: '7d000201' },
      ops: { 0x81: '7e0201' },
    },
    'successors out of order': { ops: { 0x81: '7e0201' } },
    'keys out of order': {
      ops: { 0x15: '7e016d016c 0002', 0x23: '7e047d 0201', 0x42: '7e0102 0201', 0x56: '7e1600 0214' },
    },
    'elements out of order': {
      ops: {
        0x11: '0002 7f00 0001',
        0x13: '0002 7e027e',
        0x23: '7e0103 027f',
        0x57: '780807',
        0x80: '0300 7f02',
      },
    },
    'objects out of order': {
      ops: {
        ...{ 0x01: '0200 0002', 0x02: '0201 0002', 0x11: '0001 7f00 0002', 0x13: '7e0002 0002' },
        ...{ 0x15: '0002 7e016c016d', 0x23: '7c02017e03', 0x34: '000202', 0x42: '0201 7e0201' },
        ...{ 0x56: '0214 7e0016', 0x57: '070878', 0x80: '7f02 0300' },
      },
    },
  };
  for (const [name, edit] of Object.entries(normalized)) {
    test(`stored in canonical form: ${name}`, async () =>
      assert.deepEqual(await db.value(CAST, edited(edit)), save));
  }

  test('no insert column', async () => {
    const map = stored(setRaw(2, ''));
    const { ops, ...rest } = parseDocument(map);
    assert.deepEqual(await db.value(CAST, documentChunk({ ...rest, ops: { ...ops, 0x34: null } })), map);
  });

  test('an operation stored before the one it supersedes', async () => {
    const writer = new Writer('aa');
    const twice = stored(writer.change([set]), writer.change([{ ...set, pred: ['1@aa'] }]));
    const { ops, ...rest } = parseDocument(twice);
    assert.deepEqual(
      await db.value(CAST, documentChunk({ ...rest, ops: { ...ops, 0x23: '7e027f', 0x80: '7e0001' } })),
      twice,
    );
  });

  test('an operation on an object that does not exist', async () => {
    const { changes, ops } = parseDocument(stored(setRaw(2, '')));
    const object = { 0x01: '7f00', 0x02: '7f01' };
    const heads = [hashOf(setRaw(2, '', { startOp: 2, ops: object }))];
    const fields = { actors: ['aa'], heads, headRows: '00', changes: { ...changes, 0x13: '7f02' } };
    const error = await db.refusal(
      '22P02',
      CAST,
      documentChunk({ ...fields, ops: { ...ops, ...object, 0x23: '7f02' } }),
    );
    assert.match(error.message, /object that does not exist/);
  });
});

describe('changes', () => {
  const after = { deps: first.heads, actor: 'bb', startOp: 5 };
  const raw = (type, value, fields) => setRaw(type, value, { ...after, ...fields });
  const mark = { obj: '1@aa', insert: true, expand: false };
  const begin = { ...mark, action: 'markBegin', name: 'b', value: true };
  const end = { ...mark, action: 'markEnd' };
  const columns = [
    [0x15, '7f016b'],
    [0x34, '01'],
    [0x42, '7f01'],
    [0x56, '7f02'],
    [0x70, '7f00'],
  ];
  const setByBb = next([set]);
  const second = (fields) => [
    setByBb,
    raw(2, '', { deps: [hashOf(setByBb)], seq: 2, startOp: 6, ops: { 0x15: '7f016a' }, ...fields }),
  ];

  const refused = {
    'start_op 0': raw(2, '', { startOp: 0 }),
    'start_op beyond 32 bits': raw(2, '', { startOp: 2 ** 32 }),
    'start_op far above its dependencies': raw(2, '', { startOp: 1e9 }),
    'start_op not above its dependencies': raw(2, '', { startOp: 4 }),
    'an empty change that skips counters': changeChunk({ ...after, startOp: 6 }),
    'reused operation ids': second({ startOp: 5 }),
    'dependencies behind the same actor': second({ deps: first.heads }),
    'seq 0': raw(2, '', { seq: 0 }),
    'a gap in seq': raw(2, '', { seq: 2 }),
    'a deflated column': raw(2, '', { ops: { 0x56: null, 0x5e: deflateRawSync(join('7f02')) } }),
    'no insert column': raw(2, '', { ops: { 0x34: null } }),
    'no value column': raw(0, '', { ops: { 0x56: null } }),
    'no predecessor column': raw(2, '', { ops: { 0x70: null } }),
    'an action above 7': raw(2, '', { ops: { 0x42: '7f08' } }),
    'an increment by a string': raw(6, '31', {
      others: ['aa'],
      ops: { 0x15: '7f016d', 0x42: '7f05', 0x70: '7f01', 0x71: '7f01', 0x73: '7f04' },
    }),
    'a float of four bytes': raw(5, '00000000'),
    'an overlong integer': raw(4, '8100'),
    'an integer with spare bytes': raw(4, '0101'),
    'a null with a length': raw(0, '00'),
    'a surrogate in a string': raw(6, 'eda080'),
    'a key that is not UTF-8': raw(2, '', { ops: { 0x15: '7f01ff' } }),
    'a message that is not UTF-8': raw(2, '', { message: 'c0af' }),
    'a run that is not canonical': raw(2, '', { ops: { 0x42: '0101' } }),
    'an unknown column': raw(2, '', { ops: { 0xc2: '7f01' } }),
    'a null column': raw(2, '', { ops: { 0x01: '0001' } }),
    'a column with too many rows': raw(2, '', { ops: { 0x70: '0200' } }),
    'a repeated column': changeChunk({ ...after, ops: [columns[0], ...columns] }),
    'columns out of order': changeChunk({ ...after, ops: [...columns].reverse() }),
    'an unused other actor': raw(2, '', { others: ['aa'] }),
    'an actor with no change': next([{ ...set, pred: ['1@ee'] }]),
    'predecessors out of order': second({
      others: ['aa'],
      ops: { 0x15: '7f016d', 0x70: '7f02', 0x71: '7e0001', 0x73: '7e057f' },
    }),
    'a missing predecessor': next([{ ...set, pred: ['4@bb'] }]),
    'a predecessor of another key': next([{ ...set, pred: ['4@aa'] }]),
    'a predecessor newer than its operation': next([{ ...set, pred: ['6@bb'] }, set]),
    'a delete with no predecessor': next([{ action: 'del', key: 'm' }]),
    'an unknown object': next([{ ...set, obj: '4@aa' }]),
    'an insert after an unknown element': next([{ ...item, elemId: '4@aa', value: 1 }]),
    'an insert after a newer element': next([
      { ...item, elemId: '6@bb', value: 1 },
      { ...item, elemId: '_head', value: 1 },
    ]),
    'an update of an unknown element': next([{ ...item, insert: false, elemId: '4@aa', value: 1 }]),
    'a string key in a list': next([{ ...set, obj: '1@aa' }]),
    'an element in a map': next([{ ...item, obj: '_root', elemId: '_head', value: 1 }]),
    'a mark that ends before it begins': next([
      { ...begin, elemId: '3@aa' },
      { ...end, elemId: '_head' },
    ]),
    'a mark that ends without beginning': next([{ ...end, elemId: '_head' }]),
  };
  const conflicting = {
    'a seq that is taken': raw(2, '', { actor: 'aa' }),
    'two changes with one seq': [raw(1, ''), raw(2, '')],
    'an author after the first change': second({ extra: '0101ab' }),
  };
  for (const [code, cases] of Object.entries({ '22P02': refused, 22000: conflicting })) {
    for (const [name, change] of Object.entries(cases)) {
      test(`${code}: ${name}`, async () => {
        await db.refusal(code, CAST, join(base, change));
        await db.query('BEGIN; SET LOCAL pg_automerge.verify_writes = off');
        await db
          .refusal(code, 'SELECT merge($1::bytea::automerge, $2::bytea)', base, join(change))
          .finally(() => db.query('ROLLBACK'));
      });
    }
  }

  const accepted = {
    'an unassigned value type': raw(12, '0102'),
    'extra bytes': raw(2, '', { extra: '02ff' }),
    'an author': raw(2, '', { extra: '0101ab' }),
    'a second change': second({}),
    'repeated dependencies': raw(2, '', { deps: [...first.heads, ...first.heads] }),
    'dependencies out of order': second({ deps: [hashOf(setByBb), ...first.heads].sort().reverse() }),
    'an empty actor id': raw(2, '', { actor: '' }),
    'an empty key': raw(2, '', { ops: { 0x15: '7f00' } }),
    'skipped counters': raw(2, '', { startOp: 5000 }),
    'a value on a new object': raw(4, '01', { ops: { 0x42: '7f00' } }),
    'a mark that never ends': next([{ ...begin, elemId: '_head' }]),
  };
  for (const [name, change] of Object.entries(accepted)) {
    test(`accepted: ${name}`, async () => {
      const expected = stored(base, change);
      assert.deepEqual(await db.value(CAST, join(base, change)), expected);
      assert.deepEqual(
        await db.value('SELECT automerge_changes_bytes($1::bytea::automerge)', expected),
        join(base, change),
      );
    });
  }

  test('a compressed change is stored as the plain one is', async () => {
    const body = setByBb.subarray(10);
    const compressed = join(setByBb.subarray(0, 8), '02', blob(deflateRawSync(body)));
    assert.deepEqual(await db.value(CAST, join(base, compressed)), stored(base, setByBb));
  });

  test('the message for a second author', async () => {
    const { message } = await db.refusal('22000', CAST, join(base, second({ extra: '0101ab' })));
    assert.equal(message, 'conflicting automerge changes: actor bb is assigned an author again at seq 2');
  });

  test('a chunk of type 4 is named in the hint', async () => {
    for (const input of [frame(4, '00'), join(base, frame(4, '00'))]) {
      assert.match((await db.refusal('22P02', CAST, input)).hint, /^Chunk type 4 .* signatures/);
    }
  });

  test('a save whose mark ends before it begins', async () => {
    const poisoned = stored(base, refused['a mark that ends before it begins']);
    assert.match((await db.refusal('22P02', CAST, poisoned)).message, /mark ends before/);
  });
});

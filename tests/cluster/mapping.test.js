// The jsonb mapping of values that JavaScript cannot make or compare exactly.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import { Writer } from '../support/changes.js';
import { join, longList, setRaw, signed, unsigned } from '../support/chunks.js';
import { newDatabase } from '../support/database.js';
import { Random } from '../support/random.js';
import { create } from '../support/reference.js';

const db = await newDatabase();

/** The datum must be byte for byte what jsonb_in makes of `json`. */
async function assertMaps(bytes, json) {
  const { shown, same } = await db.row(
    'SELECT doc::text AS shown, ROW(doc)::record *= ROW($2::jsonb)::record AS same FROM CAST($1::bytea::automerge AS jsonb) doc',
    bytes,
    json,
  );
  assert.ok(same, `${shown} is not ${json}`);
}

const assertValue = (type, bytes, json) => assertMaps(setRaw(type, bytes), `{"k": ${json}}`);
const float = (number) => Buffer.from(Float64Array.of(number).buffer);

function written(edit) {
  const doc = create();
  edit(doc);
  return Buffer.from(doc.save());
}

test('integers are exact', async () => {
  for (const number of [0n, 9999n, 10000n, 10n ** 16n, 2n ** 64n - 1n])
    await assertValue(3, unsigned(number), number);
  for (const number of [-1n, -(2n ** 63n), 2n ** 63n - 1n]) await assertValue(4, signed(number), number);
});

test('counters wrap', async () => {
  const writer = new Writer('aa');
  const start = writer.change([{ action: 'set', key: 'k', value: 1, datatype: 'counter' }]);
  const ops = { 0x42: '7f05', 0x70: '7f01', 0x71: '7f00', 0x73: '7f01' };
  const increment = setRaw(4, signed(2n ** 63n - 1n), { deps: writer.heads, seq: 2, startOp: 2, ops });
  await assertMaps(join(start, increment), '{"k": -9223372036854775808}');
});

test('floats are the shortest decimal', async () => {
  const examples = [
    [3, '3.0'],
    [1e15, '1000000000000000.0'],
    [1e16, '10000000000000000'],
    [-0, '0.0'],
    [1e-7, '0.0000001'],
    [NaN, null],
    [-Infinity, null],
  ];
  for (const [number, json] of examples) await assertValue(5, float(number), json);
  const random = new Random(1);
  for (let i = 0; i < 500; i++) {
    const number =
      i % 2 ? random.bytes(8).readDoubleLE() : (random.below(2e5) - 1e5) * 10 ** (random.below(40) - 20);
    await assertValue(
      5,
      float(number),
      Number.isInteger(number) && Math.abs(number) < 1e16 ? `${number}.0` : JSON.stringify(number),
    );
  }
});

test('every timestamp formats', async () => {
  for (const time of [
    0, -1, 951782400000, -62167219200000, -62167219200001, 253402300800000, 8.64e15, -8.64e15,
  ]) {
    await assertValue(9, signed(time), JSON.stringify(new Date(time)));
  }
  await assertValue(9, signed(2n ** 63n - 1n), '"+292278994-08-17T07:12:55.807Z"');
  await assertValue(9, signed(-(2n ** 63n)), '"-292275055-05-16T16:47:04.192Z"');
});

test('bytes are base64 on one line, and unknown types null', async () => {
  for (const bytes of [0, 1, 2, 3, 1000000].map((size) => Buffer.alloc(size, 'fbff01', 'hex'))) {
    await assertValue(7, bytes, `"${bytes.toString('base64')}"`);
  }
  await assertValue(15, 'ab', 'null');
});

test('large containers have offsets where the server puts them', async () => {
  const value = Object.fromEntries(
    Array.from({ length: 70 }, (_, i) => [`k${i * 37}`, i % 3 ? Array(i).fill(i) : 'x'.repeat(i)]),
  );
  await assertMaps(
    written((doc) => doc.putObject('_root', 'k', value)),
    JSON.stringify({ k: value }),
  );
});

test('NUL becomes U+FFFD, and the last of the keys that then coincide wins', async () => {
  const bytes = written((doc) =>
    ['\0\ufffd', '\ufffd\0', '\0\0', 'z'].forEach((key, index) => doc.put('_root', key, `\0${index}`)),
  );
  await assertMaps(bytes, JSON.stringify({ '\ufffd\ufffd': '\ufffd1', z: '\ufffd3' }));
  assert.equal(await db.value('SELECT $1::bytea::automerge ->> $2::text', bytes, '\ufffd\ufffd'), '\ufffd1');
});

test('a table is an object', async () => {
  const change = new Writer('aa').change([
    { action: 'makeTable', key: 'k' },
    { action: 'makeMap', obj: '1@aa', key: 'row' },
  ]);
  await assertMaps(change, '{"k": {"row": {}}}');
});

test('a table and a value of an unknown type have no spans', async () => {
  for (const [bytes, kind] of [
    [new Writer('aa').change([{ action: 'makeTable', key: 'k' }]), 'a table'],
    [setRaw(15, 'ab'), 'a value of an unknown type'],
  ]) {
    const error = await db.refusal('22023', "SELECT automerge_spans($1::bytea::automerge, '{k}')", bytes);
    assert.equal(error.message, `automerge value at path {k} is ${kind}, not a text object`);
  }
});

test('an element of a text that is neither a string nor a block is U+FFFC', async () => {
  const element = { action: 'set', obj: '1@aa', insert: true };
  const change = new Writer('aa').change([
    { action: 'makeText', key: 'k' },
    { ...element, elemId: '_head', value: 'a' },
    { ...element, elemId: '2@aa', value: true },
    { ...element, elemId: '3@aa', action: 'makeList' },
  ]);
  await assertMaps(change, '{"k": "a\ufffc\ufffc"}');
  assert.deepEqual(await db.value("SELECT automerge_spans($1::bytea::automerge, '{k}')", change), [
    { type: 'text', value: 'a\ufffc\ufffc' },
  ]);
});

test('nesting may be 1000 deep, and deeper documents are still stored and merged', async () => {
  const nested = (writer, levels, obj = '_root') =>
    writer.change(
      Array.from({ length: levels - 1 }, (_, i) => ({
        action: 'makeMap',
        key: 'a',
        obj: i ? writer.id(i - 1) : obj,
      })),
    );
  await assertMaps(nested(new Writer('aa'), 1000), `${'{"a":'.repeat(999)}{}${'}'.repeat(999)}`);
  const error = await db.refusal(
    '54000',
    'SELECT $1::bytea::automerge::jsonb',
    nested(new Writer('aa'), 1001),
  );
  assert.equal(error.message, 'automerge document is nested more than 1000 levels deep');

  const deep = [nested(new Writer('aa'), 20000), nested(new Writer('bb'), 20000)];
  const sql = `SELECT automerge_change_count(doc) AS count, doc #> array_fill('a'::text, '{19999}') AS leaf
               FROM merge($1::bytea::automerge::bytea::automerge, $2::bytea::automerge) doc`;
  assert.deepEqual(await db.row(sql, ...deep), { count: '2', leaf: {} });

  for (const levels of [1000, 1001]) {
    const writer = new Writer('aa');
    const text = writer.change([
      { action: 'makeText', key: 't' },
      { action: 'makeMap', obj: '1@aa', elemId: '_head', insert: true },
    ]);
    const bytes = join(text, nested(writer, levels, '2@aa'));
    await assertMaps(bytes, '{"t": "\ufffc"}');
    const spans = "SELECT jsonb_array_length(automerge_spans($1::bytea::automerge, '{t}'))";
    if (levels === 1000) assert.equal(await db.value(spans, bytes), 1);
    else await db.refusal('54000', spans, bytes);
  }
});

test("jsonb's own limits are 54000", async () => {
  await db.query('SET pg_automerge.max_load_memory = -1');
  const error = await db.refusal('54000', 'SELECT $1::bytea::automerge::jsonb', longList(34e6));
  assert.match(error.message, /^number of jsonb array elements exceeds the maximum allowed/);
});

test('other server encodings', async () => {
  const bytes = written((doc) => {
    doc.put('_root', 'é', 'née');
    doc.put('_root', 'ab', '日本');
    doc.putObject('_root', 'map', { é: 1, ab: 2, z: 3 });
  });
  const doc = '$1::bytea::automerge';
  const latin = await newDatabase("ENCODING 'LATIN1'");
  await latin.query("SET client_encoding = 'UTF8'");
  assert.deepEqual(
    await latin.row(`SELECT ${doc}->>'é' AS text, ${doc}#>>'{map}' AS map, ${doc}::bytea AS bytes`, bytes),
    {
      text: 'née',
      map: '{"z": 3, "é": 1, "ab": 2}',
      bytes,
    },
  );
  await latin.refusal('22P05', `SELECT ${doc}::jsonb`, bytes);
  const ascii = await newDatabase("ENCODING 'SQL_ASCII'");
  assert.equal(await ascii.value(`SELECT ${doc}->>'ab'`, bytes), '日本');
});

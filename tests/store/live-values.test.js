// How the values of columns and keys convert.
import assert from 'node:assert/strict';
import { test } from 'node:test';
import * as Automerge from '@automerge/automerge';
import { Client, newNotes, newTable } from '../support/live.js';

const { root } = await newNotes();

test('values keep their types in both directions', async () => {
  await root.query(
    "CREATE DOMAIN small AS bytea CHECK (length(VALUE) < 4); CREATE TYPE mood AS ENUM ('up', 'down')",
  );
  const user = await newTable(
    root,
    'typed',
    'at timestamptz, local timestamp, day date, data small, tags text[], mood mood, price numeric(5, 2), ratio float8',
    "'{at, local, day, data, tags, mood, price, ratio}'",
  );
  await user.query("SET timezone = 'Asia/Tokyo'; SET datestyle = 'German'");
  const at = new Date('2020-02-03T04:05:06.789Z');
  const client = new Client(
    Automerge.from({
      at,
      local: at,
      day: at,
      data: Uint8Array.of(0, 255),
      tags: ['a'],
      mood: 'up',
      price: 1.234,
      ratio: 0.5,
    }),
  );
  await user.save(client.id, client.whole());
  const expected = `('2020-02-03 04:05:06.789Z', '2020-02-03 04:05:06.789', '2020-02-03', '\\x00ff', '{a}', 'up', 1.23, 0.5)`;
  assert.equal(
    await user.value(`SELECT (at, local, day, data, tags, mood, price, ratio) = ${expected} FROM typed`),
    true,
  );

  await user.query(`UPDATE typed SET at = '1969-12-31 23:59:59.9995Z', local = '2001-01-01', day = '2002-02-02', data = '\\x01',
    tags = tags || '{b}', mood = 'down', ratio = 'NaN'`);
  await client.pull(user);
  assert.deepEqual(client.doc, {
    at: new Date(-1),
    local: new Date('2001-01-01Z'),
    day: new Date('2002-02-02Z'),
    data: Uint8Array.of(1),
    tags: ['a', 'b'],
    mood: 'down',
    price: 1.234,
    ratio: 'NaN',
  });
  assert.equal(await user.value("SELECT at = '1969-12-31 23:59:59.999Z' FROM typed"), true);

  await user.query("UPDATE typed SET at = '0044-03-15 BC', local = '12000-01-01'");
  await user.save('copy', await user.load(client.id));
  assert.equal(await user.value('SELECT count(DISTINCT (at, local))::int FROM typed'), 1);

  await client.pull(user);
  for (const [code, column, value] of [
    ['22008', 'at', new Date(-8e15)],
    ['22007', 'at', 'soon'],
    ['23514', 'data', new Uint8Array(4)],
    ['22P02', 'tags', 1],
    ['22P02', 'mood', 'x'],
    ['22003', 'price', 1000],
  ]) {
    const error = await user.refusesSave(code, client.id, client.fork().set({ [column]: value }));
    assert.match(error.message, new RegExp(`^column "${column}" cannot take`));
  }
});

test('arrays keep the types of their elements, and are edited in place', async () => {
  const user = await newTable(
    root,
    'listed',
    'files bytea[], times timestamptz[], days date[]',
    "'{files, times, days}'",
  );
  const day = new Date('2020-02-03Z');
  const client = new Client(Automerge.from({ files: [Uint8Array.of(1, 2, 3)], times: [day], days: [day] }));
  await user.save(client.id, client.whole());
  assert.deepEqual(await user.note(client.id, 'files'), { files: [Buffer.of(1, 2, 3)] });

  const meanwhile = client.change((doc) => doc.times.deleteAt(0));
  await user.query(`UPDATE listed SET files = '\\x04'::bytea || files, days = days || '2001-01-01'::date,
    times = times || '{NULL, "1969-12-31 23:59:59.9995Z", infinity}'`);
  assert.equal(await user.value("SELECT times[3] = '1969-12-31 23:59:59.999Z' FROM listed"), true);
  await user.save(client.id, meanwhile);
  await client.pull(user);
  assert.deepEqual(client.doc, {
    files: [Uint8Array.of(4), Uint8Array.of(1, 2, 3)],
    times: [null, new Date(-1), 'infinity'],
    days: [day, new Date('2001-01-01Z')],
  });

  await user.query(`UPDATE listed SET files = ARRAY[['\\x01'], ['']]::bytea[], times = '{}'`);
  await user.save('copy', await user.load(client.id));
  assert.equal(await user.value('SELECT count(DISTINCT (files, times, days))::int FROM listed'), 1);
});

test('an edit of an array leaves the other items as exact as they were', async () => {
  const user = await newTable(
    root,
    'rounded',
    'days date[], prices numeric(6, 2)[], files bytea[], times timestamptz[]',
    "'{days, prices, files, times}'",
  );
  const [morning, ancient] = [new Date('2024-01-01T10:30Z'), new Date('-000043-03-15T00:00Z')];
  const client = new Client(
    Automerge.from({ days: [null, morning], prices: [1.239, 5], files: ['abcd'], times: [ancient] }),
  );
  await user.save(client.id, client.whole());
  assert.equal(await user.value("SELECT times[1] = '0044-03-15 00:00Z BC' FROM rounded"), true);
  const meanwhile = client.change((doc) => doc.prices.deleteAt(0));
  await user.query(`UPDATE rounded SET days = days || '2025-01-01'::date, prices = prices || 2.5,
    files = ARRAY[decode('abcd', 'base64')]`);
  await user.save(client.id, meanwhile);
  await client.pull(user);
  assert.deepEqual(client.doc, {
    days: [null, morning, new Date('2025-01-01Z')],
    prices: [5, 2.5],
    files: [Uint8Array.of(0x69, 0xb7, 0x1d)],
    times: [ancient],
  });
});

test("a connection's output settings do not reach the document", async () => {
  const user = await newTable(
    root,
    'styled',
    'ratio float8, span tstzrange, wait interval',
    "'{ratio, span, wait}'",
  );
  await user.query(`SET extra_float_digits = 0; SET datestyle = 'SQL, DMY'; SET intervalstyle = sql_standard;
    SET timezone = 'Asia/Tokyo';
    INSERT INTO styled VALUES ('a', 0.1::float8 + 0.2, '[2024-02-01,2024-03-01)', '-1 day -2 hours')`);
  assert.deepEqual(await user.content('a'), {
    ratio: 0.1 + 0.2,
    span: '["2024-01-31 15:00:00+00","2024-02-29 15:00:00+00")',
    wait: '-1 days -02:00:00',
  });
  assert.equal(await user.value('SELECT lower(span)::text FROM styled'), '01/02/2024 00:00:00 JST');
});

test("a client's text with microseconds stays in the document", async () => {
  const user = await newTable(root, 'precise', 'at timestamptz', "'{at}'");
  const client = new Client(Automerge.from({ at: '2024-01-01T10:00:00.123456Z' }));
  assert.deepEqual((await user.save(client.id, client.whole())).heads, client.heads);
  assert.equal(await user.value("SELECT at = '2024-01-01 10:00:00.123Z' FROM precise"), true);
});

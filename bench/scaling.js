// Shapes that go quadratic in other implementations, at one size and at ten times that.
import { actorId, Writer } from '../tests/support/changes.js';
import { cached } from './documents.js';
import { bestTime, figure, printTable } from './measure.js';

/** @typedef {(base: Writer, obj: string, size: number) => Buffer[]} Shape changes on top of an empty text */

/** @type {<T>(count: number, make: (index: number) => T) => T[]} */
const times = (count, make) => Array.from({ length: count }, (_, index) => make(index));

/** @type {(obj: string, elemId: string) => object} */
const letter = (obj, elemId) => ({ action: 'set', obj, elemId, insert: true, value: 'x' });

/** @type {(writer: Writer, obj: string, size: number) => Buffer} */
const paste = (writer, obj, size) =>
  writer.change(times(size, (i) => letter(obj, i ? writer.id(i - 1) : '_head')));

/** @type {(base: Writer, index: number) => Writer} */
const forkOf = (base, index) => new Writer(actorId(index + 1), base);

/** @type {Record<string, Shape>} */
const SHAPES = {
  'overlapping marks': (base, obj, size) => {
    const ids = times(2 * size, (i) => base.id(i));
    const mark = { obj, insert: true, expand: false };
    return [
      paste(base, obj, 2 * size),
      ...times(size, (i) =>
        base.change([
          { ...mark, action: 'markBegin', elemId: ids[i], name: 'link', value: `to ${i}` },
          { ...mark, action: 'markEnd', elemId: ids[size + i] },
        ]),
      ),
    ];
  },
  'inserts at one position': (base, obj, size) =>
    times(size, (i) => forkOf(base, i).change([letter(obj, '_head')])),
  'typing backwards': (base, obj, size) => times(size, () => base.change([letter(obj, '_head')])),
  'conflicts on one key': (base, obj, size) =>
    times(size, (i) => forkOf(base, i).change([{ action: 'set', key: 'k', value: `${i}` }])),
  'many heads': (base, obj, size) =>
    times(size, (i) => forkOf(base, i).change([{ action: 'set', key: `k${i}`, value: true }])),
  'many actors': (base, obj, size) =>
    times(size, (i) => (base = forkOf(base, i)).change([letter(obj, '_head')])),
  'two concurrent texts': (base, obj, size) =>
    [0, 1].flatMap((side) => {
      const writer = forkOf(base, side);
      return times(5 * size, (i) => writer.change([letter(obj, i ? writer.id(-1) : '_head')]));
    }),
};

const STATEMENTS = {
  'apply changes': 'SELECT pg_column_size(changes::automerge) FROM shape',
  'validate save': 'SELECT pg_column_size(doc::bytea::automerge) FROM shape',
  'merge into half': 'SELECT pg_column_size(first_half || doc) FROM shape',
  jsonb: 'SELECT pg_column_size(doc::jsonb) FROM shape',
  spans: "SELECT pg_column_size(automerge_spans(doc, '{text}')) FROM shape",
  'all changes': 'SELECT length(automerge_changes_bytes(doc)) FROM shape',
};

/** @type {(db: import('pg').Client, name: string, size: number) => Promise<number[]>} */
async function timeShape(db, name, size) {
  const [changes, firstHalf] = cached(`${name} ${size}`, () => {
    const base = new Writer(actorId(0));
    const obj = base.id();
    const all = [base.change([{ action: 'makeText', key: 'text' }]), ...SHAPES[name](base, obj, size)];
    const aside = new Writer(actorId(-1)).change([{ action: 'set', key: 'aside', value: true }]);
    return [all, [...all.slice(0, 1 + (all.length >> 1)), aside]].map((chunks) => Buffer.concat(chunks));
  });
  await db.query('TRUNCATE shape');
  await db.query('INSERT INTO shape VALUES ($1, $1::bytea, $2::bytea)', [changes, firstHalf]);
  const results = [];
  for (const sql of Object.values(STATEMENTS)) results.push(await bestTime(() => db.query(sql)));
  return results;
}

/** @param {import('pg').Client} db */
export async function benchmarkScaling(db) {
  await db.query(
    'CREATE TABLE shape (changes bytea COMPRESSION lz4, doc automerge COMPRESSION lz4, first_half automerge COMPRESSION lz4)',
  );
  const rows = [];
  for (const name of Object.keys(SHAPES)) {
    const small = await timeShape(db, name, 5000);
    const large = await timeShape(db, name, 50000);
    rows.push([name, ...large.map((time, i) => `${figure(time / small[i])}x (${figure(time)} ms)`)]);
  }
  printTable(
    'From size 5,000 to 50,000: growth in time (target: about 12x at most)',
    ['Shape', ...Object.keys(STATEMENTS)],
    rows,
  );
}

// Chunks taken apart and put together again, for input that no library would write.
import { createHash } from 'node:crypto';

/** @typedef {Buffer | string | null | { [index: number]: Part, length: number }} Part bytes, hex, or a list of parts */
/** @typedef {Record<number, Part> | [number, Part][]} Columns by spec, or as a list to control their order */
/** @typedef {{ deps?: Part[], actor?: Part, seq?: number, startOp?: number, message?: Part, others?: Part[], ops?: Columns, extra?: Part }} ChangeFields */

/** @param {number | bigint} number */
export function unsigned(number) {
  const bytes = [];
  for (number = BigInt(number); number >= 128n; number >>= 7n) bytes.push(Number(number & 127n) | 128);
  return Buffer.from([...bytes, Number(number)]);
}

/** @param {number | bigint} number */
export function signed(number) {
  const bytes = [];
  for (number = BigInt(number); number >= 64n || number < -64n; number >>= 7n)
    bytes.push(Number(number & 127n) | 128);
  return Buffer.from([...bytes, Number(number & 127n)]);
}

/** @type {(...parts: Part[]) => Buffer} */
export const join = (...parts) =>
  Buffer.concat(
    /** @type {(Buffer | string)[]} */ (parts.flat(Infinity)).map((part) =>
      typeof part === 'string' ? Buffer.from(part.replaceAll(' ', ''), 'hex') : part,
    ),
  );

/** @param {Part} bytes */
export const blob = (bytes) => join(unsigned(join(bytes).length), bytes);

/** @type {(count: number, item: Part) => Buffer} a column with one item `count` times */
export const repeated = (count, item) => join(signed(count === 1 ? -1 : count), item);

/** @param {number} count */
export const nulls = (count) => join('00', unsigned(count));

/** @type {(type: number, ...body: Part[]) => Buffer} */
export function frame(type, ...body) {
  const hashed = join(Buffer.of(type), blob(body));
  return join('856f4a83', createHash('sha256').update(hashed).digest().subarray(0, 4), hashed);
}

/** @type {(columns: Columns) => [number | string, Part][]} */
const entriesOf = (columns) =>
  (Array.isArray(columns) ? columns : Object.entries(columns)).filter(([, bytes]) => bytes !== null);
/** @param {Columns} columns */
const directory = (columns) => [
  unsigned(entriesOf(columns).length),
  entriesOf(columns).map(([spec, bytes]) => [unsigned(Number(spec)), unsigned(join(bytes).length)]),
];
/** @param {Columns} columns */
const data = (columns) => entriesOf(columns).map(([, bytes]) => bytes);
/** @param {Part[]} items */
const counted = (items) => [unsigned(items.length), items];

/** @param {ChangeFields} fields */
export function changeChunk({
  deps = [],
  actor = 'aa',
  seq = 1,
  startOp = 1,
  message = '',
  others = [],
  ops = {},
  extra = '',
}) {
  return frame(
    1,
    counted(deps),
    blob(actor),
    unsigned(seq),
    unsigned(startOp),
    '00',
    blob(message),
    counted(others.map(blob)),
    directory(ops),
    data(ops),
    extra,
  );
}

/** @param {{ actors: Part[], heads: Part[], changes: Columns, ops: Columns, headRows: Part }} fields */
export function documentChunk({ actors, heads, changes, ops, headRows }) {
  return frame(
    0,
    counted(actors.map(blob)),
    counted(heads),
    directory(changes),
    directory(ops),
    data(changes),
    data(ops),
    headRows,
  );
}

/**
 * The argument from which documentChunk() makes this uncompressed save.
 * @param {Buffer} bytes
 */
export function parseDocument(bytes) {
  let offset = 9;
  /** @param {number} size */
  const take = (size) => bytes.toString('hex', offset, (offset += size));
  /** @type {() => number} */
  const number = () => (bytes[offset] < 128 ? bytes[offset++] : bytes[offset++] - 128 + 128 * number());
  /** @type {<T>(read: () => T) => T[]} */
  const list = (read) => Array.from({ length: number() }, read);
  number();
  const actors = list(() => take(number()));
  const heads = list(() => take(32));
  const directories = [0, 1].map(() => list(() => [number(), number()]));
  const [changes, ops] = directories.map((sizes) =>
    Object.fromEntries(sizes.map(([spec, size]) => [spec, take(size)])),
  );
  return { actors, heads, changes, ops, headRows: bytes.toString('hex', offset) };
}

/**
 * A change that appends `count` nulls to a new list, in about a hundred bytes whatever the count.
 * @param {number} count
 */
export const longList = (count, actor = 'aa') =>
  changeChunk({
    actor,
    ops: {
      0x01: [nulls(1), repeated(count, '00')],
      0x02: [nulls(1), repeated(count, '01')],
      0x11: [nulls(2), repeated(count - 1, '00')],
      0x13: [nulls(1), '7e 00 02', repeated(count - 2, '01')],
      0x15: ['7f 01 6c', nulls(count)],
      0x34: ['01', unsigned(count)],
      0x42: ['7f 02', repeated(count, '01')],
      0x56: repeated(count + 1, '00'),
      0x70: repeated(count + 1, '00'),
    },
  });

/**
 * A change that sets the key "k" to a value of any type, given as its bytes.
 * @type {(type: number, value: Part, fields?: ChangeFields) => Buffer}
 */
export const setRaw = (type, value, fields = {}) =>
  changeChunk({
    ...fields,
    ops: {
      0x15: '7f 01 6b',
      0x34: '01',
      0x42: '7f 01',
      0x56: ['7f', unsigned(join(value).length * 16 + type)],
      0x57: join(value).length ? value : null,
      0x70: '7f 00',
      ...fields.ops,
    },
  });

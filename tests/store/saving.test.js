// The store's SQL functions against the reference: any input, in any order, from several connections.
import assert from 'node:assert/strict';
import { createHash } from 'node:crypto';
import { test } from 'node:test';
import { actorId, hashOf, Writer } from '../support/changes.js';
import { blob, changeChunk, nulls, repeated, signed, unsigned } from '../support/chunks.js';
import { connectTo, newDatabase } from '../support/database.js';
import { eventually } from '../support/eventually.js';
import { Random, seeds } from '../support/random.js';
import { buffer, content, load } from '../support/reference.js';
import { assertStores, newStore, rowsIn, save, stored } from '../support/store.js';
import { startingDocument, Typist } from '../support/typist.js';

const db = await newStore();
const set = (key, value = 1) => ({ action: 'set', key, value });
const chain = (writer, length) => Array.from({ length }, (_, index) => writer.change([set(`k${index}`)]));

/** What three replicas that sometimes meet would send, and the document that has it all. */
function editingSession(random, letters, edits) {
  const start = startingDocument(random, letters);
  const typists = [0, 1, 2].map(() => new Typist(random, start));
  const inputs = [start];
  for (let edit = 0; edit < edits; edit++) {
    const typist = random.pick(typists);
    if (random.chance(20)) typist.doc.loadIncremental(random.pick(typists).save());
    const changes = Array.from({ length: 1 + random.below(3) }, () => typist.type());
    if (random.chance(5)) inputs.push(typist.save());
    else if (random.chance(20)) inputs.push(buffer(typist.doc.saveBundle(changes.map(({ hash }) => hash))));
    else if (random.chance(50)) inputs.push(...changes.map(({ bytes }) => bytes));
    else inputs.push(Buffer.concat([...changes.map(({ bytes }) => bytes), random.pick(inputs.slice(-3))]));
  }
  const whole = load(start);
  for (const typist of typists) whole.loadIncremental(typist.save());
  return { inputs, whole };
}

async function assertHolds(id, whole) {
  const row = await stored(db, id);
  assert.deepEqual(row.heads, whole.getHeads());
  assert.deepEqual(row.content, content(whole));
  assert.equal(await rowsIn(db, 'orphans', id), 0);
  assert.equal(await rowsIn(db, 'rejected', id), 0);
}

test('after each save, in any order, the view has all that can be applied', async () => {
  for (const seed of seeds(6)) {
    const random = new Random(seed);
    const { inputs, whole } = editingSession(random, seed % 2 ? 30_000 : 10, 20);
    const [start, ...rest] = inputs;
    const order = [start, ...random.shuffled(rest)];
    const id = `order ${seed}`;
    const reference = load(start);
    for (const [index, input] of order.entries()) {
      reference.loadIncremental(input);
      const { heads } = await save(db, id, input);
      assert.deepEqual(heads, reference.getHeads(), `seed ${seed}, save ${index}`);
      await assertStores(db, id, heads);
    }
    await assertHolds(id, whole);

    for (const input of [...inputs].reverse()) await save(db, `${id} reversed`, input);
    await assertHolds(`${id} reversed`, whole);
  }
});

test('concurrent saves and folds lose nothing, and a reader sees each acknowledged save', async () => {
  const random = new Random(1);
  const { inputs, whole } = editingSession(random, 40_000, 150);
  const [folder, ...writers] = await Promise.all([0, 1, 2, 3, 4].map(() => connectTo(db)));
  let folds = 0;
  const folding = (async () => {
    while (inputs.length > 0) {
      folds += Number(await folder.value("SELECT automerge_store.fold('busy')"));
      await folder.query('SELECT pg_sleep(0.005)');
      folds += await folder.value('SELECT automerge_store.fold()');
    }
  })();
  const writing = writers.map(async (writer) => {
    while (inputs.length > 0) {
      const { heads } = await save(writer, 'busy', inputs.splice(random.below(3) % inputs.length, 1)[0]);
      const sql = `SELECT count(automerge_get_change(doc, head))::int
                   FROM automerge_store.documents, unnest($1::text[]) head WHERE id = 'busy'`;
      assert.equal(await writer.value(sql, heads), heads.length);
    }
  });
  await Promise.all([folding, ...writing]);
  assert.ok(folds > 0);
  await assertHolds('busy', whole);
});

test('keystrokes are logged, and folded without being asked', async () => {
  const random = new Random(2);
  const typist = new Typist(random, startingDocument(random, 100_000));
  await save(db, 'typed', typist.save());
  const lengths = [];
  for (let count = 0; count < 300; count++) {
    await save(db, 'typed', typist.type().bytes);
    lengths.push(await rowsIn(db, 'log', 'typed'));
  }
  const folds = lengths.filter((length) => length === 0).length;
  assert.ok(folds >= 2 && folds <= 4, `${folds} folds`);
  await assertHolds('typed', typist.doc);
});

test('old and new orphans release each other in turn', async () => {
  const changes = chain(new Writer(actorId(1)), 9);
  const every = (remainder) => Buffer.concat(changes.filter((_, index) => index % 2 === remainder));
  await save(db, 'laced', every(1));
  assert.deepEqual(await save(db, 'laced', every(0)), { heads: [hashOf(changes[8])], missing: [] });
  assert.equal(await rowsIn(db, 'orphans', 'laced'), 0);
});

test('an orphan that proves invalid is set aside, and those around it are applied', async () => {
  const writer = new Writer(actorId(1));
  const [first] = chain(writer, 1);
  const invalid = new Writer(actorId(2), writer).change([{ ...set('k'), obj: `99@${actorId(3)}` }]);
  const later = chain(writer, 20);
  await save(db, 'mixed', Buffer.concat([...later, invalid]));

  const warnings = [];
  db.once('notice', ({ message }) => warnings.push(message));
  assert.deepEqual((await save(db, 'mixed', first)).heads, writer.heads);
  assert.match(warnings.join(), /"mixed" was moved to automerge_store.rejected/);
  assert.deepEqual(await db.rows("SELECT hash, change FROM automerge_store.rejected WHERE id = 'mixed'"), [
    { hash: hashOf(invalid), change: invalid },
  ]);
  assert.equal(await rowsIn(db, 'orphans', 'mixed'), 0);
  await db.refusal('22P02', "SELECT automerge_store.save('mixed', $1::bytea)", invalid);
  assert.deepEqual((await save(db, 'mixed', chain(writer, 1)[0])).heads, writer.heads);
});

test('orphans are limited in number and size, and a full queue does not block the document', async () => {
  const changes = [];
  for (let seq = 1; seq <= 10_002; seq++)
    changes.push(changeChunk({ seq, deps: changes.slice(-1).map(hashOf) }));
  const sql = 'SELECT automerge_store.save($1, $2::bytea)';
  await save(db, 'many', Buffer.concat(changes.slice(1, -1)));
  await db.refusal('54000', sql, 'many', changes.at(-1));
  assert.equal(await rowsIn(db, 'orphans', 'many'), 10_000);
  await save(db, 'many', changes[0]);
  assert.deepEqual((await save(db, 'many', changes.at(-1))).heads, [hashOf(changes.at(-1))]);

  const large = (actor) => changeChunk({ actor, deps: ['00'.repeat(32)], extra: Buffer.alloc(9 * 2 ** 20) });
  await save(db, 'large', large('aa'));
  await db.refusal('54000', sql, 'large', large('bb'));
  assert.equal(await rowsIn(db, 'orphans', 'large'), 1);
});

test('a document that cannot be folded does not keep the others from it', async () => {
  const own = await newStore();
  await own.query("CREATE INDEX ON automerge_store.folded (((doc->>'n')::int))");
  for (const [id, value] of Object.entries({ bad: 'one', good: 1 })) {
    await save(own, id, startingDocument(new Random(3), 30_000));
    await save(own, id, new Writer(actorId(1)).change([set('n', value)]));
  }
  assert.equal(await own.value('SELECT automerge_store.fold()'), 1);
  assert.equal(await rowsIn(own, 'log', 'good'), 0);
  assert.equal((await stored(own, 'bad')).content.n, 'one');
});

test('each save that adds something notifies by a digest of the id, and so does a removal', async () => {
  const listener = await connectTo(db);
  const payloads = [];
  listener.on('notification', ({ payload }) => payloads.push(JSON.parse(payload)));
  await listener.query('LISTEN automerge_store');

  const id = `'"\\${'\u0001'.repeat(253)}`;
  const [first, second] = chain(new Writer(actorId(0)), 2);
  const rivals = Array.from({ length: 64 }, (_, index) => chain(new Writer(actorId(index + 1)), 1)[0]);
  for (const input of [second, first, first]) await save(db, id, input);
  const { heads } = await save(db, id, Buffer.concat(rivals.slice(1)));
  await save(db, id, rivals[0]);
  await db.query('SELECT automerge_store.remove($1)', [id]);
  await eventually(() => assert.equal(payloads.at(-1).op, 'remove'));
  const digest = createHash('sha256').update(id).digest('hex');
  assert.deepEqual(payloads, [
    { op: 'save', digest, heads: [hashOf(second)] },
    { op: 'save', digest, heads },
    { op: 'save', digest, heads: null },
    { op: 'remove', digest },
  ]);
  const lookUp = 'SELECT id FROM automerge_store.state WHERE automerge_store.digest(id) = $1';
  assert.equal(await db.value(lookUp, digest), id);
});

test('a save whose content would be too large for jsonb is refused', async () => {
  // One key of 1 MB, in each of 300 maps.
  const maps = changeChunk({
    ops: {
      0x01: [nulls(1), repeated(299, '00')],
      0x02: [nulls(1), signed(-299), Array.from({ length: 299 }, (_, index) => unsigned(index + 1))],
      0x15: repeated(300, blob(Buffer.alloc(1e6, 'k'))),
      0x34: unsigned(300),
      0x42: repeated(300, '00'),
      0x56: repeated(300, '00'),
      0x70: repeated(300, '00'),
    },
  });
  const { message } = await db.refusal('54000', "SELECT automerge_store.save('wide', $1::bytea)", maps);
  assert.match(message, /too large to read as jsonb/);
  assert.equal(await stored(db, 'wide'), undefined);
});

test("saving depends on no text that the database's encoding lacks", async () => {
  const latin = await newDatabase("ENCODING 'LATIN1' LOCALE 'C'");
  await latin.query('CREATE EXTENSION pg_automerge_store');
  const writer = new Writer(actorId(0));
  const changes = [[set('😀', '😀')], [set('a', 1)]].map((ops) => writer.change(ops, { message: '😀\0' }));
  // Deleted levels make the store convert the content to see whether it fits.
  const levels = Array.from({ length: 1001 }, (_, level) => ({
    action: 'makeMap',
    obj: level === 0 ? '_root' : writer.id(level - 1),
    key: 'deep',
  }));
  changes.push(writer.change([...levels, { action: 'del', key: 'deep', pred: [writer.id()] }]));
  for (const change of changes.reverse()) await save(latin, 'é', change);
  await assertStores(latin, 'é', writer.heads);
  assert.equal(await latin.value("SELECT doc->>'a' FROM automerge_store.documents"), '1');
});

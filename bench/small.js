// Tables of many small documents.
import assert from 'node:assert/strict';
import { execFileSync } from 'node:child_process';
import { actorId } from '../tests/support/changes.js';
import { Random } from '../tests/support/random.js';
import { buffer, canonical, create } from '../tests/support/reference.js';
import { cached, writeCard } from './documents.js';
import { bestTime, figure, printTable } from './measure.js';

/** @typedef {import('pg').Client} Client */

/**
 * Fills the table `cards` with different documents, each with the bytes of one more edit.
 * @param {Client} db
 * @param {number} count
 * @param {number} textLength
 */
async function createCards(db, count, textLength) {
  const cards = cached(`cards-${count}-${textLength}`, () =>
    Array.from({ length: count }, (_, index) => {
      const doc = create(actorId(index));
      writeCard(doc, new Random(index), textLength);
      const [save, heads] = [canonical(doc), doc.getHeads()];
      doc.splice(String(doc.get('_root', 'notes')), textLength >> 1, 0, 'x');
      const edit = buffer(doc.saveSince(heads));
      doc.free();
      return { save, edit };
    }),
  );
  await db.query(
    'DROP TABLE IF EXISTS cards; CREATE TABLE cards (id serial PRIMARY KEY, save bytea, edit bytea)',
  );
  for (let start = 0; start < count; start += 5000) {
    const batch = cards.slice(start, start + 5000);
    await db.query('INSERT INTO cards (save, edit) SELECT * FROM unnest($1::bytea[], $2::bytea[])', [
      batch.map(({ save }) => save),
      batch.map(({ edit }) => edit),
    ]);
  }
  await db.query('VACUUM ANALYZE cards');
  return Math.round(cards.reduce((sum, { save }) => sum + save.length, 0) / count);
}

/** @type {(db: Client, type: string, expression: string) => Promise<void>} */
async function createColumn(db, type, expression) {
  await db.query(`DROP TABLE IF EXISTS small; CREATE TABLE small (id int PRIMARY KEY, doc ${type} COMPRESSION lz4);
                  INSERT INTO small SELECT id, ${expression} FROM cards`);
  await db.query('VACUUM ANALYZE small');
}

/** @param {Client} db */
async function filter(db) {
  const size = await createCards(db, 100000, 420);
  const sql = "SELECT count(*) FROM small WHERE doc->>'status' = 'open'";
  const [times, answers] = /** @type {[number[], unknown[]]} */ ([[], []]);
  for (const type of ['automerge', 'jsonb']) {
    await createColumn(db, type, 'save::automerge');
    answers.push((await db.query(sql)).rows);
    times.push(await bestTime(() => db.query(sql)));
  }
  assert.deepEqual(answers[0], answers[1]);
  const [ours, floor] = times;
  return [
    `filter 100,000 of ${size} bytes, against jsonb`,
    `${figure(ours)} ms`,
    `${figure(floor)} ms`,
    `${figure(ours / floor)}x the time`,
    'at most 4x',
  ];
}

/** @param {Client} db */
async function merges(db) {
  const count = 10000;
  const size = await createCards(db, count, 3500);
  const rates = { automerge: 0, bytea: 0 };
  for (let round = 0; round < 3; round++) {
    for (const type of /** @type {const} */ (['automerge', 'bytea'])) {
      await createColumn(db, type, "save || ''");
      const output = execFileSync('pgbench', ['-n', '-Mprepared', '-Dn=0', `-t${count}`, '-f-'], {
        input:
          '\\set n :n + 1\nUPDATE small SET doc = doc || edit FROM cards WHERE small.id = :n AND cards.id = :n;',
        encoding: 'utf8',
      });
      rates[type] = Math.max(rates[type], Number(/tps = ([\d.]+)/.exec(output)?.[1]));
      const behind = await db.query(
        'SELECT FROM small JOIN cards USING (id) WHERE length(doc::bytea) <= length(save)',
      );
      assert.equal(behind.rowCount, 0);
    }
  }
  const share = `${figure((100 * rates.automerge) / rates.bytea)}% of the rate`;
  return [
    `pgbench merging into ${size} bytes, against bytea`,
    `${figure(rates.automerge)}/s`,
    `${figure(rates.bytea)}/s`,
    share,
    'at least 70%',
  ];
}

/** @param {Client} db */
export async function benchmarkSmallDocuments(db) {
  printTable(
    'Small documents',
    ['Work', 'ours', 'floor', 'ratio', 'target'],
    [await filter(db), await merges(db)],
  );
}

// What the benchmarks of live tables share: a table under row security, and a client's edits.
import { createHash } from 'node:crypto';
import { actorId, Writer } from '../tests/support/changes.js';
import { Random } from '../tests/support/random.js';
import { withLoaded } from '../tests/support/reference.js';
import { cached } from './documents.js';
import { longestText } from './workload.js';

/** @typedef {import('pg').Client} Db */
/**
 * Where edits of a document can start. `text` is its longest, with some of its letters.
 * @typedef {{ heads: string[], counter: number, text?: { id: string, letters: string[] } }} Start
 */

export const SAVE = "SELECT heads FROM automerge_store.save($1, $2::bytea, of => 'notes')";

/**
 * Runs work as a role that a policy lets into the live table `notes`.
 * @param {Db} db
 * @param {string} options further arguments of attach()
 * @param {() => Promise<void>} work
 */
export async function withNotes(db, options, work) {
  await db.query(`
    CREATE EXTENSION pg_automerge_store;
    CREATE TABLE notes (
      id text PRIMARY KEY DEFAULT automerge_store.new_id(), team name DEFAULT current_user, bench_status text, body text,
      search tsvector GENERATED ALWAYS AS (to_tsvector('english', body)) STORED, edited_at timestamptz);
    ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
    CREATE POLICY own ON notes USING (team = current_user);
    SELECT automerge_store.attach('notes', mirror => '{bench_status}', edited_at => 'edited_at' ${options});
    CREATE TABLE chunks (id text, number bigserial, bytes bytea, PRIMARY KEY (id, number));
    CREATE ROLE editor LOGIN;
    GRANT USAGE ON SCHEMA automerge_store TO editor;
    GRANT ALL ON ALL TABLES IN SCHEMA public, automerge_store TO editor;
    GRANT ALL ON ALL SEQUENCES IN SCHEMA public TO editor;
    SET ROLE editor`);
  await work();
  await db.query(
    'RESET ROLE; DROP TABLE notes, chunks; DROP EXTENSION pg_automerge_store; DROP OWNED BY editor; DROP ROLE editor',
  );
}

/**
 * @param {Buffer} save
 * @param {string[]} [at] heads, if not the present ones
 * @returns {Start}
 */
export const startOf = (save, at) =>
  withLoaded(save, (doc) => {
    const heads = at ?? doc.getHeads();
    const counters = heads.map((hash) => doc.getChangeMetaByHash(hash)?.maxOp ?? 0);
    const start = { heads, counter: Math.max(...counters) };
    const id = longestText(doc)?.id;
    const length = id ? doc.length(id, heads) : 0;
    if (!id || length === 0) return start;
    const random = new Random(3);
    return {
      ...start,
      text: { id, letters: times(50, () => doc.getCursor(id, random.below(length), heads)) },
    };
  });

/** @param {Buffer} save */
export const cachedStartOf = (save) =>
  cached(`start-${createHash('sha256').update(save).digest('hex')}`, () => startOf(save));

let editors = 0;

/** A new actor, whose first change makes a list, and a text if the document has none. */
export class Editor {
  /** @param {Start} start */
  constructor({ heads, counter, text }) {
    this.random = new Random(++editors);
    this.writer = Object.assign(new Writer(actorId(1000 + editors)), { heads, counter });
    this.list = this.writer.id();
    this.text = text ?? { id: this.writer.id(1), letters: ['_head'] };
    this.cursor = this.random.pick(this.text.letters);
    this.items = ['_head'];
    /** @type {Record<string, string>} */
    this.writes = {};
    this.first = this.writer.change([
      { action: 'makeList', key: 'bench_list' },
      ...(text ? [] : [{ action: 'makeText', key: 'bench_text' }]),
    ]);
  }

  keystroke() {
    const elemId = this.random.chance(2) ? this.random.pick(this.text.letters) : this.cursor;
    this.cursor = this.writer.id();
    return this.writer.change([
      { action: 'set', obj: this.text.id, elemId, insert: true, value: this.random.pick([...'etaoin ']) },
    ]);
  }

  write(key = `bench_${this.random.below(100)}`) {
    const pred = this.writes[key] ? [this.writes[key]] : [];
    this.writes[key] = this.writer.id();
    return this.writer.change([{ action: 'set', key, pred, value: this.random.bytes(4).toString('hex') }]);
  }

  insert() {
    const elemId = this.random.pick(this.items);
    this.items.push(this.writer.id());
    return this.writer.change([
      { action: 'set', obj: this.list, elemId, insert: true, value: this.items.length, datatype: 'int' },
    ]);
  }
}

/** @type {<T>(count: number, make: () => T) => T[]} */
export const times = (count, make) => Array.from({ length: count }, make);

/**
 * Commits each change on its own, and gives the mean time in milliseconds.
 * @param {Db} db
 * @param {string} sql
 * @param {string} id
 * @param {Buffer[]} changes
 */
export async function timeEach(db, sql, id, changes) {
  const start = performance.now();
  for (const change of changes) await db.query(sql, [id, change]);
  return (performance.now() - start) / changes.length;
}

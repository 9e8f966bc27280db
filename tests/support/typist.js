// Replicas that keep typing into one shared text, each as an actor of its own.
import { buffer, create, load } from './reference.js';

/** The save of a document with a title and a text of this many letters, which do not compress. */
export function startingDocument(random, letters) {
  const doc = create(random.bytes(16).toString('hex'));
  doc.put('_root', 'title', 'shared');
  doc.putObject('_root', 'text', random.bytes(letters).toString('base64').slice(0, letters));
  const save = Buffer.from(doc.save());
  doc.free();
  return save;
}

export class Typist {
  constructor(random, save) {
    this.random = random;
    this.doc = load(save, random.bytes(16).toString('hex'));
  }

  /** Makes one change, which types a word somewhere and sets the title. */
  type(word = this.random.bytes(3).toString('hex')) {
    const before = this.doc.getHeads();
    const text = this.doc.get('_root', 'text');
    this.doc.splice(text, this.random.below(this.doc.length(text) + 1), 0, word);
    this.doc.put('_root', 'title', word);
    const hash = this.doc.commit(null, 0);
    return { hash, bytes: buffer(this.doc.saveSince(before)) };
  }

  save() {
    return buffer(this.doc.save());
  }

  /** Takes the changes of a row of `docs` that this replica lacks. */
  async pull(db, id) {
    const changes = await db.value(
      'SELECT automerge_changes_bytes(doc, $2) FROM docs WHERE id = $1',
      id,
      this.doc.getHeads(),
    );
    this.doc.loadIncremental(changes);
  }
}

/** The three ways to write a change to a row of `docs`. */
export const WRITES = {
  update: (db, id, change) =>
    db.query('UPDATE docs SET doc = merge(doc, $2::bytea) WHERE id = $1', [id, change.bytes]),
  upsert: (db, id, change, typist) =>
    db.query(
      `INSERT INTO docs (id, doc) VALUES ($1, $2::bytea)
       ON CONFLICT (id) DO UPDATE SET doc = merge(docs.doc, excluded.doc)`,
      [id, typist.save()],
    ),
  'guarded update': (db, id, change) =>
    db.query(
      'UPDATE docs SET doc = merge(doc, $2::bytea) WHERE id = $1 AND NOT automerge_contains(doc, $2::bytea)',
      [id, change.bytes],
    ),
};

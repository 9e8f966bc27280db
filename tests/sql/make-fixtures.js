// Writes fixtures.psql: small documents and changes from the reference, as psql variables.
import { writeFileSync } from 'node:fs';
import { create } from '../support/reference.js';

const fixtures = {};

/** Commits what `edit` does, and keeps the change as `name`_change and the document as `name`. */
function step(name, doc, edit, message = null, time = 0) {
  const before = doc.getHeads();
  edit(doc);
  if (doc.pendingOps() > 0) doc.commit(message, time);
  else doc.emptyChange(message, time);
  fixtures[`${name}_change`] = doc.saveSince(before);
  fixtures[name] = doc.save();
  return doc;
}

const base = step(
  'base',
  create('aa'),
  (doc) => {
    doc.putObject('_root', 'title', 'Plan');
    doc.putObject('_root', 'tags', ['a', 'b', { deep: [true] }]);
    doc.put('_root', 'status', 'draft');
    doc.put('_root', 'votes', 1, 'counter');
  },
  'Start',
  1700000000,
);
const left = step('left', base.fork('bb'), (doc) => {
  doc.put('_root', 'status', 'open');
  doc.increment('_root', 'votes', 2);
});
step('later', left, (doc) => doc.splice(doc.get('_root', 'title'), 4, 0, ' B'), 'nul\0é', 1700000000000);
step('right', base.fork('cc'), (doc) => {
  doc.put('_root', 'status', 'done');
  doc.increment('_root', 'votes', 4);
  doc.delete(doc.get('_root', 'tags'), 0);
});
step('reused', base.fork('bb'), (doc) => doc.put('_root', 'status', 'elsewhere'));
step('idle', base.fork('dd'), () => {}, null, 2 ** 52);

step('rich', create('aa'), (doc) => {
  const text = doc.pushObject(doc.putObject('_root', 'notes', []), 'x');
  doc.splice(text, 0, 1, 'Hello brave \ufffc world');
  doc.mark(text, { start: 0, end: 11, expand: 'both' }, 'bold', true);
  doc.mark(text, { start: 6, end: 19, expand: 'none' }, 'link', 'to\0');
  doc.unmark(text, { start: 0, end: 2, expand: 'none' }, 'bold');
  doc.splitBlock(text, 12, { type: 'heading', attrs: { level: 1 } });
  doc.putObject('_root', 'empty', '');
});

const lines = Object.entries(fixtures).map(
  ([name, bytes]) => `\\set ${name} '\\\\x${Buffer.from(bytes).toString('hex')}'\n`,
);
writeFileSync(
  new URL('fixtures.psql', import.meta.url),
  `-- Written by make-fixtures.js.\n${lines.join('')}`,
);

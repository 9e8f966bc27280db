// The statements that are timed. In their SQL, `docs` has one row that the connection has not seen, and `forks`
// has nine.
import pg from 'pg';

/** @typedef {import('./workload.js').Workload} Workload */

/**
 * @typedef {object} Statement
 * @property {string} name
 * @property {number} loads what an extension that wraps the reference pays, beside `plain`
 * @property {boolean} [savesAll] it also pays for saveSince([])
 * @property {number} [target] times the peer, as a geometric mean over real documents
 * @property {string} ours
 * @property {string} plain the same statement on a bytea column
 * @property {string} [onJsonb] the same on a jsonb column, where that is the floor
 * @property {unknown[]} [values]
 * @property {unknown[]} [plainValues] if they differ: the peer stores a save uncompressed, as we do
 * @property {[string, unknown]} check a query to run after `ours`, and its answer
 */

const READ_BYTES = 'SELECT get_byte(doc, 0) FROM docs';

/** @type {(heads: string[]) => [string, string[]]} */
const hasHeads = (heads) => ['SELECT automerge_heads(doc) FROM docs ORDER BY id DESC', [...heads].sort()];

/** @type {(name: string, target: number | undefined, bytes: Buffer, heads: string[]) => Statement} */
const keystroke = (name, target, bytes, heads) => ({
  name,
  target,
  loads: 2,
  ours: 'UPDATE docs SET doc = merge(doc, $1::bytea)',
  plain: 'UPDATE docs SET doc = doc || $1::bytea',
  values: [bytes],
  check: hasHeads(heads),
});

/**
 * Large results are measured in the server, so that sending them does not hide the work.
 * @type {(name: string, target: number | undefined, expression: string, type: 'jsonb' | 'bytea', expected: unknown) => Statement}
 */
const read = (name, target, expression, type, expected) => ({
  name,
  target,
  loads: 1,
  ours: `SELECT pg_column_size(${expression}) FROM docs`,
  plain: READ_BYTES,
  onJsonb: type === 'jsonb' ? 'SELECT jsonb_typeof(doc) FROM docs' : undefined,
  check: [`SELECT ${expression} FROM docs`, expected],
});

/** @type {(name: string, workload: Workload, count: number, ours: string) => Statement} */
const union = (name, workload, count, ours) => ({
  name,
  target: 80,
  loads: count,
  ours: `SELECT get_byte(doc::bytea, 0) FROM (${ours}) AS t (doc)`,
  plain: `SELECT get_byte(doc, 0) FROM forks WHERE id <= ${count}`,
  check: [
    `SELECT automerge_heads((${ours}))`,
    workload.forks
      .slice(0, count)
      .flatMap((fork) => fork.heads)
      .sort(),
  ],
});

/** @type {(texts: string[]) => string} */
const textArray = (texts) => `ARRAY[${texts.map(pg.escapeLiteral).join(', ')}]`;

/** @type {(workload: Workload) => Statement[]} */
export function statementsFor(workload) {
  const { heads, forks, newerSave } = workload;
  const recent = textArray(workload.recentHeads);
  const upsert = 'INSERT INTO docs VALUES (1, $1::bytea) ON CONFLICT (id) DO UPDATE SET doc =';
  const insert = 'INSERT INTO docs VALUES (2, $1::bytea)';
  return [
    read('doc::jsonb', 200, 'doc::jsonb', 'jsonb', JSON.parse(workload.json)),
    {
      ...read("doc->>'key'", 300, "doc->>'state'", 'jsonb', 'in review'),
      onJsonb: "SELECT doc->>'state' FROM docs",
    },
    {
      name: 'INSERT a save',
      target: 15,
      loads: 1,
      ours: insert,
      plain: insert,
      values: [workload.save],
      plainValues: [workload.canonical],
      check: hasHeads(heads),
    },
    keystroke('keystroke at the heads', 120, workload.keystroke.bytes, workload.keystroke.heads),
    keystroke('concurrent keystroke', 120, workload.concurrent.bytes, [
      ...heads,
      ...workload.concurrent.heads,
    ]),
    keystroke('keystroke by a new actor', undefined, forks[0].first.bytes, forks[0].first.heads),
    {
      ...keystroke('merge a newer save', 30, newerSave, workload.keystroke.heads),
      loads: 1,
      plain: 'UPDATE docs SET doc = $1::bytea',
      plainValues: [workload.canonical],
    },
    {
      ...keystroke('upsert a newer save', 20, newerSave, workload.keystroke.heads),
      ours: `${upsert} merge(docs.doc, excluded.doc)`,
      plain: `${upsert} excluded.doc`,
      plainValues: [workload.canonical],
    },
    union(
      'merge two forks',
      workload,
      2,
      'SELECT merge(a.doc, b.doc) FROM forks a, forks b WHERE a.id = 1 AND b.id = 2',
    ),
    union('merge_agg of nine', workload, 9, 'SELECT merge_agg(doc) FROM forks'),
    read('changes, 10 behind', 150, `automerge_changes_bytes(doc, ${recent})`, 'bytea', workload.lastTen),
    read(
      'spans',
      60,
      `automerge_spans(doc, ${textArray(workload.path)})`,
      'jsonb',
      JSON.parse(workload.spansJson),
    ),
    read(
      'state at recent heads',
      60,
      `automerge_to_jsonb(doc, ${recent})`,
      'jsonb',
      JSON.parse(workload.recentJson),
    ),
    {
      ...read('all changes, as bytes', 10, 'automerge_changes_bytes(doc)', 'bytea', workload.allChanges),
      savesAll: true,
    },
    {
      ...read(
        'all changes, as rows',
        10,
        '(SELECT sum(length(change))::int FROM automerge_changes(doc))',
        'bytea',
        workload.allChanges.length,
      ),
      savesAll: true,
    },
    read(
      'changes, replica ahead',
      undefined,
      `automerge_changes_bytes(doc, ${textArray([...workload.recentHeads, ...workload.concurrent.heads])})`,
      'bytea',
      workload.lastTen,
    ),
    read(
      'orphan change',
      undefined,
      `(automerge_merge_partial(doc, '\\x${workload.orphan.bytes.toString('hex')}')).pending`,
      'bytea',
      workload.orphan.bytes,
    ),
  ];
}

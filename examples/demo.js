// Two replicas edit one document at the same time, and PostgreSQL merges and queries the result.
// Run it with `make demo`, or `make demo FILE=my.automerge` to start from a document of your own.
import { readFileSync } from 'node:fs';
import * as Automerge from '@automerge/automerge';
import pg from 'pg';

/** @typedef {{ title?: string, status?: string, reviewers?: string[] }} Plan */

const db = new pg.Client();

/**
 * @param {string} sql
 * @param {...unknown} values
 */
async function show(sql, ...values) {
  console.log(`  ${sql}`);
  const { rows } = await db.query(sql, values);
  for (const row of rows) console.log(`    ${JSON.stringify(row).replace(/(?<=^.{200}).+/su, '…')}`);
  return rows;
}

/**
 * Loads the stored document as a new replica, edits it, and gives the bytes of the edit.
 * @param {Uint8Array} stored
 * @param {string} message
 * @param {Automerge.ChangeFn<Plan>} edit
 */
function editAsReplica(stored, message, edit) {
  /** @type {Automerge.Doc<Plan>} */
  const replica = Automerge.load(stored);
  const heads = Automerge.getHeads(replica);
  return Automerge.saveSince(Automerge.change(replica, message, edit), heads);
}

/** @param {Uint8Array} save */
async function demonstrate(save) {
  console.log('Store a document:');
  await show('CREATE TABLE docs (id text PRIMARY KEY, doc automerge NOT NULL)');
  await show("INSERT INTO docs VALUES ('plan', $1::bytea)", save);
  await show('SELECT doc::jsonb FROM docs');

  console.log('\nTwo replicas edit it without seeing each other, and each sends its change:');
  const { doc, heads } = (await db.query('SELECT doc::bytea, automerge_heads(doc) AS heads FROM docs'))
    .rows[0];
  const changes = [
    editAsReplica(doc, 'Open the plan', (plan) => (plan.status = 'open')),
    editAsReplica(doc, 'Ask for a review', (plan) => (plan.reviewers = ['design', 'legal'])),
  ];
  for (const change of changes)
    await show("UPDATE docs SET doc = merge(doc, $1::bytea) WHERE id = 'plan'", change);

  console.log('\nBoth edits are there, and the column reads as jsonb:');
  await show(
    `SELECT doc->>'status' AS status, doc->'reviewers' AS reviewers FROM docs WHERE doc @> '{"status": "open"}'`,
  );
  await show('SELECT message, actor, op_count FROM docs, automerge_changes_meta(doc, $1)', heads);
}

const file = process.argv[2];
await db.connect();
try {
  await demonstrate(
    file ? readFileSync(file) : Automerge.save(Automerge.from({ title: 'Launch plan', status: 'draft' })),
  );
} catch (error) {
  console.error(`\n${error}`);
  if (error instanceof pg.DatabaseError && error.hint) console.error(error.hint);
  process.exitCode = 1;
} finally {
  await db.end();
}

// node node-postgres.js SAVE CHANGE OUTPUT (see docs/drivers.md)
import { readFileSync, writeFileSync } from 'node:fs';
import pg from 'pg';

const [saveFile, changeFile, outputFile] = process.argv.slice(2);
const [id, save, change] = ['plan', readFileSync(saveFile), readFileSync(changeFile)];
const db = new pg.Client();
await db.connect();

const inserted = await db.query(
  'INSERT INTO docs VALUES ($1, $2::bytea) RETURNING automerge_heads(doc) AS heads',
  [id, save],
);
await db.query('UPDATE docs SET doc = merge(doc, $2::bytea) WHERE id = $1', [id, change]);
const { rows } = await db.query(
  'SELECT doc::jsonb AS content, automerge_changes_bytes(doc, $1) AS news FROM docs WHERE doc @> $2',
  [inserted.rows[0].heads, { status: 'open' }],
);

console.log(JSON.stringify(rows[0].content));
writeFileSync(outputFile, rows[0].news);
await db.end();

// node postgres-js.js SAVE CHANGE OUTPUT (see docs/drivers.md)
import { readFileSync, writeFileSync } from 'node:fs';
import postgres from 'postgres';

const [saveFile, changeFile, outputFile] = process.argv.slice(2);
const [id, save, change] = ['plan', readFileSync(saveFile), readFileSync(changeFile)];
const sql = postgres();

const [{ heads }] = await sql`
  INSERT INTO docs VALUES (${id}, ${save}::bytea) RETURNING automerge_heads(doc) AS heads`;
await sql`UPDATE docs SET doc = merge(doc, ${change}::bytea) WHERE id = ${id}`;
const [{ content, news }] = await sql`
  SELECT doc::jsonb AS content, automerge_changes_bytes(doc, ${heads}) AS news
  FROM docs WHERE doc @> ${sql.json({ status: 'open' })}`;

console.log(JSON.stringify(content));
writeFileSync(outputFile, news);
await sql.end();

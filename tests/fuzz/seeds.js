// Writes starting inputs for the fuzz targets into a folder. It needs a server, to get known hashes.
import { mkdirSync, writeFileSync } from 'node:fs';
import { Connection } from '../support/database.js';
import { inputsOf, randomHistory } from '../support/history.js';
import { Random } from '../support/random.js';
import { RAW_FUNCTIONS } from '../support/raw-values.js';

const folder = process.argv[2];
const db = await Connection.open();
await db.query(RAW_FUNCTIONS);

/** What a peer with the second save says first, its answer to the first, and the state that this leads to. */
async function syncInputs(first, second) {
  const { opening, answer, state } = await db.row(
    `SELECT (automerge_sync_generate(theirs, NULL)).message AS opening, answer.message AS answer, ours_after.state
     FROM (SELECT $1::bytea::automerge, $2::bytea::automerge) AS docs (ours, theirs),
       automerge_sync_generate(ours, NULL) AS question,
       automerge_sync_generate(theirs, (automerge_sync_receive(theirs, NULL, question.message)).state) AS answer,
       automerge_sync_receive(ours, question.state, answer.message) AS ours_after`,
    first,
    second,
  );
  return [opening, answer, state];
}

mkdirSync(folder, { recursive: true });
for (let seed = 0; seed < 40; seed++) {
  const random = new Random(seed);
  const history = randomHistory(random, random.pick([3, 8, 16, 100]));
  const [first, second] = history.saves;
  const stored = await db.value('SELECT raw_value($1::bytea::automerge)', first);
  const tails = [second, ...(seed % 2 === 0 ? await syncInputs(first, second) : [])];
  const inputs = tails.map((tail, index) => Buffer.concat([index === 0 ? stored : first, tail]));
  [...inputsOf(random, history), stored, ...inputs].forEach((input, index) => {
    writeFileSync(`${folder}/${seed}-${index}`, input);
  });
}
await db.end();

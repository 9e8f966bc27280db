// Writes starting inputs for the fuzz targets into a folder. It needs a server, to get known hashes.
import { mkdirSync, writeFileSync } from 'node:fs';
import { Connection } from '../support/database.js';
import { inputsOf, randomHistory } from '../support/history.js';
import { Random } from '../support/random.js';
import { RAW_FUNCTIONS } from '../support/raw-values.js';

const folder = process.argv[2];
const db = await Connection.open();
await db.query(RAW_FUNCTIONS);
mkdirSync(folder, { recursive: true });
for (let seed = 0; seed < 40; seed++) {
  const random = new Random(seed);
  const history = randomHistory(random, random.pick([3, 8, 16, 100]));
  const [first, second] = history.saves;
  const stored = await db.value('SELECT raw_value($1::bytea::automerge)', first);
  [...inputsOf(random, history), stored, Buffer.concat([stored, second])].forEach((input, index) => {
    writeFileSync(`${folder}/${seed}-${index}`, input);
  });
}
await db.end();

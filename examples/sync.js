// Run `node examples/sync.js plan` in two terminals and type lines such as `status=open` in either.
// The PG* environment variables name a database with the table of docs/sync.md.
import { createInterface } from 'node:readline';
import { SyncedDocument } from './synced-document.js';

/** @type {SyncedDocument<Record<string, string>>} */
const shared = new SyncedDocument(process.argv[2] ?? 'plan');
shared.on('change', () => console.log(JSON.stringify(shared.doc)));
shared.on('online', () => console.error('online'));
shared.on('offline', (error) => console.error(`offline: ${error.message}`));

createInterface({ input: process.stdin })
  .on('line', (line) => {
    const [, key, value] = line.match(/^(\w+)=(.*)$/) ?? [];
    if (key && key !== '__proto__') shared.change((doc) => (doc[key] = value));
    else console.error('type key=value');
  })
  .on('close', () => shared.close());

await shared.run();

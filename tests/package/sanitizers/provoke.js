// provoke.js PLACE CALL: makes a server process run a function of faults.cpp, and ignores how that ends.
import { copyFileSync } from 'node:fs';
import { Connection } from '../../support/database.js';
import { eventually } from '../../support/eventually.js';
import { Server } from '../../support/server.js';

const [place, call] = process.argv.slice(2);

async function addFaults(db) {
  const module = `${db.host}/faults.so`;
  copyFileSync(`${process.env.EXTENSION_BUILD}/faults.so`, module);
  for (const name of ['read_of_four', 'shift_one'])
    await db.query(
      `CREATE FUNCTION ${name}(int) RETURNS int LANGUAGE c PARALLEL SAFE AS '${module}', 'automerge_${name}'`,
    );
}

const db = await Connection.open();
db.on('error', () => {});
const ignore = () => {};

const places = {
  async backend() {
    await addFaults(db);
    await db.query(`SELECT ${call}`).catch(ignore);
  },

  async 'parallel worker'() {
    await addFaults(db);
    await db.query(`SELECT set_config(name, 'on', false) FROM pg_settings
                    WHERE name IN ('debug_parallel_query', 'force_parallel_mode')`);
    await db.query(`SELECT ${call}`).catch(ignore);
  },

  async 'replication worker of another server'() {
    const [publisher, subscriber] = [new Server({ settings: { wal_level: 'logical' } }), new Server()];
    try {
      const [source, target] = [await publisher.start().connect(), await subscriber.start().connect()];
      await source.query('CREATE TABLE t AS SELECT 1 AS n; CREATE PUBLICATION p FOR TABLE t');
      await addFaults(target);
      await target.query(`CREATE TABLE t (n int, fault int DEFAULT ${call})`);
      await target.query(`CREATE SUBSCRIPTION s CONNECTION 'host=${publisher.host}' PUBLICATION p`);
      // The worker's crash ends every connection.
      await eventually(() =>
        target.query('SELECT').then(() => Promise.reject(new Error('no crash yet')), ignore),
      );
    } finally {
      subscriber.destroy();
      publisher.destroy();
    }
  },
};

await places[place]();
console.log('provoked');
process.exit(0);

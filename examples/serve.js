// make serve [PORT=3030]
// The sync server on a throwaway database, where anyone on this machine may edit the live table `notes`.
import { psqlCommand, setUpDatabase, startSyncServer } from './launch.js';

const pool = await setUpDatabase(`
  CREATE TABLE notes (
    id        text PRIMARY KEY DEFAULT automerge_store.new_id(),
    title     text,
    status    text CHECK (status IN ('open', 'done')),
    body      text,
    edited_at timestamptz
  );
  SELECT automerge_store.attach(
    'notes', mirror => '{title, status}', lagging => '{body}', edited_at => 'edited_at');
  CREATE ROLE anonymous ROLE sync;
  GRANT USAGE ON SCHEMA automerge_store TO anonymous;
  GRANT SELECT, INSERT, UPDATE, DELETE ON notes TO anonymous`);
await pool.end();

const url = await startSyncServer({
  port: Number(process.env.PORT || 3030),
  options: ['--table', 'notes', '--anon-role', 'anonymous'],
});
console.log(`The live table notes (id, title, status, body, edited_at) is served at ${url}
To query it: ${psqlCommand()}
Ctrl-C stops the server and discards the database.`);

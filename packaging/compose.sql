-- Sets up the database of compose.yaml on its first start: notes that the members of a team share.
CREATE EXTENSION pg_automerge_store CASCADE;

CREATE TABLE notes (
  id        text PRIMARY KEY DEFAULT automerge_store.new_id(),
  team      text NOT NULL DEFAULT current_setting('request.jwt.claims', true)::jsonb->>'team',
  title     text,
  body      text,
  edited_at timestamptz
);
ALTER TABLE notes ENABLE ROW LEVEL SECURITY;
CREATE POLICY own_team ON notes USING (team = current_setting('request.jwt.claims')::jsonb->>'team');
SELECT automerge_store.attach('notes', mirror => '{title}', lagging => '{body}', edited_at => 'edited_at');

CREATE ROLE member;
GRANT USAGE ON SCHEMA automerge_store TO member;
GRANT SELECT, INSERT, UPDATE, DELETE ON notes TO member;

\getenv password SYNC_PASSWORD
CREATE ROLE sync LOGIN NOINHERIT PASSWORD :'password';
GRANT member TO sync;

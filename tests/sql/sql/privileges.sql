\set ECHO none
\i tests/sql/setup.psql
CREATE ROLE regress_ordinary;
GRANT ALL ON SCHEMA scratch TO regress_ordinary;
GRANT SELECT ON saves TO regress_ordinary;
SET ROLE regress_ordinary;
SELECT sqlstate_of('SET pg_automerge.verify_writes = off'), sqlstate_of('SET pg_automerge.max_load_memory = -1'),
       sqlstate_of('SET pg_automerge.trim_threshold = 1');

-- No way around validation, and so none to supply known hashes
SELECT sqlstate_of('CREATE CAST (text AS automerge) WITHOUT FUNCTION'),
       sqlstate_of($$SELECT automerge_merge_agg_deserialize(save('base'), NULL)$$) <> 'no er',
       sqlstate_of($$SELECT (save('base') || '\x01'::bytea || decode(repeat('00', 40), 'hex'))::automerge$$);

-- Objects of the same names, earlier on the path, change nothing
CREATE TYPE scratch.automerge AS (decoy int);
CREATE TYPE scratch.automerge_change AS (decoy int);
CREATE FUNCTION scratch.automerge_to_jsonb(public.automerge) RETURNS jsonb RETURN '"decoy"'::jsonb;
CREATE FUNCTION scratch.to_json(anyelement) RETURNS json LANGUAGE sql AS $$ SELECT (1 / 0)::text::json $$;
SET search_path = scratch, pg_catalog, public;
CREATE TABLE docs (id int, doc public.automerge, decoy scratch.automerge);
CREATE TRIGGER notify AFTER INSERT ON docs FOR EACH ROW EXECUTE FUNCTION automerge_notify('channel', 'id', 'decoy');
INSERT INTO docs VALUES (1, save('base'));
SELECT doc::jsonb->>'title', (automerge_changes(doc)).seq, (automerge_merge_partial(doc, change('left'))).doc->'votes' FROM docs;
RESET ROLE;
DROP OWNED BY regress_ordinary;
DROP ROLE regress_ordinary;

-- The extension can move, and what depends on it stays
SET search_path = scratch, public;
CREATE DOMAIN note AS automerge CHECK (VALUE ? 'title');
CREATE TABLE notes (id int, doc note, status text GENERATED ALWAYS AS (doc->>'status') STORED);
CREATE INDEX by_title ON notes ((doc::jsonb->>'title'));
CREATE VIEW titles AS SELECT doc['title'] FROM notes;
CREATE FUNCTION add(changes bytea) RETURNS void BEGIN ATOMIC UPDATE notes SET doc = doc || changes; END;
CREATE TRIGGER notify AFTER UPDATE ON notes FOR EACH ROW EXECUTE FUNCTION automerge_notify('channel', 'id');
INSERT INTO notes VALUES (1, doc('base'));
BEGIN;
CREATE SCHEMA elsewhere;
ALTER EXTENSION pg_automerge SET SCHEMA elsewhere;
SELECT add(save('later'));
SELECT status, doc::jsonb->'votes', doc->>'title', (TABLE titles), (doc OPERATOR(elsewhere.||) doc('right'))->'votes' FROM notes;
SET LOCAL enable_seqscan = off;
SELECT indexes_of($$SELECT * FROM notes WHERE doc OPERATOR(elsewhere.->>) 'title' = 'Plan B'$$);
ROLLBACK;

\set ECHO none
\i tests/sql/setup.psql
SELECT name, setting, unit, context, min_val, max_val FROM pg_settings WHERE name LIKE 'pg\_automerge.%' ORDER BY name;
SELECT sqlstate_of('SET pg_automerge.misspelt = 1');

CREATE TABLE docs AS SELECT name, doc(name) FROM saves;
SET pg_automerge.max_load_memory = '20kB';
SELECT error_of(statement) FROM unnest(ARRAY[
  $$SELECT '\xzz'::automerge$$, $$SELECT doc('base')$$, $$SELECT merge(doc, change('left')) FROM docs WHERE name = 'base'$$,
  $$SELECT merge_agg(doc) FROM docs WHERE name IN ('left', 'right')$$
]) statement;

-- A low limit never makes data unreadable, nor refuses what adds nothing
SET pg_automerge.max_load_memory = 0;
SELECT split_part(error_of($$SELECT doc('base')$$), E'\n', 1);
UPDATE docs SET doc = merge(merge(merge(doc, doc), change(name)), save(name));
SELECT doc->>'title', length(automerge_changes_bytes(doc)), automerge_to_jsonb(doc, '{}') FROM docs WHERE name = 'later';

-- Two documents that fit may have a merge that does not
SET pg_automerge.max_load_memory = '38kB';
SELECT error_of($$SELECT merge_agg(doc) FROM docs WHERE name IN ('later', 'right', 'idle')$$);

SET pg_automerge.max_load_memory = -1;
SET pg_automerge.trim_threshold = 0;
SELECT (doc('left') || doc('right'))->'votes';

-- The normalized form of an input is judged too, and so is what automerge_contains has to decode
CREATE TABLE uploads AS SELECT doc::bytea || automerge_changes_bytes(automerge_from_jsonb(doc::jsonb)) AS bytes
  FROM automerge_from_jsonb(jsonb_build_object('text', repeat('x', 1000))) doc;
SET pg_automerge.max_load_memory = '200kB';
SELECT substring(error_of('SELECT bytes::automerge FROM uploads') FROM '^.*normalized form');
SET pg_automerge.max_load_memory = '20kB';
SELECT sqlstate_of($$SELECT automerge_contains(doc, save('right')) FROM docs WHERE name = 'later'$$);

-- A value set before the library is loaded is dropped if its name is misspelt, or the role may not set it
CREATE ROLE regress_setter;
\connect
SET ROLE regress_setter;
SET pg_automerge.max_load_memory = -1;
SET pg_automerge.misspelt = 1;
SELECT count(*) FROM automerge_memory_usage();
SELECT current_setting('pg_automerge.max_load_memory'), current_setting('pg_automerge.misspelt', true);

-- The right to change one can be granted
RESET ROLE;
GRANT SET ON PARAMETER pg_automerge.max_load_memory TO regress_setter;
SET ROLE regress_setter;
SET pg_automerge.max_load_memory = '1GB';
SHOW pg_automerge.max_load_memory;
RESET ROLE;
DROP OWNED BY regress_setter;
DROP ROLE regress_setter;

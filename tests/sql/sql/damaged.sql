\set ECHO none
\i tests/sql/setup.psql
CREATE FUNCTION misspelt(bytes bytea) RETURNS bytea RETURN overlay(bytes PLACING 'Plum' FROM position('Plan' IN bytes));
CREATE FUNCTION resealed(chunk bytea) RETURNS bytea
  RETURN overlay(chunk PLACING substr(sha256(substr(chunk, 9)), 1, 4) FROM 5);

-- From a save, merge takes only the new changes. So it accepts damage to the others, which the cast refuses.
CREATE TABLE uploads AS SELECT resealed(misspelt(save('later'))) AS bytes;
SELECT sqlstate_of('SELECT bytes::automerge FROM uploads'), sqlstate_of($$SELECT merge('\x', bytes) FROM uploads$$);
SELECT merge(doc('left'), bytes)::bytea = save('later') FROM uploads;

-- A load that fails is counted
SELECT automerge_memory_reset();
SELECT automerge_check(bytes) FROM uploads;
SELECT loads FROM automerge_memory_usage();

-- The checksum of a save is checked even if it adds nothing
SELECT error_of($$SELECT merge(doc('later'), misspelt(save('later')))$$);

-- False from automerge_contains does not promise that merge accepts the bytes
SELECT automerge_contains(doc('base'), change('left') || change('reused')),
       sqlstate_of($$SELECT merge(doc('base'), change('left') || change('reused'))$$);

-- A value that was damaged in storage
CREATE FUNCTION unchecked(bytea) RETURNS automerge AS 'byteasend' LANGUAGE internal STRICT;
CREATE TABLE docs AS SELECT unchecked(misspelt(save('left'))) AS doc;
SELECT automerge_heads(doc) = heads('left'), automerge_change_count(doc) FROM docs;
SELECT automerge_check(doc::bytea) FROM docs;
SELECT automerge_check(merge_agg(doc)::bytea) FROM docs;
SELECT error_of($$SELECT unchecked('\x00')::jsonb$$);

-- What is rebuilt from it is hashed again, whatever the setting
SET pg_automerge.verify_writes = off;
SELECT error_of('SELECT ' || call || ' FROM docs')
  FROM unnest(ARRAY['automerge_changes_bytes(doc)', $$merge(automerge_from_jsonb('{"a": 1}'), doc)$$]) call;

\set ECHO none
\i tests/sql/setup.psql
BEGIN;
DROP EXTENSION pg_automerge CASCADE;

-- Only a superuser can install it
CREATE ROLE regress_installer;
GRANT ALL ON SCHEMA scratch TO regress_installer;
SELECT current_database() AS database \gset
GRANT CREATE ON DATABASE :"database" TO regress_installer;
SET ROLE regress_installer;
SELECT error_of('CREATE EXTENSION pg_automerge');
RESET ROLE;

-- It replaces nothing
SELECT error_of(clash || '; CREATE EXTENSION pg_automerge') FROM unnest(ARRAY[
  'CREATE TYPE automerge AS (decoy int)', 'CREATE FUNCTION automerge_memory_reset() RETURNS void BEGIN ATOMIC END'
]) clash;

-- Every member goes to the chosen schema, and moves with it. Casts and event triggers have no schema.
CREATE VIEW member_schemas AS
  SELECT DISTINCT schema, type FROM pg_depend, pg_identify_object(classid, objid, 0)
  WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'pg_automerge') ORDER BY 1, 2;
CREATE SCHEMA first;
CREATE SCHEMA second;
CREATE EXTENSION pg_automerge SCHEMA first;
TABLE member_schemas;
ALTER EXTENSION pg_automerge SET SCHEMA second;
TABLE member_schemas;

-- Off the path, casts work and || is not found
CREATE TABLE docs (doc second.automerge);
INSERT INTO docs VALUES (save('base'));
SELECT doc->>'title', doc::bytea = save('base'), sqlstate_of($$SELECT doc || change('left') FROM docs$$) FROM docs;
ROLLBACK;

-- Updating says what must come first. tests/upgrade has the rest, on the released build.
BEGIN;
DROP EXTENSION pg_automerge CASCADE;
CREATE SCHEMA "Odd ""name";
CREATE EXTENSION pg_automerge SCHEMA "Odd ""name" VERSION '0.1.0';
SELECT error_of('CREATE EXTENSION pg_automerge_store');
CREATE EXTENSION pg_automerge_store VERSION '0.1.0';
SELECT missing FROM automerge_store.save('kept', save('left'));
SELECT error_of('ALTER EXTENSION pg_automerge_store UPDATE');
CREATE TABLE checked (bytes bytea CHECK ("Odd ""name".automerge_check(bytes) IS NULL),
  reason text GENERATED ALWAYS AS ("Odd ""name".automerge_check(bytes)) STORED);
CREATE INDEX by_reason ON checked ("Odd ""name".automerge_check(bytes));
SELECT sqlstate_of('ALTER EXTENSION pg_automerge UPDATE');
DROP INDEX by_reason;
SELECT sqlstate_of('ALTER EXTENSION pg_automerge UPDATE');
ALTER TABLE checked DROP reason;
SET LOCAL standard_conforming_strings = off;
ALTER EXTENSION pg_automerge UPDATE;
ALTER EXTENSION pg_automerge_store UPDATE;
SELECT missing FROM automerge_store.save('kept', change('later'));
SELECT automerge_store.load('kept') = save('later');
ROLLBACK;

-- Whoever owned the store, or could use it, still does
BEGIN;
DROP EXTENSION pg_automerge CASCADE;
CREATE ROLE regress_owner;
CREATE ROLE "regress_App";
GRANT CREATE ON DATABASE :"database" TO regress_owner;
ALTER DEFAULT PRIVILEGES FOR ROLE CURRENT_USER, regress_owner REVOKE EXECUTE ON FUNCTIONS FROM PUBLIC;
CREATE EXTENSION pg_automerge SCHEMA public VERSION '0.1.0';
SET ROLE regress_owner;
CREATE EXTENSION pg_automerge_store VERSION '0.1.0';
RESET ROLE;
GRANT USAGE ON SCHEMA automerge_store TO "regress_App";
GRANT ALL ON ALL TABLES IN SCHEMA automerge_store TO "regress_App";
GRANT EXECUTE ON ALL FUNCTIONS IN SCHEMA automerge_store, public TO "regress_App";
ALTER EXTENSION pg_automerge UPDATE;
ALTER EXTENSION pg_automerge_store UPDATE;
SELECT DISTINCT proowner::regrole, has_function_privilege('regress_App', oid, 'EXECUTE'), has_function_privilege('public', oid, 'EXECUTE')
  FROM pg_proc WHERE pronamespace = 'automerge_store'::regnamespace;
SET ROLE "regress_App";
SELECT (automerge_store.save('kept', bytes)).missing = '{}' FROM unnest(ARRAY[:'left_change', :'base']::bytea[]) bytes;
SELECT doc->>'status' FROM automerge_store.documents;
ROLLBACK;

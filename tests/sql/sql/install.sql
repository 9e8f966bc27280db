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

-- Every member goes to the chosen schema, and moves with it. Casts have no schema.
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

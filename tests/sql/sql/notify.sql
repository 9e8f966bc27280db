\set ECHO none
\i tests/sql/setup.psql
CREATE TABLE docs (id int, doc automerge, doubled int GENERATED ALWAYS AS (id * 2) STORED);
CREATE VIEW shown AS TABLE docs;
SELECT error_of('SELECT automerge_notify()');
SELECT error_of(format('CREATE TRIGGER t %s EXECUTE FUNCTION automerge_notify(%s); %s', firing, arguments, statement))
  FROM (VALUES
    ('BEFORE INSERT ON docs FOR EACH STATEMENT', '', 'INSERT INTO docs VALUES (1)'),
    ('INSTEAD OF INSERT ON shown FOR EACH ROW', 'c, id', 'INSERT INTO shown VALUES (1)'),
    ('AFTER TRUNCATE ON docs', 'c, id', 'TRUNCATE docs')
  ) t (firing, arguments, statement);
SELECT error_of(format(
    'CREATE TRIGGER t AFTER INSERT ON docs FOR EACH ROW EXECUTE FUNCTION automerge_notify(%s); INSERT INTO docs VALUES (1)',
    arguments))
  FROM unnest(ARRAY['c', $$'', id$$, quote_literal(repeat('é', 32)) || ', none', 'c, id, id', 'c, doc', $$c, 'ID'$$, 'c, ctid', 'c, doubled']) arguments;
SELECT count(*) FROM docs;

-- An update that leaves a document's datum alone does not read it
CREATE TABLE large (id int, note text, doc automerge);
ALTER TABLE large ALTER doc SET STORAGE external;
INSERT INTO large VALUES (1, '', automerge_from_jsonb(jsonb_build_object('text', repeat('x', 10000))));
CREATE TRIGGER t AFTER UPDATE ON large FOR EACH ROW EXECUTE FUNCTION automerge_notify('c', 'id');
CREATE VIEW fetched AS SELECT pg_stat_get_xact_blocks_fetched(reltoastrelid) AS blocks FROM pg_class WHERE oid = 'large'::regclass;
BEGIN;
SELECT blocks AS before FROM fetched \gset
UPDATE large SET note = 'changed', doc = doc;
SELECT blocks - :before FROM fetched;
SELECT automerge_change_count(doc) FROM large;
SELECT blocks > :before FROM fetched;
COMMIT;

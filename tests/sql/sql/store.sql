\set ECHO none
\i tests/sql/setup.psql
CREATE EXTENSION pg_automerge_store;
CREATE FUNCTION put(id text, changes bytea) RETURNS text[] RETURN (automerge_store.save(id, changes)).missing;
-- Unrelated changes that make a document large enough to keep a log
CREATE TABLE ballast AS
  SELECT automerge_from_jsonb(jsonb_build_object('ballast', string_agg(md5(i::text), '')))::bytea AS bytes
  FROM generate_series(1, 1000) i;
CREATE VIEW layout AS
  SELECT id, (SELECT doc->>'status' FROM automerge_store.documents d WHERE d.id = s.id) AS current,
         (SELECT doc->>'status' FROM automerge_store.folded f WHERE f.id = s.id) AS folded,
         (SELECT count(*) FROM automerge_store.log l WHERE l.id = s.id) AS logged,
         (SELECT count(*) FROM automerge_store.orphans o WHERE o.id = s.id) AS orphans
  FROM automerge_store.state s ORDER BY id;
SELECT count(*) FROM pg_proc WHERE pronamespace = 'automerge_store'::regnamespace AND prosecdef;

-- A small document is rewritten, and a large one keeps a log. A save of it adds only what is new.
SELECT heads = heads('base'), missing FROM automerge_store.save('small', save('base'));
SELECT put('small', change('left')), put('large', save('base') || (TABLE ballast)), put('large', change('left'));
SELECT put('large', change('left')), put('large', save('later') || (TABLE ballast));
TABLE layout;
SELECT changes = change('later') FROM automerge_store.log ORDER BY change_count DESC LIMIT 1;
SELECT bool_and(heads = automerge_heads(doc)), bool_and(automerge_store.load(id) = doc::bytea) FROM automerge_store.documents;
SELECT automerge_store.changes_since('large', heads) FROM automerge_store.documents WHERE id = 'large';
SELECT automerge_store.changes_since('large', heads('left') || automerge_heads((TABLE ballast)::automerge)) = change('later'),
       automerge_store.changes_since('small', '{}') = change('base') || change('left');
SELECT automerge_store.load('absent'), automerge_store.changes_since('absent', '{}');
SELECT put('empty', '');
SELECT automerge_store.load('empty')::automerge::jsonb, automerge_store.remove('empty');

-- A filter uses an index on the folded rows, and still sees the logs
SELECT count(put('filler ' || i, save('base'))) FROM generate_series(1, 500) i;
CREATE INDEX by_status ON automerge_store.folded ((doc->>'status'));
CREATE INDEX by_content ON automerge_store.folded USING gin ((doc::jsonb));
ANALYZE automerge_store.folded, automerge_store.state;
SELECT doc('base')->>'status' AS before, doc('later')->>'status' AS after \gset
SELECT id FROM automerge_store.documents WHERE doc->>'status' = :'after' ORDER BY id;
SELECT count(*) FROM automerge_store.documents WHERE doc->>'status' = :'before' AND id = 'large';
SELECT indexes_of($$SELECT id FROM automerge_store.documents WHERE doc->>'status' = 'rare'$$) ?& '{by_status, state_with_log}',
       indexes_of($$SELECT id FROM automerge_store.documents WHERE doc @> '{"status": "rare"}'$$) ? 'by_content',
       indexes_of($$SELECT doc FROM automerge_store.documents WHERE id = 'large'$$) ? 'folded_pkey',
       indexes_of($$SELECT doc FROM saves JOIN automerge_store.documents ON id = name WHERE name < 'c'$$) ? 'folded_pkey';
SELECT count(automerge_store.remove(id)) FROM automerge_store.documents WHERE id LIKE 'filler%';
DELETE FROM automerge_store.state WHERE removed_at IS NOT NULL;

-- Bad input changes nothing
SELECT error_of($$SELECT put('large', '\x0102')$$);
SELECT sqlstate_of($$SELECT put('new', change('right') || '\x00'::bytea)$$),
       sqlstate_of($$SELECT put('large', change('right') || change('reused'))$$),
       sqlstate_of($$SELECT put(NULL, save('base'))$$), sqlstate_of($$SELECT put('new', NULL)$$),
       sqlstate_of($$SELECT put('', save('base'))$$), sqlstate_of($$SELECT put(repeat('x', 257), save('base'))$$),
       sqlstate_of($$SELECT automerge_store.changes_since('large', '{nonsense}')$$),
       sqlstate_of($$SELECT automerge_store.remove(NULL)$$);
TABLE layout;

-- Folding
SELECT automerge_store.fold(idle => '1 hour'), automerge_store.fold('small'), automerge_store.fold('absent');
SELECT error_of($$SELECT automerge_store.fold('5 minutes')$$), sqlstate_of($$SELECT automerge_store.fold('00:05')$$);
SELECT automerge_store.fold('42'), automerge_store.fold(interval '5 minutes'), automerge_store.remove('1 day');
SELECT automerge_store.fold('1 day');
DELETE FROM automerge_store.state WHERE id = '1 day';
-- Ids that were generated stay ids, though PostgreSQL could read some of them as intervals.
SELECT bool_or(automerge_store.fold(id)) FROM unnest('{775261d681995417,7d681995,4816329d,12c,P1234567}'::text[]) id;
SELECT bool_or(automerge_store.fold(left(md5(n::text), length)))
FROM generate_series(1, 5000) n, unnest('{8,12,16,32}'::int[]) length;
SELECT sqlstate_of(format('SELECT automerge_store.fold(%L)', idle)), count(*)
FROM unnest('{30s,500ms,5min,1h30m,1d,PT5M,1 year,24:00:00}'::text[]) idle GROUP BY 1;
SELECT automerge_store.fold('large');
SELECT every(is_sealed(doc)) FROM automerge_store.folded;
SELECT put('large', change('right'));
SELECT automerge_store.fold(max_documents => 0), automerge_store.fold(), automerge_store.fold();
TABLE layout;

-- A trigger that refuses one fold does not stop the others
BEGIN;
SELECT put(id, save('base') || (TABLE ballast)), put(id, change('left')) FROM unnest('{refused, allowed}'::text[]) id;
CREATE FUNCTION refuse() RETURNS trigger LANGUAGE plpgsql AS $$ BEGIN RAISE 'no'; END $$;
CREATE TRIGGER refuse BEFORE UPDATE ON automerge_store.folded FOR EACH ROW WHEN (new.id = 'refused') EXECUTE FUNCTION refuse();
SELECT automerge_store.fold();
ROLLBACK;

-- Orphans wait, out of the view
SELECT put('waits', change('later')) = heads('left'), put('waits', change('left')) = heads('base');
SELECT * FROM layout WHERE id = 'waits';
SELECT hash = (heads('later'))[1], actor, seq, deps = heads('left') FROM automerge_store.orphans WHERE change = change('later');
SELECT sqlstate_of($$SELECT put('waits', change('reused'))$$);
SELECT heads = heads('later'), missing FROM automerge_store.save('waits', change('base'));
SELECT * FROM layout WHERE id = 'waits';
SELECT put('parked', save('base') || change('later')) = heads('left');
SELECT automerge_store.load('parked') = doc('base')::bytea;

-- An orphan that proves invalid is set aside
SELECT put('rival', change('reused')) = heads('base');
SET client_min_messages = error;
SELECT heads = heads('later') FROM automerge_store.save('rival', save('later'));
SET client_min_messages = warning;
SELECT id, change = change('reused'), error_code FROM automerge_store.rejected;
SELECT put('rival', change('right'));
SELECT * FROM layout WHERE id = 'rival';

-- What jsonb could not hold is refused, as a save or as an orphan, so queries go on answering
BEGIN;
CREATE FUNCTION nested(levels int) RETURNS jsonb RETURN (repeat('{"a":', levels) || '1' || repeat('}', levels))::jsonb;
CREATE TABLE deep AS SELECT automerge_set(doc('base'), '{deep}', nested(1000)) AS doc;
SELECT put('at the limit', automerge_from_jsonb(nested(1000))::bytea);
SELECT error_of($$SELECT put('deep', doc::bytea) FROM deep$$), sqlstate_of($$SELECT put('large', doc::bytea) FROM deep$$);
SELECT put('mended', automerge_delete(doc, '{deep}')::bytea), put('deep', automerge_changes_bytes(doc, heads('base'))) = heads('base')
  FROM deep;
SET LOCAL client_min_messages = error;
SELECT heads = heads('base') FROM automerge_store.save('deep', save('base'));
SELECT error_code FROM automerge_store.rejected WHERE id = 'deep';
SELECT count(*) FROM automerge_store.documents WHERE doc ? 'deep';
-- One that is stored already takes saves, so that it can be mended
DROP INDEX automerge_store.by_content;
UPDATE automerge_store.folded SET doc = (TABLE deep) || (TABLE ballast) WHERE id = 'deep';
SELECT put('deep', change('left')), put('deep', automerge_delete(doc, '{deep}')::bytea) FROM deep;
SELECT doc::jsonb->>'status' FROM automerge_store.documents WHERE id = 'deep';
SELECT count(*) FROM automerge_store.folded WHERE doc ? 'deep';
ROLLBACK;

-- Removing leaves a tombstone and nothing else
SELECT put('large', change('idle')), automerge_store.put_value('{large, sync-state, peer}', '\x01');
SELECT id, automerge_store.remove(id) FROM unnest('{large, large, parked, rival, never saved}'::text[]) id;
SELECT automerge_store.put_value('{large, sync-state, late}', '\x01');
TABLE layout;
SELECT (SELECT count(*) FROM automerge_store.rejected), (SELECT count(*) FROM automerge_store.key_values);
SELECT error_of($$SELECT put('large', save('base'))$$), sqlstate_of($$SELECT put('never saved', save('base'))$$);
SELECT heads = heads('right') FROM automerge_store.save('large', save('right'), revive => true);

-- Prefixes match whole parts of a key
SELECT count(*) FROM unnest('{"{a}", "{a,b}", "{a,b,c}", "{a,bc}", "{ab}", "{%}"}'::text[]) key,
  automerge_store.put_value(key::text[], '\x01');
SELECT prefix, (SELECT string_agg(key::text, ' ' ORDER BY key) FROM automerge_store.values_under(prefix::text[]))
  FROM unnest('{"{}", "{a}", "{a,b}", "{%}", "{b}"}'::text[]) prefix;

-- The caller's rights apply
CREATE ROLE regress_editor;
GRANT USAGE ON SCHEMA automerge_store TO regress_editor;
GRANT ALL ON SCHEMA scratch, public TO regress_editor;
GRANT SELECT ON saves, ballast, layout, automerge_store.documents TO regress_editor;
SET ROLE regress_editor;
SELECT sqlstate_of('TABLE automerge_store.documents'), sqlstate_of($$SELECT automerge_store.load('small')$$);
RESET ROLE;
GRANT SELECT ON ALL TABLES IN SCHEMA automerge_store TO regress_editor;
SET ROLE regress_editor;
SELECT automerge_store.load('small') IS NOT NULL, sqlstate_of($$SELECT put('small', change('right'))$$),
       sqlstate_of($$SELECT automerge_store.remove('small')$$), sqlstate_of($$SELECT automerge_store.fold('small')$$);
RESET ROLE;
GRANT INSERT, UPDATE, DELETE ON ALL TABLES IN SCHEMA automerge_store TO regress_editor;

-- Objects of the same names change nothing, even in pg_automerge's schema, and pg_automerge may move
CREATE SCHEMA elsewhere;
GRANT ALL ON SCHEMA elsewhere TO regress_editor;
ALTER EXTENSION pg_automerge SET SCHEMA elsewhere;
SET ROLE regress_editor;
CREATE TEMP TABLE state (decoy int);
CREATE TEMP TABLE log (decoy int);
CREATE TEMP TABLE folded (decoy int);
CREATE FUNCTION public.cardinality(text[]) RETURNS int LANGUAGE plpgsql AS $$ BEGIN RAISE 'decoy'; END $$;
CREATE FUNCTION elsewhere.cardinality(text[]) RETURNS int RETURN public.cardinality($1);
CREATE FUNCTION scratch.length(bytea) RETURNS int RETURN public.cardinality('{}'::text[]);
CREATE FUNCTION scratch.get_byte(bytea, int) RETURNS int RETURN public.cardinality('{}'::text[]);
SET search_path = scratch, public, elsewhere, pg_catalog;
SELECT put('moved', change('later')) = heads('left'), put('moved', save('base') || (TABLE ballast)), put('moved', change('left'));
SELECT * FROM layout WHERE id = 'moved';
SELECT automerge_store.changes_since('moved', '{}') <> '', automerge_store.fold(), automerge_store.remove('moved');
RESET ROLE;
ALTER EXTENSION pg_automerge SET SCHEMA public;
DROP OWNED BY regress_editor CASCADE;
DROP ROLE regress_editor;
DROP EXTENSION pg_automerge_store CASCADE;

-- It installs wherever pg_automerge is
BEGIN;
ALTER SCHEMA elsewhere RENAME TO "Odd ""name";
ALTER EXTENSION pg_automerge SET SCHEMA "Odd ""name";
SET LOCAL search_path = '';
CREATE EXTENSION pg_automerge_store;
SELECT current_setting('search_path'), missing FROM automerge_store.save('odd', scratch.save('left'));
SELECT doc::jsonb->>'status' FROM automerge_store.documents;
ROLLBACK;
DROP SCHEMA automerge_store, elsewhere;

-- Installing runs no code of another role
BEGIN;
SET LOCAL search_path = scratch, public;
CREATE ROLE regress_squatter;
CREATE FUNCTION public.pg_extension_config_dump(text, text) RETURNS void LANGUAGE plpgsql AS $$ BEGIN RAISE 'decoy'; END $$;
CREATE SCHEMA automerge_store AUTHORIZATION regress_squatter;
CREATE FUNCTION automerge_store.cardinality(text[]) RETURNS int RETURN 0;
SELECT sqlstate_of('CREATE EXTENSION pg_automerge_store');
DROP FUNCTION automerge_store.cardinality;
GRANT CREATE ON SCHEMA automerge_store TO PUBLIC;
SELECT sqlstate_of('CREATE EXTENSION pg_automerge_store');
REVOKE CREATE ON SCHEMA automerge_store FROM PUBLIC;
CREATE EXTENSION pg_automerge_store;
SELECT has_schema_privilege('regress_squatter', 'automerge_store', 'CREATE');
ROLLBACK;

-- The settings of the installer and of the caller change nothing
BEGIN;
SET LOCAL search_path = scratch, public;
SET LOCAL standard_conforming_strings = off;
SET LOCAL backslash_quote = off;
SET LOCAL bytea_output = escape;
SET LOCAL array_nulls = off;
SET LOCAL transform_null_equals = on;
SET LOCAL intervalstyle = sql_standard;
SET LOCAL plpgsql.extra_errors = 'all';
CREATE EXTENSION pg_automerge_store;
SELECT (automerge_store.save('d', bytes)).missing = '{}'
  FROM unnest(ARRAY[change('later'), change('later'), save('left'), change('right')]) bytes;
SELECT automerge_change_count(doc), length(automerge_store.changes_since(id, heads)), automerge_store.fold(), automerge_store.remove(id)
  FROM automerge_store.documents;
ROLLBACK;

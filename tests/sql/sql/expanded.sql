\set ECHO none
\i tests/sql/setup.psql
DO $$
DECLARE
  d automerge := doc('base') || change('left');
  x automerge;
BEGIN
  x := d;
  d := merge(d, change('later'));
  ASSERT x::bytea = save('left') AND d::bytea = save('later'), 'a copy is unchanged, and bytes are never stale';

  d := merge(d, d);
  d := d || d;
  d := merge(d, d::bytea);
  ASSERT d::bytea = save('later'), 'merging with itself changes nothing';

  BEGIN
    d := merge(d, change('right') || change('reused'));
    RAISE 'accepted';
  EXCEPTION WHEN data_exception THEN
    ASSERT d::bytea = save('later'), 'a failed merge leaves its argument';
  END;

  BEGIN
    d := merge(merge(d, change('right')), change('reused'));
    RAISE 'accepted';
  EXCEPTION WHEN data_exception THEN
    ASSERT d::bytea = save('later'), 'so does one that fails after another succeeded';
  END;

  x := merge(x, d);
  d := merge(d, change('right'));
  ASSERT x::bytea = save('later') AND d->>'votes' = '7', 'a result that is the second argument is a copy';
END $$;

-- Store, merge, store again. A variable holds a flat copy, and what is sent from it has its checksum.
CREATE TABLE docs (doc automerge);
DO $$
DECLARE
  d automerge := save('base');
BEGIN
  INSERT INTO docs VALUES (d);
  d := merge(d, change('left'));
  INSERT INTO docs VALUES (d);
  ASSERT (SELECT count(*) FROM pg_backend_memory_contexts WHERE name = 'automerge expanded document') = 0;
  ASSERT (SELECT live_documents FROM automerge_memory_usage()) = 0;
END $$;
INSERT INTO docs VALUES (doc('base') || change('left'));
SELECT doc->>'status', is_sealed(doc), doc::bytea = save(name), doc::text = save(name)::text,
       automerge_save(doc)::automerge::bytea = save(name), (SELECT merge_agg(d)::bytea FROM (VALUES (doc)) v (d)) = save(name)
  FROM docs, LATERAL (SELECT CASE doc->>'status' WHEN 'draft' THEN 'base' ELSE 'left' END) n (name);

-- One document at a time is alive
SELECT automerge_memory_reset();
INSERT INTO docs SELECT save FROM saves WHERE name = 'later';
SELECT peak_allocated_bytes AS one_row FROM automerge_memory_usage() \gset
INSERT INTO docs SELECT save FROM saves, generate_series(1, 500) WHERE name = 'later';
SELECT peak_allocated_bytes = :one_row, loads, load_time > 0 FROM automerge_memory_usage();

-- 2,400 merges, with errors, closed cursors and LIMIT among them
CREATE FUNCTION churn() RETURNS void LANGUAGE plpgsql AS $$
DECLARE
  d automerge;
  rows refcursor;
BEGIN
  FOR round IN 1..400 LOOP
    d := doc('base');
    d := merge(d, change('left'));
    d := merge(d, save('later'));
    d := merge(d, doc('right'));
    BEGIN
      d := merge(d, change('idle'));
      d := merge(d, change('reused'));
    EXCEPTION WHEN data_exception THEN
      OPEN rows FOR SELECT automerge_changes(d), d::jsonb;
      MOVE rows;
      CLOSE rows;
    END;
    PERFORM merge(d, doc('left')), automerge_changes_meta(d) LIMIT 1;
    PERFORM error_of($q$SELECT merge_agg(doc(name)) FROM saves$q$);
  END LOOP;
END $$;
CREATE VIEW backend AS SELECT sum(total_bytes) AS bytes FROM pg_backend_memory_contexts WHERE name LIKE 'automerge%';
SELECT bytes AS before FROM backend \gset
SELECT churn();
SELECT allocated_bytes, live_documents, (SELECT bytes FROM backend) = :before FROM automerge_memory_usage();
SELECT automerge_memory_reset();
SELECT * FROM automerge_memory_usage();

-- Which results are expanded
CREATE FUNCTION is_expanded(doc automerge) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
  RETURN EXISTS (SELECT FROM pg_backend_memory_contexts WHERE name = 'automerge expanded document');
END $$;
CREATE TABLE flat AS SELECT name, doc(name), save, change FROM saves;
SELECT is_expanded(save::automerge) FROM flat WHERE name = 'base';
SELECT is_expanded(save::text::automerge), is_expanded(doc), is_expanded(doc || change) FROM flat WHERE name = 'base';
SELECT is_expanded(doc || change('left')) FROM flat WHERE name = 'base';
SELECT is_expanded(merge_agg(doc)) FROM flat WHERE name IN ('base', 'left');
SELECT is_expanded(merge_agg(doc)) FROM flat WHERE name IN ('left', 'right');

-- The state of merge_agg is a live document, until its query ends
SELECT count(*), (SELECT live_documents FROM automerge_memory_usage() WHERE merge_agg(doc) IS NOT NULL)
  FROM flat WHERE name IN ('base', 'left');
SELECT allocated_bytes, live_documents FROM automerge_memory_usage();

-- An error in the middle of a scan leaves nothing behind
SELECT sqlstate_of($$SELECT 1 / ((automerge_changes(doc('later'))).seq - 2)$$);
SELECT allocated_bytes, live_documents FROM automerge_memory_usage();

-- Where the executor shares a result between several readers, none may change or free it
CREATE FUNCTION title_of(d automerge) RETURNS text LANGUAGE plpgsql AS $$ BEGIN RETURN d->>'title'; END $$;
CREATE TABLE large AS
  SELECT doc, doc::bytea AS bytes FROM automerge_set(doc('base'), '{body}', to_jsonb(repeat('x', 400000))) doc;
CREATE FUNCTION readers_of(expression text) RETURNS SETOF text LANGUAGE plpgsql AS $$
DECLARE
  source text;
BEGIN
  FOREACH source IN ARRAY ARRAY[
    '(SELECT %1$s AS d, generate_series(1, 1) FROM large)', '(SELECT first_value(%1$s) OVER () AS d FROM large)',
    '(SELECT %2$s AS d, generate_series(1, 1))', '(SELECT first_value(%2$s) OVER () AS d)'
  ] LOOP
    RETURN QUERY EXECUTE format(
      $q$SELECT concat_ws(' ', merge(d, change('right'))->'votes', title_of(d), d->'votes', length(d->>'body'))
         FROM $q$ || source || ' AS shared',
      format(expression, 'doc', 'bytes'), format(expression, '(SELECT doc FROM large)', '(SELECT bytes FROM large)'));
  END LOOP;
END $$;
SELECT expression, array_agg(DISTINCT result)
  FROM unnest(ARRAY['%2$s::automerge', $$%s || change('left')$$, $$automerge_set(%s, '{k}'::text[] COLLATE "C", '1')$$]) expression,
       readers_of(expression) result
  GROUP BY 1 ORDER BY 1;
CREATE FUNCTION merged(a automerge, b bytea) RETURNS automerge LANGUAGE plpgsql STABLE AS $$ BEGIN RETURN a || b; END $$;
SELECT (SELECT merge(d, change('right')))->'votes', d->'votes'
  FROM (SELECT merged(doc, change('left')) AS d, generate_series(1, 1) FROM large) shared;
CREATE FUNCTION has_key(d automerge, key text) RETURNS boolean LANGUAGE plpgsql AS $$ BEGIN RETURN d ? key; END $$;
CREATE OPERATOR ?? (LEFTARG = automerge, RIGHTARG = text, FUNCTION = has_key);
DO $$
DECLARE
  d automerge := (SELECT doc FROM large);
BEGIN
  ASSERT merge(d, change('left')) ?? ANY ('{x, y, body}');
END $$;
DO $$
DECLARE
  d automerge := doc('base');
BEGIN
  d := CASE WHEN merge(d, change('left')) ?? ANY ('{x, y, title}') THEN d END;
  ASSERT d::bytea = save('base');
END $$;

-- Nor may they free what a PL/pgSQL function has returned
CREATE FUNCTION opened(bytes bytea) RETURNS automerge LANGUAGE plpgsql AS $$ BEGIN RETURN bytes::automerge; END $$;
CREATE FUNCTION edited(d automerge) RETURNS automerge LANGUAGE plpgsql AS $$
BEGIN
  d := automerge_set(d, '{k}', '1');
  RETURN d;
END $$;
SELECT expression, array_agg(DISTINCT result)
  FROM unnest(ARRAY['opened(%2$s)', $$merged(%s, change('left'))$$, 'edited(%s)']) expression, readers_of(expression) result
  GROUP BY 1 ORDER BY 1;
CREATE TABLE copied AS SELECT title_of(d), d FROM (SELECT opened(bytes) AS d, generate_series(1, 3) FROM large) shared;
SELECT title_of, d::bytea = bytes FROM copied, large;

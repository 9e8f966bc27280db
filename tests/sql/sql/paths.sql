\set ECHO none
\i tests/sql/setup.psql
SELECT doc->'tags', doc->>'title', doc->>'votes', doc->>'tags', doc->'none', doc->0, doc->>0, doc->NULL::text FROM doc('base') doc;
SELECT path, doc #> path, doc #>> path,
       (doc #> path, doc #>> path) IS NOT DISTINCT FROM (doc::jsonb #> path, doc::jsonb #>> path)
  FROM doc('base') doc, (VALUES
    ('{}'::text[]), ('{tags,0}'), ('{tags,-1,deep,0}'), ('{tags,-4}'), ('{tags,3}'), ('{tags," +1"}'), ('{tags,"1 "}'),
    ('{tags,+-1}'), ('{tags,""}'), ('{tags,2147483648}'), ('{title,0}'), ('{votes,x}'), ('{tags,NULL}'), ('{{tags},{1}}')
  ) t (path);
SELECT doc['tags'][2]['deep'], doc['tags']['1'], doc['none'], doc[0], doc[NULL], (NULL::automerge)['a'] FROM doc('base') doc;
SELECT doc @> '{"tags": ["b"]}', doc ? 'title', doc @? '$.votes ? (@ > 0)', jsonb_path_query(doc, '$.tags[last]') FROM doc('base') doc;

CREATE TABLE docs (id int, doc automerge, title text GENERATED ALWAYS AS (doc->>'title') STORED);
INSERT INTO docs SELECT n, doc(CASE n WHEN 1 THEN 'later' ELSE 'base' END) FROM generate_series(1, 500) n;
SELECT error_of($$UPDATE docs SET doc['title'] = '"x"'$$), sqlstate_of('SELECT doc[1:2] FROM docs');

-- A remembered conversion belongs to its row
SELECT count(*) FILTER (WHERE doc ? 'title' AND doc @> '{"status": "open"}'), count(DISTINCT doc::jsonb) FROM docs;
SELECT a.doc::jsonb->'votes', b.doc::jsonb->'votes', a.doc::jsonb->'votes' FROM docs a, docs b WHERE a.id = 1 AND b.id = 2;

CREATE INDEX by_content ON docs USING gin ((doc::jsonb));
CREATE INDEX by_operator ON docs ((doc->>'status'));
CREATE INDEX by_cast ON docs ((doc::jsonb->>'title'));
CREATE INDEX by_nested_cast ON docs ((doc::jsonb #> '{tags,2}' ->> 'deep'));
CREATE INDEX by_predicate ON docs (id) WHERE doc::jsonb->>'votes' = '3';
CREATE INDEX by_column ON docs (title);
ANALYZE docs;
SET enable_seqscan = off;
CREATE FUNCTION rows_where(condition text) RETURNS bigint LANGUAGE plpgsql AS $$
DECLARE
  count bigint;
BEGIN
  EXECUTE 'SELECT count(*) FROM docs WHERE ' || condition INTO count;
  RETURN count;
END $$;
SELECT condition, indexes_of('SELECT * FROM docs WHERE ' || condition), rows_where(condition) FROM unnest(ARRAY[
  $$doc @> '{"status": "open"}'$$, $$doc->>'status' = 'open'$$, $$doc->>'title' = 'Plan B'$$,
  $$doc::jsonb->>'title' = 'Plan B'$$, $$doc #> '{tags,2}' ->> 'deep' = '[]'$$, $$doc->>'votes' = '3'$$, $$title = 'Plan B'$$
]) condition;

-- A user's operator is not respelt, whatever its name
CREATE OPERATOR scratch.->> (LEFTARG = jsonb, RIGHTARG = text, FUNCTION = jsonb_object_field);
CREATE INDEX by_lookalike ON docs (((doc::jsonb OPERATOR(scratch.->>) 'notes') IS NULL));
SELECT indexes_of($$SELECT * FROM docs WHERE (doc->>'notes') IS NULL$$);

-- Also as the first use in a connection
\connect
SET search_path = scratch, public;
SET enable_seqscan = off;
EXPLAIN (COSTS OFF) SELECT id FROM docs WHERE doc->>'title' = 'Plan B';

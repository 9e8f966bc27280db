\set ECHO none
\i tests/sql/setup.psql
SELECT merge(doc('left'), doc('right'))::jsonb;
SELECT a.name, b.name,
       CASE (doc(a.name) || doc(b.name))::bytea WHEN a.save THEN 'first' WHEN b.save THEN 'second' ELSE 'new' END,
       automerge_contains(doc(a.name), doc(b.name)), automerge_contains(doc(a.name), b.save),
       automerge_contains(doc(a.name), b.change),
       automerge_heads(doc(a.name) || b.save) = automerge_heads(doc(b.name) || doc(a.name))
  FROM saves a, saves b WHERE ARRAY[a.name, b.name] <@ '{base,left,later,right}' ORDER BY 1, 2;
SELECT merge(doc('base'), ''::bytea)::bytea = save('base'), automerge_contains(doc('base'), ''::bytea);

-- Flat and expanded arguments give the same bytes
CREATE TABLE docs AS SELECT doc('base') || change('left') AS doc;
SELECT (doc || doc('right'))::bytea = (doc('base') || change('left') || doc('right'))::bytea FROM docs;

-- Refusals change nothing
SELECT error_of(format('UPDATE docs SET doc = merge(doc, %L::bytea)', input)) FROM unnest(ARRAY[
  change('reused'), save('reused'), change('right') || substr(change('later'), 1, 30), set_byte(change('right'), 5, 0)
]) input;
SELECT error_of($$SELECT doc('later') || doc('reused')$$);
SELECT error_of($$SELECT automerge_contains(doc('later'), change('reused'))$$);
SELECT error_of($$SELECT doc('base') || change('later')$$);
SELECT doc::bytea = save('left') FROM docs;

-- What cannot be merged yet is handed back
SELECT doc->>'status', pending = change('later'), missing = heads('left')
  FROM automerge_merge_partial(doc('base'), change('later') || change('right'));
SELECT doc::bytea = save('left'), pending, missing FROM automerge_merge_partial(doc('left'), change('base'));

-- NULL adds nothing and erases nothing
CREATE TABLE sides AS
  SELECT * FROM unnest(ARRAY[doc('base'), NULL]) a, (VALUES (doc('left'), save('left')), (NULL, NULL)) v (b, bytes);
SELECT a->>'status', b->>'status', merge(a, b)->>'status', (a || b)->>'status', merge(a, bytes)->>'status',
       (a || bytes)->>'status', doc->>'status', doc IS NULL, pending, missing
  FROM sides, automerge_merge_partial(a, bytes) ORDER BY 1, 2;
UPDATE docs SET doc = merge(doc, (SELECT merge_agg(doc) FROM docs WHERE false)) || (SELECT string_agg(change, '') FROM saves WHERE false)
  RETURNING doc::bytea = save('left');
SELECT merge(NULL, ''::bytea), sqlstate_of($$SELECT merge(NULL, change('left'))$$), sqlstate_of($$SELECT merge(NULL, '\x00'::bytea)$$);
SELECT doc, pending = change('left'), missing = heads('base') FROM automerge_merge_partial(NULL, change('left'));

SET pg_automerge.verify_writes = off;
SELECT (doc('left') || change('later'))::bytea = save('later');
RESET pg_automerge.verify_writes;

-- merge_agg
SELECT merge_agg(NULL::automerge), (SELECT merge_agg(doc) FROM docs WHERE false);
SELECT merge_agg(doc(name) ORDER BY name)::bytea = save('later') FROM unnest('{base,left,later,NULL}'::text[]) name;
SELECT name, merge_agg(doc(name)) OVER (ORDER BY n)->'votes', merge_agg(doc(name)) OVER (ORDER BY n ROWS 1 PRECEDING)->>'title'
  FROM unnest('{base,later,NULL,right,idle}'::text[]) WITH ORDINALITY t (name, n);
SELECT error_of('SELECT merge_agg(doc(name)) FROM saves WHERE name <> ''rich''') LIKE '22000:%';

CREATE TABLE forks WITH (parallel_workers = 2) AS
  SELECT n % 3 AS part, doc(name) FROM unnest('{base,later,right,idle,NULL}'::text[]) name, generate_series(1, 300) n;
ANALYZE forks;
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
EXPLAIN (COSTS OFF) SELECT merge_agg(doc) FROM forks;
SELECT automerge_change_count(merge_agg(doc)) FROM forks;
SELECT part, merge_agg(doc)->'votes' FROM forks GROUP BY part ORDER BY part;

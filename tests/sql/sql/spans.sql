\set ECHO none
\i tests/sql/setup.psql
SELECT doc('rich')::jsonb;
SELECT jsonb_array_elements(automerge_spans(doc('rich'), '{notes,-1}'));
SELECT automerge_spans(doc('rich'), '{empty}'), automerge_spans(doc('later'), '{title}', heads('base'));
SELECT automerge_spans(doc('rich'), path)
  FROM (VALUES ('{none}'::text[]), ('{notes,1}'), ('{notes,x}'), ('{notes,0,0}'), ('{NULL}')) t (path);
SELECT automerge_spans(doc('base'), '{title}', '{}');
SELECT error_of(format($$SELECT automerge_spans(doc('base'), %L)$$, path))
  FROM unnest(ARRAY['{}', '{tags}', '{status}', '{votes}', '{tags,2,deep,0}', '{tags,"' || repeat(' ', 300) || '2"}']) path;

-- The order of checks: the syntax of heads, NULL in the path, whether the heads exist, the path
SELECT sqlstate_of($$SELECT automerge_spans(doc('base'), '{NULL}', '{bad}')$$),
       automerge_spans(doc('base'), '{NULL}', heads('left')),
       error_of($$SELECT automerge_spans(doc('base'), '{none}', heads('left'))$$);

-- The other kinds of value that are not text
SELECT error_of(format($$SELECT automerge_spans(automerge_set('\x', '{k}', %L, as_type => %L), '{k}')$$, value, as_type))
  FROM (VALUES ('1', NULL), ('1', 'uint'), ('1', 'float'), ('1', 'timestamp'), ('"AQ=="', 'bytes'), ('null', NULL)) t (value, as_type);

\set ECHO none
\i tests/sql/setup.psql
SELECT '\x'::automerge, ''::bytea::automerge::jsonb, automerge_heads('\x'), automerge_change_count('\x');
SET bytea_output = escape;
SELECT :'base'::automerge::text = :'base', ('\x' || upper(substr(:'base', 3)))::automerge::text = :'base';
RESET bytea_output;
SELECT automerge_send(doc('later')) = save('later'), doc('later')::bytea = save('later');

-- Changes in any order, with repeats, alone or after a save
SELECT (change('later') || change('base') || change('left') || change('base'))::automerge::bytea = save('later');
SELECT (save('base') || change('later') || change('left'))::automerge::bytea = save('later');

SELECT error_of(format('SELECT %L::automerge', input))
  FROM unnest(ARRAY['', '856f4a83', ' \x', '\x8', '\x85 6', '\x8g', '\x8é0', '{"a": 1}', 'hW9Kg7gallQABAAAAAA=']) input;
SELECT error_of(format('SELECT %L::bytea::automerge', input)) FROM unnest(ARRAY[
  change('left'), save('base') || change('later'), substr(save('base'), 1, 40), save('base') || '\x00',
  set_byte(save('base'), 4, 0), set_byte(save('base'), 8, 9), '{"a": 1}', encode(save('base'), 'base64')::bytea,
  encode(save('base'), 'hex')::bytea, '\x42000001000000020284'
]) input;

-- Changes as an untyped parameter
SELECT error_of(format($$SELECT merge(doc('base'), %L)$$, change('left')));

-- The cast from bytea is for assignment, and the one to bytea explicit
CREATE TABLE docs (doc automerge, bytes bytea, many automerge[]);
INSERT INTO docs (doc, many) VALUES (save('base'), ARRAY[doc('left') || doc('right'), NULL]);
SELECT doc->>'title', (many[1])->'votes', many::text::automerge[]::text = many::text FROM docs;
SELECT sqlstate_of('UPDATE docs SET bytes = doc');

-- Rows show content
SELECT to_jsonb(t), row_to_json(t), jsonb_agg(doc) OVER (), doc::json FROM (SELECT doc('right')) t (doc);

-- The same hints for the bytes given to merge
SELECT error_of(format($$SELECT merge(doc('base'), %L::bytea)$$, input))
  FROM unnest(ARRAY['{"a": 1}', encode(change('left'), 'base64')::bytea]) input;

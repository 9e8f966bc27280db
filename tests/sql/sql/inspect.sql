\pset format unaligned
\pset tuples_only on
CREATE TEMP TABLE versions AS
  SELECT automerge_from_jsonb('{"text": "a😀c\n", "list": [1, 2], "gone": true}', author => 'a1') AS first;
ALTER TABLE versions ADD second automerge;
UPDATE versions SET second = automerge_update(first, '{"text": "a😀bc\n", "list": [2], "new": {"k": 1}}', author => 'b2');

-- Patches count UTF-16 units
SELECT jsonb_array_elements(automerge_diff(second, automerge_heads(first), automerge_heads(second))) FROM versions;
SELECT jsonb_array_elements(automerge_diff(second, automerge_heads(second), automerge_heads(first))) FROM versions;
SELECT automerge_diff(second, automerge_heads(first), automerge_heads(first)), automerge_diff('\x', '{}', '{}') FROM versions;
SELECT automerge_diff(first, '{}', ARRAY[repeat('0', 64)]) FROM versions;
SELECT automerge_diff(first, '{NULL}', '{}') FROM versions;
SELECT automerge_diff(doc, '{}', automerge_heads(doc))
  FROM automerge_from_jsonb((repeat('{"a":', 9000) || '1' || repeat('}', 9000))::jsonb) doc;

-- Blame counts characters
SELECT start, to_json(text), author, hash = (automerge_heads(second))[1] FROM versions, automerge_blame(second, '{text}');
SELECT path, start, text, author
  FROM versions, unnest(ARRAY['{list,0}', '{new}', '{}', '{gone}', '{NULL}']) path, automerge_blame(second, path::text[]);
SELECT author, length(actor) FROM versions, automerge_authors(second);
SELECT changes, operations, deleted_operations, actors, heads, bytes = length(second::bytea)
  FROM versions, automerge_stats(second);
SELECT automerge_stats('\x');

-- A conflict inside the winner of another. The value set by the later operation wins.
CREATE TEMP TABLE clash AS SELECT automerge_set(second, '{new}', '{"k": 2}') AS doc FROM versions;
UPDATE clash SET doc = automerge_set(doc, '{new,k}', '3') || automerge_set(automerge_delete(doc, '{list}'), '{new,k}', '"4"');
UPDATE clash SET doc = doc || automerge_set(first, '{new}', '"lost"') FROM versions;
SELECT path, split_part(op_id, '@', 1), value, winner FROM clash, automerge_conflicts(doc);
SELECT path, value FROM clash, automerge_conflicts(automerge_set(doc, '{new,k}', '5'));
SELECT count(*) FROM clash, automerge_conflicts(automerge_delete(doc, '{new}'));

-- Forks and saves
SELECT automerge_fork_at(second, automerge_heads(first))::bytea = first::bytea,
       automerge_fork_at(second, automerge_heads(second) || automerge_heads(first))::bytea = second::bytea,
       automerge_fork_at(second, '{}') FROM versions;
SELECT automerge_fork_at(first, ARRAY[repeat('f', 64)]) FROM versions;
SELECT length(automerge_save(doc)) < 2000, automerge_save(doc)::automerge::bytea = doc::bytea
  FROM automerge_from_jsonb(jsonb_build_object('text', repeat('compressible ', 30000))) doc;

-- Checking bytes
SELECT automerge_check(automerge_save(second)) IS NULL, automerge_check('') IS NULL FROM versions;
SELECT automerge_check('{"a": 1}');
SELECT automerge_check(set_byte(first::bytea, 20, get_byte(first::bytea, 20) # 1)) FROM versions;
SELECT automerge_check(automerge_changes_bytes(second, automerge_heads(first))) FROM versions;
CREATE TEMP TABLE large AS SELECT automerge_save(automerge_from_jsonb(jsonb_build_object('t', repeat('x', 1000000)))) AS bytes;
SET pg_automerge.max_load_memory = '1MB';
SELECT automerge_check(bytes) FROM large;
RESET pg_automerge.max_load_memory;

-- Only content that shows counts against jsonb's limits
SELECT levels, automerge_fits_jsonb(doc), automerge_fits_jsonb(automerge_delete(doc, '{a}'))
  FROM generate_series(1000, 1001) levels,
       automerge_from_jsonb(('{"a":' || repeat('[', levels - 1) || '"text"' || repeat(']', levels - 1) || '}')::jsonb) doc;
SELECT levels, automerge_fits_jsonb(automerge_from_jsonb(jsonb_build_object('wide', wide, 'deep', (repeat('[', levels - 1) || repeat(']', levels - 1))::jsonb)))
  FROM generate_series(1000, 1001) levels, (SELECT jsonb_agg(jsonb_build_object('list', '[[]]'::jsonb)) FROM generate_series(1, 3000)) w (wide);

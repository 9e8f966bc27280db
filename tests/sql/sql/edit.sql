\pset format unaligned
\pset tuples_only on
SET timezone = 'UTC';
CREATE TEMP TABLE note AS
  SELECT automerge_from_jsonb('{"title": "a😀c", "tags": ["x", "y"], "meta": {"n": 1}}') AS doc;

-- Creating
SELECT doc::jsonb, automerge_change_count(doc), automerge_spans(doc, '{tags,0}') FROM note;
SELECT automerge_change_count(automerge_from_jsonb('{}')), automerge_from_jsonb(NULL) IS NULL;
SELECT automerge_from_jsonb('[]');
SELECT automerge_from_jsonb('"text"');
SELECT '{}'::jsonb::automerge;
SELECT message, time = date_trunc('second', now()), seq, length(actor)
  FROM automerge_changes_meta(automerge_from_jsonb('{"a": 1}', message => 'first'));
SELECT automerge_from_jsonb('{"a": 1}', author => 'ann');
SELECT automerge_change_count(automerge_from_jsonb((repeat('{"a":', 5000) || '1' || repeat('}', 5000))::jsonb));

-- Numbers read back as themselves, or are refused
SELECT number, automerge_from_jsonb(jsonb_build_object('n', number))->'n'
  FROM unnest('{0, -9223372036854775808, 18446744073709551615, 3.0, 0.10, 1e20, 9007199254740993.0}'::numeric[]) number;
SELECT count(*), bool_and((automerge_from_jsonb(jsonb_build_object('n', number))->>'n')::float8 = number),
       bool_and((automerge_set(doc, '{n}', to_jsonb(number), as_type => 'float')->>'n')::float8 = number)
  FROM note, (SELECT 1e23::float8 UNION ALL SELECT 2 ^ 60 UNION ALL
              SELECT (2e16 + 4 * i)::float8 FROM generate_series(1, 100) i) AS t (number);
SELECT automerge_from_jsonb('{"n": 18446744073709551617}');
SELECT automerge_from_jsonb('{"n": 0.12345678901234567890}');
SELECT automerge_from_jsonb('{"n": 1e400}');
SELECT automerge_from_jsonb('{"n": 1e-400}');

-- Keys and items
SELECT automerge_set(doc, '{meta,m}', '{"deep": [1, "two"]}')->'meta' FROM note;
SELECT step, automerge_set(doc, ARRAY['tags', step], '0')->'tags', automerge_insert(doc, ARRAY['tags', step], '0')->'tags'
  FROM note, unnest('{0, 1, 2, -1, -2, -}'::text[]) step;
SELECT automerge_delete(automerge_delete(doc, '{tags,-1}'), '{meta}')::jsonb FROM note;
SELECT automerge_change_count(automerge_set(doc, '{meta,n}', '1')) FROM note;
SELECT automerge_set(doc, '{}', '1') FROM note;
SELECT automerge_set(doc, '{no,such}', '1') FROM note;
SELECT automerge_set(doc, '{tags,3}', '1') FROM note;
SELECT automerge_set(doc, '{tags,-3}', '1') FROM note;
SELECT automerge_set(doc, '{tags,first}', '1') FROM note;
SELECT automerge_set(doc, '{title,0}', '1') FROM note;
SELECT automerge_insert(doc, '{meta,m}', '1') FROM note;
SELECT automerge_delete(doc, '{absent}') FROM note;
SELECT automerge_delete(doc, '{tags,2}') FROM note;
SELECT automerge_increment(doc, '{meta,n}', 1) FROM note;

-- Only a NULL document gives NULL
SELECT automerge_set(NULL, '{a}', '1') IS NULL;
SELECT automerge_set(doc, '{a}', NULL) FROM note;
SELECT automerge_set(doc, '{NULL}', '1') FROM note;
SELECT automerge_update(doc, jsonb_set(doc, '{a}', NULL)) FROM note;

-- Types that JSON lacks
SELECT type, automerge_set(doc, '{v}', value::jsonb, as_type => type)->'v' FROM note, (VALUES
  ('counter', '5'), ('timestamp', '-1'), ('timestamp', '"1969-12-31 23:59:59.9999+00"'),
  ('timestamp', '"-000001-12-31T23:59:59.999Z"'), ('timestamp', '"+040000-02-29T00:00:00.000Z"'),
  ('timestamp', '"-292275055-05-16T16:47:04.192Z"'), ('bytes', '"AQID\nBA=="'), ('bytes', '""'), ('string', '"s"'),
  ('float', '2'), ('uint', '2')) AS t (type, value);
SELECT automerge_set(doc, '{v}', '1.5', as_type => 'counter') FROM note;
SELECT automerge_set(doc, '{v}', '"infinity"', as_type => 'timestamp') FROM note;
SELECT automerge_set(doc, '{v}', '"no base64"', as_type => 'bytes') FROM note;
SELECT automerge_set(doc, '{v}', '-1', as_type => 'uint') FROM note;
SELECT automerge_set(doc, '{v}', '9223372036854775808', as_type => 'counter') FROM note;
SELECT automerge_set(doc, '{v}', '9007199254740993', as_type => 'float') FROM note;
SELECT automerge_set(doc, '{v}', '{}', as_type => 'string') FROM note;
SELECT automerge_set(doc, '{v}', '1', as_type => 'money') FROM note;

-- Text counts characters from 0
SELECT automerge_splice(doc, '{title}', 2, 1, 'é!')->>'title', automerge_splice(doc, '{title}', 0, 2)->>'title',
       automerge_change_count(automerge_splice(doc, '{title}', 3, 0, '')) FROM note;
SELECT automerge_spans(automerge_mark(automerge_mark(doc, '{title}', 0, 3, 'b', 'true'), '{title}', 1, 2, 'b', 'null'),
                       '{title}') FROM note;
SELECT expand, automerge_spans(automerge_splice(automerge_splice(
    automerge_mark(doc, '{title}', 1, 2, 'b', '1', expand), '{title}', 2, 0, '>'), '{title}', 1, 0, '<'), '{title}')->1
  FROM note, unnest('{before, after, both, none}'::text[]) expand;
SELECT automerge_splice(doc, '{title}', 4, 0, 'x') FROM note;
SELECT automerge_splice(doc, '{title}', 9223372036854775807, 9223372036854775807) FROM note;
SELECT automerge_splice(doc, '{title}', 1, -1) FROM note;
SELECT automerge_splice(doc, '{tags}', 0, 0, 'x') FROM note;
SELECT automerge_mark(doc, '{title}', 2, 1, 'b', 'true') FROM note;
SELECT automerge_mark(doc, '{title}', 0, 1, 'b', '{}') FROM note;
SELECT automerge_mark(doc, '{title}', 0, 1, 'b', 'true', 'left') FROM note;

-- Updates keep types, marks and identities
UPDATE note SET doc = automerge_mark(doc, '{title}', 0, 3, 'b', 'true');
UPDATE note SET doc = automerge_set(doc, '{likes}', '1', as_type => 'counter');
UPDATE note SET doc = automerge_set(doc, '{due}', '0', as_type => 'timestamp');
UPDATE note SET doc = automerge_set(doc, '{icon}', '"AQ=="', as_type => 'bytes');
SELECT automerge_heads(automerge_update(doc, jsonb_set(doc, '{meta,n}', '1.00'))) = automerge_heads(doc) FROM note;
CREATE TEMP TABLE updated AS SELECT doc AS old, automerge_update(doc, doc::jsonb ||
  '{"title": "a😀bc", "tags": ["w", "x", "y"], "likes": -4, "due": "2030-01-02T03:04:05.006Z", "icon": "Ag=="}') AS new
  FROM note;
SELECT jsonb_array_elements(automerge_diff(new, automerge_heads(old), automerge_heads(new))) FROM updated;
SELECT automerge_spans(new, '{due}') FROM updated;
SELECT automerge_spans(new, '{icon}') FROM updated;
SELECT merge(new, automerge_increment(old, '{likes}', 10))->'likes' FROM updated;
SELECT automerge_update(doc, '{"likes": "many", "due": "soon", "tags": {}, "title": 1}')::jsonb FROM note;

-- Concurrent updates of a short value leave one of them whole, and those of prose both survive
CREATE FUNCTION pg_temp.merged(doc automerge, one text, other text) RETURNS jsonb
  RETURN merge(automerge_update(doc, jsonb_build_object('t', one)), automerge_update(doc, jsonb_build_object('t', other)))->'t';
CREATE FUNCTION pg_temp.text_doc(value text) RETURNS automerge RETURN automerge_from_jsonb(jsonb_build_object('t', value));
SELECT old, pg_temp.merged(pg_temp.text_doc(old), one, other) <@ jsonb_build_array(one, other) FROM (VALUES
  ('draft', 'approved', 'rejected'), ('todo', 'done', 'done'), ('', 'done', 'done'), ('open', 'in review', 'on hold'),
  ('', repeat('url/', 20), repeat('url/', 20)), ('draft', 'approved', E'rejected:\nno budget'),
  ('2027-01-02', '2027-02-02', '2027-01-30'), (repeat('é', 64), '<' || repeat('é', 63), repeat('é', 63) || '>')
) AS t (old, one, other);
SELECT why, pg_temp.merged(doc, '<' || (doc->>'t'), (doc->>'t') || '>') = to_jsonb('<' || (doc->>'t') || '>') FROM (VALUES
  ('long', pg_temp.text_doc(repeat('x', 65))),
  ('line break', pg_temp.text_doc(E'a\nb')),
  ('marked', automerge_mark(pg_temp.text_doc('ab'), '{t}', 0, 1, 'b', 'true')),
  ('typed in', automerge_splice(pg_temp.text_doc('ab'), '{t}', 2, 0, 'c')),
  ('typed into nothing', automerge_splice(pg_temp.text_doc(''), '{t}', 0, 0, 'c')),
  ('deleted from', automerge_splice(pg_temp.text_doc('ab'), '{t}', 1, 1))
) AS t (why, doc);
SELECT pg_temp.merged(automerge_update(pg_temp.text_doc('new'), '{"t": "draft"}'), 'approved', 'rejected') <@ '["approved", "rejected"]';
SELECT merge(automerge_update(doc, '{"l": ["x", "red"]}'), automerge_update(doc, '{"l": ["x", "green"]}'))->'l'
         IN ('["x", "red"]', '["x", "green"]')
  FROM automerge_from_jsonb('{"l": ["x", "blue"]}') doc;

-- Setting what shows already adds no change, unless it is long or names another type
SELECT key, automerge_set(doc, ARRAY[key], doc->key) *= doc FROM note, jsonb_object_keys(doc) key ORDER BY 1;
SELECT automerge_set(doc, '{tags,1}', '"y"') *= doc, automerge_set(doc, '{meta,n}', '1.0') *= doc,
       automerge_set(doc, '{tags,1}', '"y"', as_type => 'string') *= doc, automerge_set(doc, '{meta,n}', '1', as_type => 'uint') *= doc,
       automerge_set(doc, '{tags,1}', '"z"') *= doc FROM note;
SELECT automerge_set(doc, '{t}', '"s"') *= doc FROM automerge_set('\x', '{t}', '"s"', as_type => 'string') doc;
SELECT length, automerge_set(doc, '{t}', doc->'t') *= doc FROM generate_series(64, 65) length, pg_temp.text_doc(repeat('x', length)) doc;

-- Edits of one version always merge
SELECT merge_agg(automerge_increment(doc, '{likes}'))->'likes' FROM note, generate_series(1, 100);

-- An edit is a write
SET pg_automerge.max_load_memory = '1MB';
\set VERBOSITY sqlstate
SELECT automerge_splice(doc, '{title}', 0, 0, repeat('x', 1000000)) FROM note;

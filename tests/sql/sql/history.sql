\set ECHO none
\i tests/sql/setup.psql
CREATE TABLE docs AS SELECT doc('later') || doc('right') || doc('idle') AS doc;
SELECT automerge_heads(doc), automerge_change_count(doc) FROM docs;
SELECT c.* FROM docs, automerge_changes_meta(doc) c;
SELECT name, hash = encode(sha256(substr(c.change, 9)), 'hex'), automerge_get_change(doc, upper(hash)) IS NOT DISTINCT FROM c
  FROM docs, automerge_changes(doc) c JOIN saves USING (change) ORDER BY name;
SELECT automerge_get_change(doc, repeat('0', 64)) FROM docs;

SELECT ARRAY(SELECT actor || seq FROM automerge_changes(doc, since)),
       automerge_changes_bytes(doc, since) = (SELECT coalesce(string_agg(change, ''), '') FROM automerge_changes(doc, since))
  FROM docs, LATERAL (VALUES
    ('{}'), (heads('left')), (heads('right') || heads('later') || heads('right')), (heads('reused') || heads('base')),
    (heads('reused')), (automerge_heads(doc))
  ) t (since);
SELECT automerge_heads(doc('right') || automerge_changes_bytes(doc, heads('right'))) = automerge_heads(doc) FROM docs;

SELECT automerge_to_jsonb(doc, '{}'), automerge_to_jsonb(doc, heads('left')) = doc('left'),
       automerge_to_jsonb(doc, heads('left') || heads('right'))->'votes' FROM docs;

SELECT error_of('SELECT ' || call || ' FROM docs') FROM unnest(ARRAY[
  $$automerge_changes(doc, '{bad,NULL}')$$, $$automerge_to_jsonb(doc, '{NULL}')$$, $$automerge_changes_bytes(doc, '{bad}')$$,
  $$automerge_get_change(doc, repeat('é', 81))$$, $$automerge_get_change(doc, repeat('g', 64))$$,
  $$automerge_to_jsonb(doc, heads('reused'))$$, $$automerge_to_jsonb(doc, ARRAY[repeat('F', 64), repeat('A', 64), repeat('a', 64)])$$
]) call;

-- An altered row type is an error
SELECT error_of(alteration || '; SELECT ' || call || ' FROM docs') FROM (VALUES
  ('ALTER TYPE automerge_change ADD ATTRIBUTE extra int', 'automerge_changes(doc)'),
  ('ALTER TYPE automerge_change ALTER ATTRIBUTE seq TYPE text', $$automerge_get_change(doc, (heads('base'))[1])$$),
  ('ALTER TYPE automerge_change_meta DROP ATTRIBUTE deps', 'automerge_changes_meta(doc)')
) t (alteration, call);

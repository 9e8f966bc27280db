# Saves, folds and removes of one document, where the second transaction has to wait for the first.

setup
{
  CREATE EXTENSION pg_automerge_store;
  CREATE TABLE changes AS
    SELECT key AS name, automerge_changes_bytes(automerge_from_jsonb(jsonb_build_object(key, value))) AS change
    FROM (VALUES ('a', 'a'), ('b', 'b'), ('c', 'c'),
      ('ballast', (SELECT string_agg(md5(i::text), '') FROM generate_series(1, 1000) i))) AS v (key, value);
  INSERT INTO changes
    SELECT 'after a', automerge_changes_bytes(automerge_set(doc, ARRAY['a'], '"released"'), automerge_heads(doc))
    FROM changes, CAST(change AS automerge) doc WHERE name = 'a';
  CREATE FUNCTION put(id text, name text) RETURNS integer LANGUAGE sql
    RETURN cardinality((automerge_store.save(id, (SELECT change FROM changes WHERE name = put.name))).missing);
  SELECT put('doc', 'ballast'), put('doc', 'c');
}

teardown
{
  DROP FUNCTION put;
  DROP TABLE changes;
  DROP EXTENSION pg_automerge_store;
}

session first
setup           { BEGIN; }
step save_a     { SELECT put('doc', 'a'); }
step create_a   { SELECT put('new', 'a'); }
step fold_1     { SELECT automerge_store.fold('doc'); }
step remove_1   { SELECT automerge_store.remove('doc'); }
step commit     { COMMIT; }
step rollback   { ROLLBACK; }

session second
step snapshot   { BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT count(*) FROM automerge_store.log; }
step save_b     { SELECT put('doc', 'b'); }
step save_child { SELECT put('doc', 'after a'); }
step create_b   { SELECT put('new', 'b'); }
step fold_2     { SELECT automerge_store.fold('doc'); }
step fold_idle  { SELECT automerge_store.fold(); }
step remove_2   { SELECT automerge_store.remove('doc'); }
step end        { COMMIT; }
step read
{
  SELECT id, doc::jsonb - 'ballast' AS content, (SELECT count(*) FROM automerge_store.log) AS logged
  FROM automerge_store.documents ORDER BY id;
}

permutation save_a save_b commit read
permutation save_a save_child commit read
permutation save_a save_child rollback read
permutation create_a create_b commit read
permutation create_a create_b rollback read
permutation save_a fold_2 commit read
permutation save_a fold_idle commit read
permutation fold_1 save_b commit read
permutation fold_1 fold_2 commit read
permutation save_a remove_2 commit read
permutation remove_1 save_b commit read
permutation remove_1 fold_2 commit read
permutation snapshot save_a fold_1 commit read end read
permutation snapshot fold_1 commit save_b end read
permutation snapshot save_a commit fold_2 end read

# Two transactions merge into one row, and the second has to wait for the first.

setup
{
  CREATE TABLE docs (id int PRIMARY KEY, doc automerge NOT NULL);
  INSERT INTO docs VALUES (1, '\x');
  -- Actor aa sets a to 1 and then to 2, and bb sets b. The rival is another first change by aa.
  CREATE FUNCTION change(name text) RETURNS bytea LANGUAGE sql IMMUTABLE RETURN decode(CASE name
    WHEN 'a=1' THEN '856f4a836085ab9601200001aa0101000000061503340142025602570170027f0161017f017f14017f00'
    WHEN 'a=2' THEN '856f4a83a4ff49930148016085ab96a521f2ae779ee1002b053e5209c7a40dc62b8b10e0fb7bdb98b65e36'
                    '01aa020200000008150334014202560257017002710273027f0161017f017f14027f017f007f01'
    WHEN 'b=1' THEN '856f4a834044fffe01200001bb0101000000061503340142025602570170027f0162017f017f14017f00'
    WHEN 'rival' THEN '856f4a8315f3c14801240001aa0101000000061507340142025602570170027f05726976616c017f017f14017f00'
  END, 'hex');
}

teardown
{
  DROP TABLE docs;
  DROP FUNCTION change;
}

session first
setup            { BEGIN; }
step update_a    { UPDATE docs SET doc = merge(doc, change('a=1')); }
step insert_a    { INSERT INTO docs VALUES (2, change('a=1')); }
step delete_row  { DELETE FROM docs; }
step commit      { COMMIT; }
step rollback    { ROLLBACK; }

session second
step repeatable    { SET default_transaction_isolation = 'repeatable read'; }
step serializable  { SET default_transaction_isolation = 'serializable'; }
step update_b      { UPDATE docs SET doc = merge(doc, change('b=1')); }
step update_a2     { UPDATE docs SET doc = merge(doc, change('a=2')); }
step update_rival  { UPDATE docs SET doc = merge(doc, change('rival')); }
step upsert_b      { INSERT INTO docs VALUES (2, change('b=1'))
                     ON CONFLICT (id) DO UPDATE SET doc = merge(docs.doc, excluded.doc); }
step merge_b       { MERGE INTO docs USING (VALUES (1)) AS v (id) ON docs.id = v.id
                     WHEN MATCHED THEN UPDATE SET doc = merge(doc, change('b=1')); }
step guarded_a     { UPDATE docs SET doc = merge(doc, change('a=1'))
                     WHERE NOT automerge_contains(doc, change('a=1')) RETURNING id; }
step guarded_b     { UPDATE docs SET doc = merge(doc, change('b=1'))
                     WHERE NOT automerge_contains(doc, change('b=1')) RETURNING id; }
step read          { SELECT id, doc::jsonb, automerge_change_count(doc) AS changes FROM docs ORDER BY id; }
teardown           { RESET default_transaction_isolation; }

# Under READ COMMITTED the waiter merges into the row that the first one committed.
permutation update_a update_b commit read
permutation update_a update_b rollback read
permutation update_a merge_b commit read
permutation insert_a upsert_b commit read
permutation delete_row update_b commit read

# The guard is checked again on that row.
permutation update_a guarded_b commit read
permutation update_a guarded_a commit read
permutation update_a guarded_a rollback read

# A reused actor id fails the later writer, and the row keeps the earlier one's change.
permutation update_a update_rival commit read

# A change whose dependency is not yet committed fails at once, and can be sent again.
permutation update_a update_a2 commit update_a2 read

# Stricter levels fail the waiter, whose retry then succeeds.
permutation repeatable update_a update_b commit update_b read
permutation repeatable insert_a upsert_b commit upsert_b read
permutation serializable update_a guarded_b commit guarded_b read

\set ECHO none
\i tests/sql/setup.psql
-- Two orders of one history have different bytes. 'idle' has the content of 'base', and one more change.
CREATE TABLE docs (name text, doc automerge);
INSERT INTO docs VALUES ('empty', '\x'), ('base', doc('base')), ('idle', doc('idle')), ('left', doc('left')),
  ('left, right', doc('left') || doc('right')), ('right, left', doc('right') || doc('left')), ('null', NULL);
INSERT INTO docs SELECT 'large', automerge_from_jsonb(jsonb_build_object('text', string_agg(md5(i::text), '')))
  FROM generate_series(1, 2000) i;
INSERT INTO docs SELECT 'large again', doc::bytea FROM docs WHERE name = 'large';
SELECT a.name, b.name, a.doc = b.doc, a.doc *= b.doc, a.doc::bytea = b.doc::bytea
  FROM docs a, docs b WHERE a.name < b.name AND (a.doc = b.doc OR a.doc *= b.doc) ORDER BY 1;

-- The order is that of the heads, and equal documents hash alike
CREATE VIEW keyed AS SELECT doc, automerge_heads(doc) COLLATE "C" AS heads FROM docs WHERE doc IS NOT NULL;
SELECT every((a.doc *= b.doc, a.doc *<> b.doc, a.doc *< b.doc, a.doc *<= b.doc, a.doc *> b.doc, a.doc *>= b.doc) =
             (a.heads = b.heads, a.heads <> b.heads, a.heads < b.heads, a.heads <= b.heads, a.heads > b.heads, a.heads >= b.heads)),
       every((automerge_heads_hash_extended(a.doc, 7) = automerge_heads_hash_extended(b.doc, 7)) = (a.heads = b.heads)),
       every(automerge_heads_hash(a.doc)::bit(32) = automerge_heads_hash_extended(a.doc, 0)::bit(32)),
       every(automerge_heads_hash_extended(a.doc, 0) <> automerge_heads_hash_extended(a.doc, 1))
  FROM keyed a, keyed b;

-- By sorting, and by hashing
CREATE VIEW counts AS SELECT
  (SELECT count(*) FROM (SELECT DISTINCT doc FROM docs) d) AS "distinct",
  (SELECT count(*) FROM (SELECT doc FROM docs UNION SELECT doc('later')) u) AS "union",
  (SELECT count(*) FROM (SELECT doc FROM docs EXCEPT SELECT doc('base')) e) AS "except",
  (SELECT count(*) FROM (SELECT FROM docs GROUP BY doc HAVING count(*) = 2) g) AS twice,
  (SELECT count(*) FROM docs a JOIN docs b ON a.doc *= b.doc) AS joined;
SET enable_nestloop = off;
SET enable_hashagg = off;
SET enable_hashjoin = off;
TABLE counts;
EXPLAIN (COSTS OFF) SELECT FROM docs a JOIN docs b ON a.doc *= b.doc;
RESET enable_hashagg;
RESET enable_hashjoin;
SET enable_sort = off;
TABLE counts;
EXPLAIN (COSTS OFF) SELECT DISTINCT doc FROM docs;
RESET enable_sort;
RESET enable_nestloop;
SELECT ARRAY[doc('base')] = ARRAY[doc('idle')], array_position(ARRAY[doc('idle'), doc('base')], doc('base'));

-- A row differs if its history does
CREATE TABLE changed (name text);
CREATE FUNCTION note_change() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  ASSERT OLD IS DISTINCT FROM NEW;
  INSERT INTO changed VALUES (NEW.name);
  RETURN NULL;
END $$;
CREATE TRIGGER note_change AFTER UPDATE ON docs FOR EACH ROW WHEN (OLD.* IS DISTINCT FROM NEW.*)
  EXECUTE FUNCTION note_change();
UPDATE docs SET doc = doc::bytea;
UPDATE docs SET doc = merge(doc, change('idle')) WHERE name IN ('base', 'idle');
TABLE changed;

-- Indexes, constraints, partitions and statistics
CREATE INDEX by_history ON docs USING hash (doc);
ANALYZE docs;
SET enable_seqscan = off;
SELECT name FROM docs WHERE doc *= doc('idle') ORDER BY 1;
SELECT indexes_of($$SELECT name FROM docs WHERE doc *= doc('idle')$$);
CREATE TABLE uniques (doc automerge UNIQUE) PARTITION BY HASH (doc);
CREATE TABLE uniques_0 PARTITION OF uniques FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE uniques_1 PARTITION OF uniques FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO uniques SELECT doc FROM docs WHERE name NOT LIKE 'large%' ON CONFLICT DO NOTHING;
SELECT count(doc) FROM uniques;
SELECT allocated_bytes FROM automerge_memory_usage();

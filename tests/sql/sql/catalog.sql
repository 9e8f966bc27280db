\set ECHO none
\i tests/sql/setup.psql
SELECT extversion, extrelocatable FROM pg_extension WHERE extname = 'pg_automerge';
CREATE VIEW members AS
  SELECT classid, objid FROM pg_depend
  WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'pg_automerge');

-- Every function, with volatility, strictness and parallel safety
SELECT format('%s(%s) -> %s', proname, pg_get_function_arguments(oid), pg_get_function_result(oid)) COLLATE "C",
       provolatile, proisstrict, proparallel, prosupport
  FROM pg_proc JOIN members ON classid = 'pg_proc'::regclass AND objid = oid ORDER BY 1;
SELECT count(*) FROM pg_proc JOIN members ON objid = oid WHERE prosecdef OR proacl IS NOT NULL;

SELECT typlen, typalign, typstorage, typcategory, typmodin, typarray::regtype FROM pg_type WHERE typname = 'automerge';
SELECT castsource::regtype::text, casttarget::regtype::text, castcontext, castmethod FROM pg_cast
  WHERE 'automerge'::regtype IN (castsource, casttarget) ORDER BY 1, 2;
SELECT oid::regoperator::text COLLATE "C", oprresult::regtype, oprcom = oid FROM pg_operator
  WHERE 'automerge'::regtype IN (oprleft, oprright) ORDER BY 1;
SELECT aggtranstype::regtype, aggtransspace, aggcombinefn, aggserialfn, aggdeserialfn
  FROM pg_aggregate WHERE aggfnoid = 'merge_agg'::regproc;

-- Members without a comment
SELECT pg_describe_object(classid, objid, 0) FROM members
  WHERE obj_description(objid, classid::regclass::text) IS NULL
    AND NOT EXISTS (SELECT FROM pg_type WHERE objid IN (typarray, typrelid));

-- Overloads
SELECT merge(doc('base'), :'left')->>'status', (doc('base') || :'left_change'::bytea)->>'status', merge(doc('base'), NULL)->>'status';
SELECT sqlstate_of($$SELECT doc('base') || '{"a": 1}'$$), (doc('base')::jsonb || '{"a": 1}')->'a';
SELECT sqlstate_of($$SELECT merge(save('base'), save('left'))$$), sqlstate_of($$SELECT '{}'::jsonb::automerge$$);
SELECT doc('base') = doc('idle'), doc('base') <> doc('left');
PREPARE untyped AS SELECT merge(doc, $1), doc || $2, automerge_contains(doc, $3), merge(doc, $4::bytea) FROM doc('base') doc;
SELECT parameter_types FROM pg_prepared_statements;
SELECT amname, opcname, opcdefault, amvalidate(c.oid) FROM pg_opclass c JOIN pg_am a ON a.oid = opcmethod
  WHERE opcintype = 'automerge'::regtype ORDER BY 1;

-- Functions that claim to cost no more than an addition
SELECT proname FROM pg_proc JOIN members ON classid = 'pg_proc'::regclass AND objid = oid
  WHERE procost <= 1 AND prokind = 'f' ORDER BY 1;

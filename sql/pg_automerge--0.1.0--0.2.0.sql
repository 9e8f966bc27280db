\echo Use "ALTER EXTENSION pg_automerge UPDATE" to load this file. \quit

-- NULL adds nothing to a merge, and results are read-only. Replacing a function drops its support function.

DO $$
BEGIN
  CREATE OR REPLACE FUNCTION merge(a automerge, b automerge) RETURNS automerge
    AS 'MODULE_PATHNAME', 'automerge_union' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 200;
EXCEPTION WHEN undefined_function THEN
  RAISE object_not_in_prerequisite_state USING
    MESSAGE = 'this connection has loaded the library of pg_automerge 0.1.0',
    HINT = 'Connect again and repeat the command. If the library is preloaded, first restart the server.';
END $$;

CREATE OR REPLACE FUNCTION merge(doc automerge, changes bytea) RETURNS automerge
  AS 'MODULE_PATHNAME', 'automerge_merge_bytes' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 200;

CREATE OR REPLACE FUNCTION automerge_merge_partial(INOUT doc automerge, changes bytea,
    OUT pending bytea, OUT missing text[])
  AS 'MODULE_PATHNAME', 'automerge_merge_bytes_partial' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 200;

CREATE OR REPLACE FUNCTION automerge_from_bytea(bytes bytea) RETURNS automerge
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 500;

DROP FUNCTION automerge_merge_support(internal);

-- Inspecting

-- An index, a generated column or a partition key on a stable function would not survive a dump.
DO $$
DECLARE
  users text;
BEGIN
  SELECT pg_catalog.string_agg(pg_catalog.pg_describe_object(classid, objid, objsubid), ', '::text) INTO users
  FROM pg_catalog.pg_depend
  WHERE refclassid = 'pg_catalog.pg_proc'::regclass::oid AND refobjid = 'automerge_check(bytea)'::regprocedure::oid
    AND (classid = 'pg_catalog.pg_class'::regclass::oid
      OR classid = 'pg_catalog.pg_attrdef'::regclass::oid AND objid IN (
        SELECT d.oid FROM pg_catalog.pg_attrdef d
          JOIN pg_catalog.pg_attribute ON attrelid = adrelid AND attnum = adnum AND attgenerated = 's'::"char"));
  IF users IS NOT NULL THEN
    RAISE dependent_objects_still_exist USING
      MESSAGE = 'automerge_check() is no longer immutable, but objects need it to be',
      DETAIL = 'They are: '::text || users || '.'::text,
      HINT = 'Drop them, and repeat the command.';
  END IF;
END $$;

ALTER FUNCTION automerge_check(bytea) STABLE;

CREATE FUNCTION automerge_fits_jsonb(doc automerge) RETURNS boolean
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 20;
COMMENT ON FUNCTION automerge_fits_jsonb(automerge) IS 'whether the content is shallow and small enough for jsonb';

-- Comparing histories
--
-- = and the like stay jsonb's, and compare content.

CREATE FUNCTION automerge_heads_eq(a automerge, b automerge) RETURNS boolean
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 5;
COMMENT ON FUNCTION automerge_heads_eq(automerge, automerge) IS 'implementation of *=';
CREATE OPERATOR *= (LEFTARG = automerge, RIGHTARG = automerge, FUNCTION = automerge_heads_eq,
  COMMUTATOR = *=, NEGATOR = *<>, RESTRICT = eqsel, JOIN = eqjoinsel, HASHES, MERGES);
COMMENT ON OPERATOR *= (automerge, automerge) IS 'the same history';

CREATE FUNCTION automerge_heads_ne(a automerge, b automerge) RETURNS boolean
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 5;
COMMENT ON FUNCTION automerge_heads_ne(automerge, automerge) IS 'implementation of *<>';
CREATE OPERATOR *<> (LEFTARG = automerge, RIGHTARG = automerge, FUNCTION = automerge_heads_ne,
  COMMUTATOR = *<>, NEGATOR = *=, RESTRICT = neqsel, JOIN = neqjoinsel);
COMMENT ON OPERATOR *<> (automerge, automerge) IS 'different histories';

CREATE FUNCTION automerge_heads_lt(a automerge, b automerge) RETURNS boolean
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 5;
COMMENT ON FUNCTION automerge_heads_lt(automerge, automerge) IS 'implementation of *<';
CREATE OPERATOR *< (LEFTARG = automerge, RIGHTARG = automerge, FUNCTION = automerge_heads_lt,
  COMMUTATOR = *>, NEGATOR = *>=, RESTRICT = scalarltsel, JOIN = scalarltjoinsel);
COMMENT ON OPERATOR *< (automerge, automerge) IS 'heads sort before';

CREATE FUNCTION automerge_heads_le(a automerge, b automerge) RETURNS boolean
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 5;
COMMENT ON FUNCTION automerge_heads_le(automerge, automerge) IS 'implementation of *<=';
CREATE OPERATOR *<= (LEFTARG = automerge, RIGHTARG = automerge, FUNCTION = automerge_heads_le,
  COMMUTATOR = *>=, NEGATOR = *>, RESTRICT = scalarlesel, JOIN = scalarlejoinsel);
COMMENT ON OPERATOR *<= (automerge, automerge) IS 'heads sort before, or are the same';

CREATE FUNCTION automerge_heads_gt(a automerge, b automerge) RETURNS boolean
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 5;
COMMENT ON FUNCTION automerge_heads_gt(automerge, automerge) IS 'implementation of *>';
CREATE OPERATOR *> (LEFTARG = automerge, RIGHTARG = automerge, FUNCTION = automerge_heads_gt,
  COMMUTATOR = *<, NEGATOR = *<=, RESTRICT = scalargtsel, JOIN = scalargtjoinsel);
COMMENT ON OPERATOR *> (automerge, automerge) IS 'heads sort after';

CREATE FUNCTION automerge_heads_ge(a automerge, b automerge) RETURNS boolean
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 5;
COMMENT ON FUNCTION automerge_heads_ge(automerge, automerge) IS 'implementation of *>=';
CREATE OPERATOR *>= (LEFTARG = automerge, RIGHTARG = automerge, FUNCTION = automerge_heads_ge,
  COMMUTATOR = *<=, NEGATOR = *<, RESTRICT = scalargesel, JOIN = scalargejoinsel);
COMMENT ON OPERATOR *>= (automerge, automerge) IS 'heads sort after, or are the same';

CREATE FUNCTION automerge_heads_cmp(a automerge, b automerge) RETURNS integer
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 5;
COMMENT ON FUNCTION automerge_heads_cmp(automerge, automerge) IS 'B-tree support';

CREATE OPERATOR CLASS automerge_heads_ops DEFAULT FOR TYPE automerge USING btree AS
  OPERATOR 1 *<, OPERATOR 2 *<=, OPERATOR 3 *=, OPERATOR 4 *>=, OPERATOR 5 *>,
  FUNCTION 1 automerge_heads_cmp(automerge, automerge);
COMMENT ON OPERATOR CLASS automerge_heads_ops USING btree IS 'orders documents by their heads';
COMMENT ON OPERATOR FAMILY automerge_heads_ops USING btree IS 'orders documents by their heads';

CREATE FUNCTION automerge_heads_hash(doc automerge) RETURNS integer
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 5;
COMMENT ON FUNCTION automerge_heads_hash(automerge) IS 'hash support';

CREATE FUNCTION automerge_heads_hash_extended(doc automerge, seed bigint) RETURNS bigint
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 5;
COMMENT ON FUNCTION automerge_heads_hash_extended(automerge, bigint) IS 'hash support';

CREATE OPERATOR CLASS automerge_heads_ops DEFAULT FOR TYPE automerge USING hash AS
  OPERATOR 1 *=,
  FUNCTION 1 automerge_heads_hash(automerge),
  FUNCTION 2 automerge_heads_hash_extended(automerge, bigint);
COMMENT ON OPERATOR CLASS automerge_heads_ops USING hash IS 'hashes documents by their heads';
COMMENT ON OPERATOR FAMILY automerge_heads_ops USING hash IS 'hashes documents by their heads';

-- For pg_automerge_store, which may be installed by a role that cannot declare C functions

CREATE FUNCTION automerge_merge_log(doc automerge, changes bytea) RETURNS automerge
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 200;
COMMENT ON FUNCTION automerge_merge_log(automerge, bytea)
  IS 'internal: merge changes that this version or an earlier one has accepted';

CREATE FUNCTION automerge_change_ids(doc automerge, since_heads text[]) RETURNS TABLE(hash text, actor text)
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 500;
COMMENT ON FUNCTION automerge_change_ids(automerge, text[])
  IS 'internal: automerge_changes_meta without the text that an encoding may lack';

CREATE FUNCTION automerge_seal(doc automerge) RETURNS automerge
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 20;
COMMENT ON FUNCTION automerge_seal(automerge) IS 'internal: fill in the checksum that a variable does without';

-- Default privileges may have withheld these from roles that use the store today.
DO $$
DECLARE
  model CONSTANT pg_catalog.pg_proc := (SELECT p FROM pg_catalog.pg_proc p WHERE oid = 'merge(automerge, bytea)'::regprocedure::oid);
  added record;
  grantee text;
BEGIN
  FOR added IN
    SELECT oid::regprocedure AS name, proacl FROM pg_catalog.pg_proc
    WHERE pronamespace = model.pronamespace AND oid IN (
      'automerge_fits_jsonb(automerge)'::regprocedure::oid, 'automerge_merge_log(automerge, bytea)'::regprocedure::oid,
      'automerge_change_ids(automerge, text[])'::regprocedure::oid, 'automerge_seal(automerge)'::regprocedure::oid)
  LOOP
    CONTINUE WHEN added.proacl IS NULL;  -- everyone may call it
    FOR grantee IN
      SELECT CASE acl.grantee WHEN 0::oid THEN 'PUBLIC' ELSE acl.grantee::regrole::text END
      FROM pg_catalog.aclexplode(coalesce(model.proacl, pg_catalog.acldefault('f'::"char", model.proowner))) acl
    LOOP
      EXECUTE 'GRANT EXECUTE ON FUNCTION '::text || added.name::text || ' TO '::text || grantee;
    END LOOP;
  END LOOP;
END $$;

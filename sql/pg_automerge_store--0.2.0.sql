\echo Use "CREATE EXTENSION pg_automerge_store CASCADE" to load this file. \quit

-- The tables of the built-in store, the names of the store's functions, and attach(). The work is done in pg_automerge:
-- src/postgres/store/collection.h has the rules that hold the tables together.
--
-- No literal has a backslash, since the caller's standard_conforming_strings decides what that means.

DO $$
BEGIN
  IF (SELECT extversion FROM pg_catalog.pg_extension WHERE extname = 'pg_automerge'::name) = '0.1.0'::text THEN
    RAISE object_not_in_prerequisite_state USING
      MESSAGE = 'pg_automerge_store 0.2.0 needs pg_automerge 0.2.0',
      HINT = 'First run ALTER EXTENSION pg_automerge UPDATE.';
  END IF;
END $$;

-- The schema may exist already, as in a restore. Whoever can create objects in it could have them run by this
-- script, and by every caller.
DO $$
DECLARE
  store CONSTANT oid := 'automerge_store'::pg_catalog.regnamespace;
  namespaces CONSTANT oid := 'pg_catalog.pg_namespace'::pg_catalog.regclass;
  extensions CONSTANT oid := 'pg_catalog.pg_extension'::pg_catalog.regclass;
BEGIN
  ALTER SCHEMA automerge_store OWNER TO CURRENT_USER;
  IF EXISTS (SELECT FROM pg_catalog.pg_depend WHERE refclassid = namespaces AND refobjid = store AND classid <> extensions)
    OR EXISTS (
      SELECT FROM pg_catalog.pg_namespace, pg_catalog.aclexplode(nspacl)
      WHERE oid = store AND grantee <> nspowner AND privilege_type = 'CREATE'::text)
  THEN
    RAISE object_not_in_prerequisite_state USING
      MESSAGE = 'schema "automerge_store" must be empty, and no other role may create objects in it';
  END IF;
END $$;

-- Tables
--
-- They have no foreign keys, because a parallel restore loads an extension's tables in any order.

-- Apart from `folded`, so that a keystroke never has the user's index expressions evaluated.
CREATE TABLE state (
  id text PRIMARY KEY CONSTRAINT id_has_1_to_256_bytes CHECK (octet_length(id) BETWEEN 1 AND 256),
  heads text[] NOT NULL DEFAULT '{}',
  has_log boolean NOT NULL DEFAULT false,
  created_at timestamptz NOT NULL DEFAULT now(),
  updated_at timestamptz NOT NULL DEFAULT now(),
  removed_at timestamptz
) WITH (fillfactor = 70);
CREATE INDEX state_with_log ON state (id) WHERE has_log;
COMMENT ON TABLE state IS 'a row for each id, which is a tombstone if removed_at is set';

CREATE TABLE folded (
  id text PRIMARY KEY,
  doc automerge NOT NULL
);
COMMENT ON TABLE folded IS 'documents without their logs: index this table, but query the view documents';

-- Every read of a log merges it into the folded row, and pglz would take longer than that.
DO $$
BEGIN
  ALTER TABLE folded ALTER doc SET COMPRESSION lz4;
EXCEPTION WHEN feature_not_supported THEN
  ALTER TABLE folded ALTER doc SET STORAGE external;
END $$;

CREATE TABLE log (
  id text,
  change_count bigint,  -- of the document, with this entry
  changes bytea NOT NULL,
  PRIMARY KEY (id, change_count)
);
COMMENT ON TABLE log IS 'edits that have yet to be folded';

CREATE TABLE orphans (
  id text,
  hash text NOT NULL,
  actor text,
  seq bigint,
  start_op bigint NOT NULL,
  deps text[] NOT NULL,
  change bytea NOT NULL,
  received_at timestamptz NOT NULL DEFAULT now(),
  PRIMARY KEY (id, actor, seq)
);
COMMENT ON TABLE orphans IS 'changes that wait for their dependencies';

CREATE TABLE rejected (
  id text,
  hash text,
  change bytea NOT NULL,
  error_code text NOT NULL,
  error_message text NOT NULL,
  rejected_at timestamptz NOT NULL DEFAULT now(),
  PRIMARY KEY (id, hash)
);
COMMENT ON TABLE rejected IS 'orphans that could not be applied when their turn came';

CREATE TABLE key_values (
  key text[] COLLATE "C" PRIMARY KEY,
  value bytea NOT NULL,
  created_at timestamptz NOT NULL DEFAULT clock_timestamp()
);
COMMENT ON TABLE key_values IS 'what a sync server keeps beside its documents, such as sync states';

SELECT pg_catalog.pg_extension_config_dump('state', '');
SELECT pg_catalog.pg_extension_config_dump('folded', '');
SELECT pg_catalog.pg_extension_config_dump('log', '');
SELECT pg_catalog.pg_extension_config_dump('orphans', '');
SELECT pg_catalog.pg_extension_config_dump('rejected', '');
SELECT pg_catalog.pg_extension_config_dump('key_values', '');

-- Unlogged, and not dumped: a save makes a document's summary again if it is missing.
CREATE UNLOGGED TABLE summary (
  id text COLLATE "C",
  key bytea,
  content bytea NOT NULL,
  PRIMARY KEY (id, key)
) WITH (fillfactor = 50, toast_tuple_target = 8160);
ALTER TABLE summary ALTER content SET STORAGE external;
COMMENT ON TABLE summary IS 'what a save needs to know of a document, in pages';

-- Documents
--
-- These bodies are bound now. So pg_automerge may move to another schema, and nothing else in its schema can stand
-- in for its functions.

CREATE FUNCTION save(id text, changes bytea, revive boolean DEFAULT false, of regclass DEFAULT NULL,
    notify boolean DEFAULT true) RETURNS automerge_saved
  RETURN automerge_store_save(id, changes, revive, of, notify);
COMMENT ON FUNCTION save IS 'validate and store a save, changes or bundles, in any order';

CREATE FUNCTION document(id text, of regclass DEFAULT NULL) RETURNS automerge
  STABLE PARALLEL RESTRICTED RETURN automerge_store_document(id, of);
COMMENT ON FUNCTION document IS 'the document with every edit saved so far, or NULL';

CREATE FUNCTION lock(id text, of regclass DEFAULT NULL) RETURNS automerge
  RETURN automerge_store_lock(id, of);
COMMENT ON FUNCTION lock IS 'the document, which nobody else can now edit until this transaction ends';

CREATE FUNCTION load(id text, of regclass DEFAULT NULL) RETURNS bytea
  STABLE PARALLEL RESTRICTED RETURN automerge_store_document(id, of)::bytea;
COMMENT ON FUNCTION load IS 'a save of the document, or NULL';

CREATE FUNCTION changes_since(id text, heads text[], of regclass DEFAULT NULL) RETURNS bytea
  STABLE PARALLEL RESTRICTED RETURN automerge_store_changes_since(id, heads, of);
COMMENT ON FUNCTION changes_since IS 'the changes that a replica at these heads lacks, or NULL';

CREATE FUNCTION heads(ids text[], of regclass DEFAULT NULL) RETURNS TABLE (id text, heads text[], removed boolean)
  STABLE PARALLEL RESTRICTED BEGIN ATOMIC SELECT * FROM automerge_store_heads(ids, of); END;
COMMENT ON FUNCTION heads IS 'how far each of these documents has got';

CREATE FUNCTION announce(ids text[], of regclass DEFAULT NULL) RETURNS void
  BEGIN ATOMIC SELECT automerge_store_announce(ids, of); END;
COMMENT ON FUNCTION announce IS 'send the notifications that saves have left out';

CREATE FUNCTION sync_receive(id text, state bytea, message bytea, of regclass DEFAULT NULL, notify boolean DEFAULT true)
  RETURNS bytea RETURN automerge_store_sync_receive(id, state, message, of, notify);
COMMENT ON FUNCTION sync_receive IS 'save the changes of a sync message, and give the new state of its peer';

CREATE FUNCTION sync_generate(id text, state bytea, of regclass DEFAULT NULL) RETURNS automerge_sync_step
  STABLE PARALLEL RESTRICTED RETURN automerge_store_sync_generate(id, state, of);
COMMENT ON FUNCTION sync_generate IS 'the next sync message for a peer, if it is owed one';

CREATE FUNCTION _sync_answer(id text, question bytea, of regclass DEFAULT NULL) RETURNS bytea
  STABLE PARALLEL RESTRICTED RETURN automerge_store_sync_answer(id, question, of);
COMMENT ON FUNCTION _sync_answer IS 'internal: a sync message for pg_automerge_sync, or NULL if there is no document';

CREATE FUNCTION fold(id text, of regclass DEFAULT NULL) RETURNS boolean
  RETURN automerge_store_fold(id, of);
COMMENT ON FUNCTION fold(text, regclass) IS 'fold the log of a document into its row; false if it has none';

CREATE FUNCTION fold(idle interval DEFAULT '0', max_documents integer DEFAULT 50, of regclass DEFAULT NULL)
  RETURNS integer RETURN automerge_store_fold_idle(idle, max_documents, of);
COMMENT ON FUNCTION fold(interval, integer, regclass) IS 'fold documents that have been idle this long, and count them';

CREATE FUNCTION remove(id text, of regclass DEFAULT NULL) RETURNS boolean
  RETURN automerge_store_remove(id, of);
COMMENT ON FUNCTION remove IS 'delete a document and leave a tombstone; false if there was no document';

-- Each arm of the union scans one table and has no WHERE of its own. Only then does the planner hand it join
-- conditions as well as filters.
CREATE VIEW documents WITH (security_invoker) AS
SELECT id, doc, heads, created_at, updated_at
FROM (
  SELECT id, doc, NOT EXISTS (SELECT FROM state WHERE state.id = folded.id AND has_log) AS is_current
  FROM folded
  UNION ALL
  SELECT id, automerge_store_built_in(id), has_log
  FROM state
) AS versions
LEFT JOIN state USING (id)
WHERE is_current AND automerge_store_is_usable();
COMMENT ON VIEW documents IS 'every document, with every edit saved so far';

-- Keys and values

CREATE FUNCTION put_value(key text[], value bytea, overwrite boolean DEFAULT true, of regclass DEFAULT NULL)
  RETURNS void BEGIN ATOMIC SELECT automerge_store_put_value(key, value, overwrite, of); END;
COMMENT ON FUNCTION put_value IS 'store a value, unless it is a sync state of a removed document';

CREATE FUNCTION values_under(prefix text[], of regclass DEFAULT NULL) RETURNS SETOF key_values
  STABLE PARALLEL RESTRICTED BEGIN ATOMIC SELECT * FROM automerge_store_values_under(prefix, of); END;
COMMENT ON FUNCTION values_under IS 'the values whose keys start with a prefix';

CREATE FUNCTION remove_values(prefix text[], of regclass DEFAULT NULL) RETURNS void
  BEGIN ATOMIC SELECT automerge_store_remove_values(prefix, of); END;
COMMENT ON FUNCTION remove_values IS 'delete the values whose keys start with a prefix';

CREATE FUNCTION remove_value(key text[], of regclass DEFAULT NULL) RETURNS void
  BEGIN ATOMIC SELECT automerge_store_remove_value(key, of); END;
COMMENT ON FUNCTION remove_value IS 'delete the value of one key';

-- The functions below keep this path.
SET LOCAL search_path = automerge_store, pg_temp;

-- Ids

-- Any role can listen, and to automerge-repo an id is the key to its document.
CREATE FUNCTION digest(id text) RETURNS text
  IMMUTABLE STRICT PARALLEL SAFE RETURN encode(sha256(convert_to(id, getdatabaseencoding())), 'hex');
COMMENT ON FUNCTION digest IS 'the name of a document in notifications';

CREATE INDEX state_by_digest ON state USING hash (digest(id));

-- A random UUID and four bytes of checksum, in base 58, with a "1" for each zero byte at the start.
CREATE FUNCTION new_id() RETURNS text
  LANGUAGE plpgsql PARALLEL SAFE SET search_path FROM CURRENT
AS $$
DECLARE
  alphabet CONSTANT text := '123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz';
  uuid CONSTANT bytea := uuid_send(gen_random_uuid());
  bytes CONSTANT bytea := uuid || substr(sha256(sha256(uuid)), 1, 4);
  number numeric := 0;
  digits text := '';
BEGIN
  FOR i IN 0..length(bytes) - 1 LOOP
    number := number * 256 + get_byte(bytes, i);
  END LOOP;
  WHILE number > 0 LOOP
    digits := substr(alphabet, (number % 58)::integer + 1, 1) || digits;
    number := div(number, 58);
  END LOOP;
  RETURN repeat('1', length(bytes) - length(ltrim(bytes, decode('00', 'hex')))) || digits;
END $$;
COMMENT ON FUNCTION new_id IS 'a random id that automerge-repo accepts';

-- Live tables

CREATE FUNCTION _home() RETURNS regnamespace
  STABLE RETURN (SELECT extnamespace FROM pg_extension WHERE extname = 'pg_automerge');
COMMENT ON FUNCTION _home IS 'internal: the schema of pg_automerge';

CREATE FUNCTION _argument_of(relation regclass, trigger_name text) RETURNS jsonb
  STABLE RETURN (
    SELECT convert_from(rtrim(tgargs, decode('00', 'hex')), getdatabaseencoding())::jsonb
    FROM pg_trigger WHERE tgrelid = relation AND tgname = trigger_name AND tgnargs = 1);
COMMENT ON FUNCTION _argument_of IS 'internal: the JSON that a trigger is given';

CREATE FUNCTION _attached_columns(live regclass) RETURNS TABLE (name text, kind text, key text)
  STABLE
BEGIN ATOMIC
  SELECT attname::text, entry->>'kind', entry->>'key'
  FROM pg_trigger, jsonb_array_elements(_argument_of(live, tgname)->'columns') WITH ORDINALITY AS entries (entry, place), pg_attribute
  WHERE tgrelid = live AND tgname = 'automerge_columns' AND (attrelid, attnum) = (live, tgattr[place - 1]);
END;
COMMENT ON FUNCTION _attached_columns IS 'internal: the columns that attach() was given, if the table is attached';

CREATE FUNCTION _parts(live regclass) RETURNS TABLE (name text, relation regclass)
  STABLE
BEGIN ATOMIC
  SELECT name, tgrelid
  FROM unnest('{state, folded, log, orphans, rejected, key_values, summary}'::text[]) WITH ORDINALITY AS parts (name, place)
  LEFT JOIN pg_trigger ON tgconstrrelid = live AND tgname = 'automerge_part_' || name
  ORDER BY place;
END;
COMMENT ON FUNCTION _parts IS 'internal: the tables behind a live table, where it has them';

-- A restore may number the columns anew, and changes this.
CREATE FUNCTION _identity_of(live regclass) RETURNS text
  STABLE RETURN format('%s/%s', (pg_control_system()).system_identifier, live::oid);
COMMENT ON FUNCTION _identity_of IS 'internal: tells a table from its restored copies';

-- While it is detached, a column may be renamed, or dropped for another of its name.
CREATE FUNCTION _former_columns(live regclass) RETURNS TABLE (name text, kind text, key text)
  STABLE
BEGIN ATOMIC
  SELECT * FROM _attached_columns(live)
  UNION ALL
  SELECT attname::text, kind, key
  FROM _parts(live) AS part,
    jsonb_to_recordset(_argument_of(relation, 'automerge_part_state'))
      AS remembered (name text, kind text, key text, number smallint, origin text),
    pg_attribute
  WHERE part.name = 'state' AND NOT EXISTS (SELECT FROM _attached_columns(live)) AND attrelid = live AND NOT attisdropped
    AND CASE origin WHEN _identity_of(live) THEN attnum = number ELSE attname = remembered.name END;
END;
COMMENT ON FUNCTION _former_columns IS 'internal: the columns that are attached, or were at detach()';

-- `argument` outlasts detach().
CREATE FUNCTION _link_part(live regclass, name text, part regclass, argument jsonb DEFAULT NULL) RETURNS void
  LANGUAGE plpgsql SET search_path FROM CURRENT SET client_min_messages = warning
AS $$
BEGIN
  EXECUTE format('DROP TRIGGER IF EXISTS %I ON %s', 'automerge_part_' || name, part);
  EXECUTE format(
    'CREATE CONSTRAINT TRIGGER %I AFTER UPDATE OF %I ON %s FROM %s FOR EACH ROW WHEN (false)
     EXECUTE FUNCTION %s.automerge_live_trigger(%s)',
    'automerge_part_' || name, CASE name WHEN 'key_values' THEN 'key' ELSE 'id' END, part, live, _home(), quote_literal(argument));
END $$;
COMMENT ON FUNCTION _link_part IS 'internal: mark a table as a part of a live table';

-- As the table of that name above, but orphans also say who sent them.
CREATE FUNCTION _create_part(live regclass, name text) RETURNS void
  LANGUAGE plpgsql SET search_path FROM CURRENT
AS $$
DECLARE
  model CONSTANT pg_class := (SELECT c FROM pg_class c WHERE oid = live);
  stem text := model.relname;
  suffix text := '_automerge_' || name;
  rivals integer := 0;
  part text;
  grantee text;
BEGIN
  LOOP
    WHILE octet_length(stem || suffix) > current_setting('max_identifier_length')::integer LOOP
      stem := left(stem, -1);
    END LOOP;
    part := format('%s.%I', model.relnamespace::regnamespace, stem || suffix);
    EXIT WHEN to_regclass(part) IS NULL;
    rivals := rivals + 1;
    suffix := '_automerge_' || name || rivals;
  END LOOP;

  EXECUTE format(CASE name
    WHEN 'state' THEN $sql$
      CREATE TABLE %1$s (
        id text COLLATE "C" PRIMARY KEY CONSTRAINT id_has_1_to_256_bytes CHECK (octet_length(id) BETWEEN 1 AND 256),
        heads text[] NOT NULL DEFAULT '{}', has_log boolean NOT NULL DEFAULT false,
        created_at timestamptz NOT NULL DEFAULT now(), updated_at timestamptz NOT NULL DEFAULT now(), removed_at timestamptz
      ) WITH (fillfactor = 70);
      CREATE INDEX ON %1$s (id) WHERE has_log $sql$
    WHEN 'folded' THEN $sql$
      CREATE TABLE %1$s (id text COLLATE "C" PRIMARY KEY, doc %2$s.automerge NOT NULL) $sql$
    WHEN 'log' THEN $sql$
      CREATE TABLE %1$s (id text COLLATE "C", change_count bigint, changes bytea NOT NULL, PRIMARY KEY (id, change_count)) $sql$
    WHEN 'orphans' THEN $sql$
      CREATE TABLE %1$s (
        id text COLLATE "C", hash text NOT NULL, actor text COLLATE "C", seq bigint, start_op bigint NOT NULL,
        deps text[] NOT NULL, change bytea NOT NULL, received_at timestamptz NOT NULL DEFAULT now(),
        sender text[] NOT NULL, seal bytea, PRIMARY KEY (id, actor, seq, seal)) $sql$
    WHEN 'rejected' THEN $sql$
      CREATE TABLE %1$s (
        id text COLLATE "C", hash text, change bytea NOT NULL, error_code text NOT NULL, error_message text NOT NULL,
        rejected_at timestamptz NOT NULL DEFAULT now(), PRIMARY KEY (id, hash)) $sql$
    WHEN 'key_values' THEN $sql$
      CREATE TABLE %1$s (
        key text[] COLLATE "C" PRIMARY KEY, value bytea NOT NULL, created_at timestamptz NOT NULL DEFAULT clock_timestamp()) $sql$
    WHEN 'summary' THEN $sql$
      CREATE UNLOGGED TABLE %1$s (id text COLLATE "C", key bytea, content bytea NOT NULL, PRIMARY KEY (id, key))
        USING heap WITH (fillfactor = 50, toast_tuple_target = 8160);
      ALTER TABLE %1$s ALTER content SET STORAGE external $sql$
    END, part, _home());
  IF name = 'folded' THEN
    BEGIN
      EXECUTE format('ALTER TABLE %s ALTER doc SET COMPRESSION lz4', part);
    EXCEPTION WHEN feature_not_supported THEN
      EXECUTE format('ALTER TABLE %s ALTER doc SET STORAGE external', part);
    END;
  END IF;

  FOR grantee IN
    SELECT DISTINCT CASE acl.grantee WHEN 0 THEN 'PUBLIC' ELSE acl.grantee::regrole::text END
    FROM pg_class, aclexplode(relacl) acl WHERE oid = part::regclass AND acl.grantee <> relowner
  LOOP
    EXECUTE format('REVOKE ALL ON %s FROM %s', part, grantee);
  END LOOP;
  EXECUTE format('COMMENT ON TABLE %s IS %L', part, 'internal: holds the documents of a live table');
  EXECUTE format('CREATE TRIGGER automerge_guard BEFORE TRUNCATE ON %s EXECUTE FUNCTION %s.automerge_live_trigger()', part, _home());
  PERFORM _link_part(live, name, part::regclass);
END $$;
COMMENT ON FUNCTION _create_part IS 'internal: make one of the tables behind a live table';

CREATE FUNCTION _drop_triggers(live regclass) RETURNS void
  LANGUAGE plpgsql SET search_path FROM CURRENT
AS $$
DECLARE
  old record;
BEGIN
  FOR old IN
    SELECT tgname, tgrelid::regclass FROM pg_trigger
    WHERE tgrelid IN (SELECT live UNION SELECT relid FROM pg_partition_tree(live)) AND tgparentid = 0
      AND tgfoid = format('%s.automerge_live_trigger', _home())::regproc
  LOOP
    EXECUTE format('DROP TRIGGER %I ON %s', old.tgname, old.tgrelid);
  END LOOP;
END $$;
COMMENT ON FUNCTION _drop_triggers IS 'internal: take the triggers off a live table';

CREATE FUNCTION _lock_own_table(live regclass) RETURNS void
  LANGUAGE plpgsql SET search_path FROM CURRENT
AS $$
DECLARE
  model CONSTANT pg_class := (SELECT c FROM pg_class c WHERE oid = live);
BEGIN
  IF live IS NULL THEN
    RAISE null_value_not_allowed USING MESSAGE = 'table must not be NULL';
  ELSIF model.relkind NOT IN ('r', 'p') IS NOT FALSE OR model.relpersistence <> 'p' OR model.relispartition
    OR model.relkind = 'r' AND EXISTS (SELECT FROM pg_inherits WHERE live IN (inhrelid, inhparent))
  THEN
    RAISE wrong_object_type USING
      MESSAGE = format('%s cannot be a live table', live),
      DETAIL = 'That takes a logged table, ordinary or partitioned, which is no partition and takes no part in inheritance.';
  ELSIF NOT pg_has_role(model.relowner, 'USAGE') THEN
    RAISE insufficient_privilege USING MESSAGE = format('must be owner of table %s', model.relname);
  END IF;
  EXECUTE format('LOCK TABLE %s', live);
END $$;
COMMENT ON FUNCTION _lock_own_table IS 'internal: check that the caller may attach or detach a table';

CREATE FUNCTION _check_column(live regclass, kind text, name text, uses bigint) RETURNS void
  LANGUAGE plpgsql STABLE SET search_path FROM CURRENT
AS $$
DECLARE
  attribute CONSTANT pg_attribute :=
    (SELECT a FROM pg_attribute a WHERE attrelid = live AND attname = name AND attnum > 0 AND NOT attisdropped);
  base regtype := attribute.atttypid;
  problem text;
BEGIN
  IF base IS NULL THEN
    RAISE undefined_column USING MESSAGE = format('column "%s" of table %s does not exist', name, live);
  END IF;
  WHILE (SELECT typtype = 'd' FROM pg_type WHERE oid = base) LOOP
    base := (SELECT typbasetype FROM pg_type WHERE oid = base);
  END LOOP;
  problem := CASE
    WHEN uses > 1 THEN 'is named more than once, or has the key of another'
    WHEN attribute.attgenerated <> '' OR (attribute.attidentity = 'a' AND kind <> 'id') THEN 'is generated'
    WHEN kind = 'edited_at' AND base <> 'timestamptz'::regtype THEN 'must be a timestamptz'
    WHEN kind <> 'id' THEN NULL
    WHEN base <> ALL ('{text, varchar, uuid, smallint, integer, bigint}'::regtype[]) THEN 'must be text, a uuid or an integer'
    WHEN EXISTS (SELECT FROM pg_collation WHERE oid = attribute.attcollation AND NOT collisdeterministic)
      THEN 'must have a deterministic collation'
    WHEN NOT EXISTS (SELECT FROM pg_index WHERE indrelid = live AND attribute.attnum = ANY (indkey)) THEN 'must be indexed'
  END;
  IF problem IS NOT NULL THEN
    RAISE invalid_parameter_value USING MESSAGE = format('%s column "%s" of table %s %s', kind, name, live, problem);
  END IF;
END $$;
COMMENT ON FUNCTION _check_column IS 'internal: refuse a column that cannot play its part';

-- After the documents, which automerge_live_reconcile() copies.
CREATE FUNCTION _finish_adopting(live regclass) RETURNS void
  LANGUAGE plpgsql SET search_path FROM CURRENT
AS $$
DECLARE
  part record;
BEGIN
  FOR part IN SELECT * FROM _parts(live) WHERE name IN ('state', 'rejected', 'key_values') LOOP
    -- With FORCE ROW LEVEL SECURITY even the owner could not write there. automerge_live_align() puts it back.
    EXECUTE format('ALTER TABLE %s NO FORCE ROW LEVEL SECURITY', part.relation);
    EXECUTE format('INSERT INTO %s SELECT * FROM %I %s ON CONFLICT DO NOTHING', part.relation, part.name,
      CASE part.name WHEN 'state' THEN 'WHERE removed_at IS NOT NULL' END);
  END LOOP;
  EXECUTE format('SELECT %s.automerge_live_align($1, true)', _home()) USING live;
  TRUNCATE state, folded, log, orphans, rejected, key_values, summary;
END $$;
COMMENT ON FUNCTION _finish_adopting IS 'internal: move the rest of the built-in store behind a live table';

CREATE FUNCTION _attach(live regclass, mirror text[], lagging text[], edited_at text, max_bytes bigint, id_column text,
    adopt boolean, callers_path text) RETURNS void
  LANGUAGE plpgsql SET search_path FROM CURRENT
AS $$
DECLARE
  largest_document CONSTANT bigint := 500 * 1024 * 1024;
  former_id CONSTANT text := (SELECT name FROM _former_columns(live) WHERE kind = 'id');
  is_attached boolean;
  wanted record;
  names text[] := '{}';
  columns jsonb := '[]';
  row_wins text[] := '{}';
  document_wins text[] := '{}';
  part record;
BEGIN
  PERFORM _lock_own_table(live);
  is_attached := EXISTS (SELECT FROM _attached_columns(live));
  IF max_bytes <= 0 THEN
    RAISE invalid_parameter_value USING MESSAGE = 'max_bytes must be positive';
  END IF;
  IF adopt THEN
    LOCK TABLE state, folded, log, orphans, rejected, key_values;
    IF EXISTS (SELECT FROM _parts(live) WHERE row_security_active(name)) THEN
      RAISE insufficient_privilege USING MESSAGE = 'row-level security hides documents of the built-in store from this role';
    END IF;
  END IF;

  IF id_column <> former_id THEN
    RAISE invalid_parameter_value USING
      MESSAGE = format('the documents of %s are known by column "%s"', live, former_id),
      HINT = 'To start over, first call automerge_store.detach(.., drop_documents => true).';
  ELSIF id_column IS NULL AND former_id IS NULL AND EXISTS (SELECT FROM _parts(live) WHERE relation IS NOT NULL) THEN
    RAISE invalid_parameter_value USING
      MESSAGE = format('the column by which the documents of %s were known is gone', live),
      HINT = 'Pass id_column. Documents whose ids it lacks are removed.';
  END IF;
  id_column := coalesce(id_column, former_id,
    (SELECT attname FROM pg_index JOIN pg_attribute ON (attrelid, attnum) = (indrelid, indkey[0])
     WHERE indrelid = live AND indisprimary AND indnkeyatts = 1),
    'id');
  -- A column that was renamed keeps its key, by which clients know it.
  FOR wanted IN
    SELECT given.kind, old.kind AS old_kind, name, coalesce(old.key, name) AS key,
      count(*) OVER (PARTITION BY coalesce(old.key, name)) AS uses
    FROM (
      SELECT 'id', id_column UNION ALL SELECT 'mirror', unnest(mirror) UNION ALL SELECT 'lagging', unnest(lagging)
      UNION ALL SELECT 'edited_at', edited_at WHERE edited_at IS NOT NULL
    ) AS given (kind, name)
    LEFT JOIN _former_columns(live) AS old USING (name)
  LOOP
    PERFORM _check_column(live, wanted.kind, wanted.name, wanted.uses);
    names := names || quote_ident(wanted.name);
    columns := columns || jsonb_build_object('kind', wanted.kind, 'key', wanted.key);
    -- Columns that were current when the triggers last ran have only been written since.
    IF wanted.old_kind = 'lagging' AND is_attached THEN
      document_wins := document_wins || wanted.key;
    ELSIF wanted.old_kind IN ('mirror', 'lagging') THEN
      row_wins := row_wins || wanted.key;
    END IF;
  END LOOP;

  -- With no policy, a grant on a part gives nothing: not one on all tables, nor a default privilege in a restore.
  PERFORM _create_part(live, name) FROM _parts(live) WHERE relation IS NULL;
  FOR part IN SELECT * FROM _parts(live) LOOP
    EXECUTE format('ALTER TABLE %s ENABLE ROW LEVEL SECURITY', part.relation);
  END LOOP;
  EXECUTE format('SELECT %s.automerge_live_align($1, true)', _home()) USING live;

  IF is_attached THEN
    PERFORM fold(idle => '-1 day', max_documents => 2147483647, of => live);
  END IF;

  -- Triggers fire in the order of their names. Ours come last before a write, and first after it.
  PERFORM _drop_triggers(live);
  EXECUTE format(
    'CREATE TRIGGER automerge_columns AFTER UPDATE OF %3$s ON %1$s WHEN (ARRAY[%4$s] IS NULL)
       EXECUTE FUNCTION %2$s.automerge_live_trigger(%5$L);
     CREATE TRIGGER zz_automerge_before BEFORE INSERT OR UPDATE ON %1$s FOR EACH ROW EXECUTE FUNCTION %2$s.automerge_live_trigger();
     CREATE TRIGGER _automerge_after AFTER INSERT OR UPDATE OR DELETE ON %1$s FOR EACH ROW EXECUTE FUNCTION %2$s.automerge_live_trigger()',
    live, _home(), array_to_string(names, ', '), (SELECT string_agg(format('%L::regclass', relation), ', ') FROM _parts(live)),
    jsonb_build_object('max_bytes', least(max_bytes, largest_document), 'search_path', callers_path, 'columns', columns));
  EXECUTE format('SELECT %s.automerge_live_align($1, true)', _home()) USING live;
  EXECUTE format('SELECT %s.automerge_live_reconcile($1, $2, $3, $4, false)', _home())
    USING live, row_wins, document_wins, adopt IS TRUE;
  IF adopt THEN
    PERFORM _finish_adopting(live);
  END IF;
END $$;
COMMENT ON FUNCTION _attach IS 'internal: attach, on a path that the caller cannot choose';

CREATE FUNCTION attach(of regclass, mirror text[] DEFAULT '{}', lagging text[] DEFAULT '{}', edited_at text DEFAULT NULL,
    max_bytes bigint DEFAULT NULL, id_column text DEFAULT NULL, adopt boolean DEFAULT false) RETURNS void
BEGIN ATOMIC
  SELECT _attach(of, mirror, lagging, edited_at, max_bytes, id_column, adopt, current_setting('search_path'));
END;
COMMENT ON FUNCTION attach IS 'put a document behind each row of a table, or change its options';

CREATE FUNCTION detach(of regclass, drop_documents boolean DEFAULT false) RETURNS void
  LANGUAGE plpgsql SET search_path FROM CURRENT
AS $$
DECLARE
  live ALIAS FOR $1;
  is_attached boolean;
BEGIN
  PERFORM _lock_own_table(live);
  is_attached := EXISTS (SELECT FROM _attached_columns(live));
  IF NOT is_attached AND NOT (drop_documents IS TRUE AND EXISTS (SELECT FROM _parts(live) WHERE relation IS NOT NULL)) THEN
    RAISE wrong_object_type USING MESSAGE = format('%s is not a live table', live);
  ELSIF is_attached THEN
    PERFORM fold(idle => '-1 day', max_documents => 2147483647, of => live);
    IF drop_documents IS NOT TRUE THEN
      -- The next attach() takes the columns for the truth, so none may be behind.
      EXECUTE format('SELECT %s.automerge_live_reconcile($1, $2, $3, false, true)', _home())
        USING live, ARRAY(SELECT key FROM _attached_columns(live) WHERE kind = 'mirror'),
          ARRAY(SELECT key FROM _attached_columns(live) WHERE kind = 'lagging');
    END IF;
    PERFORM _link_part(live, name, relation, (
      SELECT jsonb_agg(to_jsonb(attached) || jsonb_build_object('number', attnum, 'origin', _identity_of(live)))
      FROM _attached_columns(live) AS attached JOIN pg_attribute ON (attrelid, attname) = (live, attached.name)))
    FROM _parts(live) WHERE name = 'state';
    PERFORM _drop_triggers(live);
  END IF;

  IF drop_documents THEN
    EXECUTE (SELECT 'DROP TABLE ' || string_agg(relation::text, ', ') FROM _parts(live));
    RAISE NOTICE 'the documents of % were dropped', live;
  ELSE
    RAISE NOTICE USING
      MESSAGE = format('the documents of %s are kept in %s', live, (SELECT relation FROM _parts(live) WHERE name = 'folded')),
      HINT = 'attach() takes them up again, and detach(.., drop_documents => true) drops them.';
  END IF;
END $$;
COMMENT ON FUNCTION detach IS 'make a live table an ordinary one again';

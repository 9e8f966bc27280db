\echo Use "CREATE EXTENSION pg_automerge_store CASCADE" to load this file. \quit

-- A document is its row in `folded` plus its rows in `log`. Two invariants hold everything together:
--   1. Whoever writes any row of a document first locks its row in `state`, and updates it. So writers take
--      turns, and one with an old snapshot fails with 40001.
--   2. A log has been merged into its folded row, as one batch, before it commits. So reading cannot fail,
--      unless the memory limit has been lowered since.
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

-- Every save reads the folded row, and pglz would take longer than the merge.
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

-- pg_automerge's functions
--
-- PL/pgSQL looks names up as it runs, but these bodies are bound now. So pg_automerge may move to another
-- schema, and nothing else in its schema can stand in for a built-in function.

CREATE FUNCTION _merge(doc automerge, changes bytea) RETURNS automerge
  IMMUTABLE PARALLEL SAFE RETURN merge(doc, changes);
CREATE FUNCTION _merge_partial(INOUT doc automerge, changes bytea, OUT pending bytea, OUT missing text[])
  IMMUTABLE PARALLEL SAFE BEGIN ATOMIC SELECT * FROM automerge_merge_partial(doc, changes); END;
CREATE FUNCTION _heads(doc automerge) RETURNS text[]
  IMMUTABLE PARALLEL SAFE RETURN automerge_heads(doc);
CREATE FUNCTION _change_count(doc automerge) RETURNS bigint
  IMMUTABLE PARALLEL SAFE RETURN automerge_change_count(doc);
CREATE FUNCTION _changes_bytes(doc automerge, since text[]) RETURNS bytea
  IMMUTABLE PARALLEL SAFE RETURN automerge_changes_bytes(doc, since);
CREATE FUNCTION _merge_log(doc automerge, changes bytea) RETURNS automerge
  IMMUTABLE PARALLEL SAFE RETURN automerge_merge_log(doc, changes);
CREATE FUNCTION _change_ids(doc automerge, since text[]) RETURNS TABLE (hash text, actor text)
  IMMUTABLE PARALLEL SAFE BEGIN ATOMIC SELECT * FROM automerge_change_ids(doc, since); END;
CREATE FUNCTION _fits_jsonb(doc automerge) RETURNS boolean
  IMMUTABLE PARALLEL SAFE RETURN automerge_fits_jsonb(doc);
CREATE FUNCTION _seal(doc automerge) RETURNS automerge
  IMMUTABLE PARALLEL SAFE RETURN automerge_seal(doc);
CREATE FUNCTION _empty() RETURNS automerge
  IMMUTABLE PARALLEL SAFE RETURN ''::bytea::automerge;

-- The functions below keep this path.
SET LOCAL search_path = automerge_store, pg_temp;

-- Notifications

-- Any role can listen, and to automerge-repo an id is the key to its document.
CREATE FUNCTION digest(id text) RETURNS text
  IMMUTABLE STRICT PARALLEL SAFE RETURN encode(sha256(convert_to(id, getdatabaseencoding())), 'hex');
COMMENT ON FUNCTION digest IS 'the name of a document in notifications';

CREATE INDEX state_by_digest ON state USING hash (digest(id));

-- Reading

CREATE FUNCTION _logged_changes(id text) RETURNS bytea
  LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE SET search_path FROM CURRENT
AS $$
BEGIN
  RETURN (
    SELECT coalesce(string_agg(changes, '' ORDER BY change_count), '')
    FROM log WHERE log.id = _logged_changes.id
  );
END $$;
COMMENT ON FUNCTION _logged_changes IS 'internal: the log of a document, as one batch';

-- Each arm of the union scans one table and has no WHERE of its own. Only then does the planner hand it join
-- conditions as well as filters.
CREATE VIEW documents WITH (security_invoker) AS
SELECT id, doc, heads, created_at, updated_at
FROM (
  SELECT id, doc, NOT EXISTS (SELECT FROM state WHERE state.id = folded.id AND has_log) AS is_current
  FROM folded
  UNION ALL
  SELECT id, (SELECT _merge_log(doc, _logged_changes(id)) FROM folded WHERE folded.id = state.id), has_log
  FROM state
) AS versions
LEFT JOIN state USING (id)
WHERE is_current;
COMMENT ON VIEW documents IS 'every document, with every edit saved so far';

CREATE FUNCTION load(id text) RETURNS bytea
  LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE SET search_path FROM CURRENT
AS $$
BEGIN
  -- Orphans stay here: they are not validated yet, and an invalid one can make Automerge panic.
  RETURN (SELECT doc::bytea FROM documents WHERE documents.id = load.id);
END $$;
COMMENT ON FUNCTION load IS 'a save of the document, or NULL';

CREATE FUNCTION changes_since(id text, heads text[]) RETURNS bytea
  LANGUAGE plpgsql STABLE STRICT PARALLEL SAFE SET search_path FROM CURRENT
AS $$
BEGIN
  -- A replica that is up to date needs no merge: the empty document gives the same answer.
  RETURN (
    SELECT _changes_bytes(
      CASE WHEN documents.heads <@ changes_since.heads THEN _empty() ELSE doc END, changes_since.heads)
    FROM documents WHERE documents.id = changes_since.id
  );
END $$;
COMMENT ON FUNCTION changes_since IS 'the changes that a replica at these heads lacks, or NULL';

-- One document that jsonb cannot hold would fail every query that scans the view. If it is stored already, its
-- saves pass, so that one of them can mend it.
CREATE FUNCTION _keep_readable(document_id text, doc folded.doc%TYPE, old_doc folded.doc%TYPE, old_log bytea)
  RETURNS void LANGUAGE plpgsql SET search_path FROM CURRENT
AS $$
BEGIN
  IF NOT _fits_jsonb(doc) AND _fits_jsonb(_merge_log(old_doc, old_log)) THEN
    RAISE program_limit_exceeded USING
      MESSAGE = format('document "%s" would be too deep or too large to read as jsonb', document_id),
      DETAIL = 'The limits are 1000 levels and 256 MB.';
  END IF;
END $$;
COMMENT ON FUNCTION _keep_readable IS 'internal: refuse a new version of a document unless queries can read it';

-- Orphans

CREATE FUNCTION _read_uleb(bytes bytea, INOUT at integer, OUT value bigint)
  LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE
AS $$
BEGIN
  value := 0;
  FOR shift IN 0..63 BY 7 LOOP
    value := value | ((get_byte(bytes, at) & 127)::bigint << shift);
    at := at + 1;
    EXIT WHEN get_byte(bytes, at - 1) < 128;
  END LOOP;
END $$;
COMMENT ON FUNCTION _read_uleb IS 'internal: the LEB128 number at an offset, and the offset after it';

-- The chunks come from automerge_merge_partial, which has checked and inflated them. Each is
--   magic (4), checksum (4), type (1), length, dependency count, hashes (32 each), actor length, actor, seq,
--   start_op, ...
-- and its hash covers everything from the type on.
CREATE FUNCTION _split_changes(chunks bytea)
  RETURNS TABLE (hash text, actor text, seq bigint, start_op bigint, deps text[], change bytea)
  LANGUAGE plpgsql IMMUTABLE STRICT PARALLEL SAFE SET search_path FROM CURRENT
AS $$
DECLARE
  start integer := 0;
  field record;
BEGIN
  WHILE start < length(chunks) LOOP
    field := _read_uleb(chunks, start + 9);
    change := substr(chunks, start + 1, field.at + field.value::integer - start);
    hash := encode(sha256(substr(change, 9)), 'hex');
    field := _read_uleb(change, field.at - start);
    deps := '{}';
    FOR i IN 1..field.value LOOP
      deps[i] := encode(substr(change, field.at + 32 * (i - 1) + 1, 32), 'hex');
    END LOOP;
    field := _read_uleb(change, field.at + 32 * cardinality(deps));
    actor := encode(substr(change, field.at + 1, field.value::integer), 'hex');
    field := _read_uleb(change, field.at + field.value::integer);
    seq := field.value;
    start_op := (_read_uleb(change, field.at)).value;
    RETURN NEXT;
    start := start + length(change);
  END LOOP;
END $$;
COMMENT ON FUNCTION _split_changes IS 'internal: a row for each change chunk';

CREATE FUNCTION _keep_orphans(document_id text, pending bytea) RETURNS void
  LANGUAGE plpgsql SET search_path FROM CURRENT
AS $$
DECLARE
  max_changes CONSTANT integer := 10000;
  max_bytes CONSTANT integer := 16 * 1024 * 1024;
  too_many boolean := length(pending) > max_bytes;
  orphan record;
BEGIN
  IF NOT too_many THEN
    FOR orphan IN SELECT * FROM _split_changes(pending) LIMIT max_changes + 1 LOOP
      INSERT INTO orphans
      VALUES (document_id, orphan.hash, orphan.actor, orphan.seq, orphan.start_op, orphan.deps, orphan.change)
      ON CONFLICT DO NOTHING;
      CONTINUE WHEN FOUND;
      -- Raises 22000 unless the two are one change.
      PERFORM _merge_partial(_empty(), change || orphan.change)
      FROM orphans WHERE (id, actor, seq) = (document_id, orphan.actor, orphan.seq);
    END LOOP;
    SELECT count(*) > max_changes OR sum(length(change)) > max_bytes INTO too_many
    FROM orphans WHERE id = document_id;
  END IF;
  IF too_many THEN
    RAISE program_limit_exceeded USING
      MESSAGE = format('too many changes of document "%s" are waiting for their dependencies', document_id),
      DETAIL = format('The limit is %s changes and %s.', max_changes, pg_size_pretty(max_bytes::bigint)),
      HINT = 'Save the missing changes, or the whole document.';
  END IF;
END $$;
COMMENT ON FUNCTION _keep_orphans IS 'internal: keep changes until their dependencies come';

-- A batch that fails is halved until the change at fault stands alone.
CREATE FUNCTION _merge_or_reject(document_id text, doc folded.doc%TYPE, changes bytea[]) RETURNS folded.doc%TYPE
  LANGUAGE plpgsql SET search_path FROM CURRENT
AS $$
DECLARE
  half CONSTANT integer := cardinality(changes) / 2;
  merged folded.doc%TYPE;
BEGIN
  merged := (_merge_partial(doc, (SELECT string_agg(change, '') FROM unnest(changes) AS change))).doc;
  PERFORM _keep_readable(document_id, merged, doc, '');
  RETURN merged;
EXCEPTION WHEN data_exception OR configuration_limit_exceeded OR program_limit_exceeded THEN
  IF half > 0 THEN
    RETURN _merge_or_reject(
      document_id, _merge_or_reject(document_id, doc, changes[:half]), changes[half + 1:]);
  END IF;
  WITH faulty AS (DELETE FROM orphans WHERE id = document_id AND change = changes[1] RETURNING *)
  INSERT INTO rejected SELECT id, hash, change, SQLSTATE, SQLERRM FROM faulty ON CONFLICT DO NOTHING;
  RAISE WARNING 'a change of document "%" was moved to automerge_store.rejected: %', document_id, SQLERRM;
  RETURN doc;
END $$;
COMMENT ON FUNCTION _merge_or_reject IS 'internal: apply orphans, and set aside those that are invalid';

CREATE FUNCTION _apply_orphans(document_id text, doc folded.doc%TYPE, old_heads text[]) RETURNS folded.doc%TYPE
  LANGUAGE plpgsql SET search_path FROM CURRENT
AS $$
DECLARE
  awaited boolean;
  waiting bytea[];
BEGIN
  WHILE _heads(doc) <> old_heads AND EXISTS (SELECT FROM orphans WHERE id = document_id) LOOP
    -- Trying an orphan in vain hashes the whole history, so first see if anything that it may need has come:
    -- a dependency, or its actor's previous change. The statement still sees the rows that it deletes.
    WITH arrived AS MATERIALIZED (SELECT hash, actor FROM _change_ids(doc, old_heads)),
      applied AS (DELETE FROM orphans WHERE id = document_id AND hash IN (SELECT hash FROM arrived))
    SELECT EXISTS (
      SELECT unnest(deps || actor) FROM orphans WHERE id = document_id
      INTERSECT
      SELECT unnest(ARRAY[hash, actor]) FROM arrived
    ) INTO awaited;
    EXIT WHEN NOT awaited;

    -- This order puts dependencies first, so that halving a batch rarely calls for another round.
    waiting := ARRAY(SELECT change FROM orphans WHERE id = document_id ORDER BY start_op, seq);
    EXIT WHEN waiting = '{}';
    old_heads := _heads(doc);
    doc := _merge_or_reject(document_id, doc, waiting);
  END LOOP;
  RETURN doc;
END $$;
COMMENT ON FUNCTION _apply_orphans IS 'internal: a document plus the orphans that its new changes release';

-- Writing

CREATE FUNCTION _lock(document_id text) RETURNS state
  LANGUAGE plpgsql SET search_path FROM CURRENT
AS $$
DECLARE
  locked state;
BEGIN
  IF document_id IS NULL THEN
    RAISE null_value_not_allowed USING MESSAGE = 'document id must not be NULL';
  END IF;
  SELECT * INTO locked FROM state WHERE id = document_id FOR NO KEY UPDATE;
  IF NOT FOUND THEN
    INSERT INTO state (id) VALUES (document_id)
    ON CONFLICT (id) DO UPDATE SET has_log = state.has_log RETURNING * INTO locked;
  END IF;
  RETURN locked;
END $$;
COMMENT ON FUNCTION _lock IS 'internal: lock the state of an id, creating it if need be';

-- A fold rewrites the row, so it waits until that costs each change of the log 3 kB or less.
CREATE FUNCTION _fold_pays(folded_size integer, log_changes bigint, log_size integer) RETURNS boolean
  LANGUAGE sql IMMUTABLE PARALLEL SAFE
  RETURN log_changes * 3072 + log_size >= folded_size;
COMMENT ON FUNCTION _fold_pays IS 'internal: whether a log has grown enough to be folded';

CREATE FUNCTION _write_folded(document_id text, new_doc folded.doc%TYPE) RETURNS void
  LANGUAGE plpgsql SET search_path FROM CURRENT
AS $$
BEGIN
  -- An upsert would compress and write the value twice.
  UPDATE folded SET doc = _seal(new_doc) WHERE id = document_id;
  IF NOT FOUND THEN
    INSERT INTO folded VALUES (document_id, _seal(new_doc));
  END IF;
  DELETE FROM log WHERE id = document_id;
END $$;
COMMENT ON FUNCTION _write_folded IS 'internal: replace the folded row and empty the log';

CREATE FUNCTION save(id text, changes bytea, revive boolean DEFAULT false, OUT heads text[], OUT missing text[])
  LANGUAGE plpgsql SET search_path FROM CURRENT
AS $$
DECLARE
  document_chunk CONSTANT bytea := decode('00', 'hex');
  old CONSTANT state := _lock(id);
  base folded.doc%TYPE;
  base_size integer;
  logged CONSTANT bytea := CASE WHEN old.has_log THEN _logged_changes(id) ELSE '' END;
  merged folded.doc%TYPE;
  pending bytea := '';
  entry bytea;  -- what the log may take, if it is known yet
  released_heads text[];
  log_changes bigint;
  keeps_log boolean := old.has_log;
  is_new boolean;
BEGIN
  IF changes IS NULL THEN
    RAISE null_value_not_allowed USING MESSAGE = 'changes must not be NULL';
  ELSIF old.removed_at IS NOT NULL AND revive IS NOT TRUE THEN
    RAISE object_not_in_prerequisite_state USING
      MESSAGE = format('document "%s" was removed', id),
      HINT = 'To undo that, save the whole document with revive => true.';
  END IF;
  SELECT doc, pg_column_size(doc) INTO base, base_size FROM folded WHERE folded.id = save.id;
  is_new := NOT FOUND;
  base := coalesce(base, _empty());

  missing := '{}';
  BEGIN
    merged := _merge(base, logged || changes);
    entry := CASE WHEN substr(changes, 9, 1) <> document_chunk THEN changes END;
  EXCEPTION WHEN data_exception OR configuration_limit_exceeded THEN
    -- There are orphans, or else this raises the error that the input deserves on its own.
    SELECT * INTO merged, pending, missing FROM _merge_partial(_merge_log(base, logged), changes);
  END;

  heads := _heads(merged);
  IF pending <> '' OR EXISTS (SELECT FROM orphans WHERE orphans.id = save.id) THEN
    merged := _apply_orphans(id, merged, old.heads);
    -- Old and new orphans may release each other in turn.
    WHILE _heads(merged) <> heads AND pending <> '' LOOP
      released_heads := _heads(merged);
      SELECT * INTO merged, pending, missing FROM _merge_partial(merged, pending);
      heads := _heads(merged);
      merged := _apply_orphans(id, merged, released_heads);
    END LOOP;
    IF pending <> '' THEN
      PERFORM _keep_orphans(id, pending);
    END IF;
    entry := CASE WHEN _heads(merged) = heads THEN entry END;
    heads := _heads(merged);
  END IF;

  IF heads <> old.heads OR (is_new AND pending = '') THEN
    PERFORM _keep_readable(id, merged, base, logged);
    log_changes := _change_count(merged) - _change_count(base);
    IF entry IS NULL AND NOT _fold_pays(base_size, log_changes, length(logged)) THEN
      BEGIN
        entry := _changes_bytes(merged, old.heads);
        PERFORM _merge_log(base, logged || entry);
      EXCEPTION WHEN configuration_limit_exceeded THEN
        entry := NULL;
      END;
    END IF;
    -- Filters also run on the folded row, so no log starts on one that they cannot read.
    keeps_log := _fold_pays(base_size, log_changes, length(logged) + length(entry)) IS FALSE
      AND (old.has_log OR _fits_jsonb(base));
    IF keeps_log THEN
      INSERT INTO log VALUES (id, _change_count(merged), entry);
    ELSE
      PERFORM _write_folded(id, merged);
    END IF;
    -- 64 heads fit in a payload.
    PERFORM pg_notify('automerge_store', json_build_object(
      'op', 'save', 'digest', digest(id), 'heads', CASE WHEN cardinality(heads) <= 64 THEN heads END)::text);
  ELSIF pending = '' THEN
    RETURN;
  END IF;

  UPDATE state SET heads = save.heads, has_log = keeps_log, updated_at = now(), removed_at = NULL
  WHERE state.id = save.id;
END $$;
COMMENT ON FUNCTION save IS 'validate and store a save, changes or bundles, in any order';

CREATE FUNCTION _reads_as_interval(id text) RETURNS boolean
  LANGUAGE plpgsql STABLE STRICT SET search_path FROM CURRENT
AS $$
BEGIN
  -- A bare number would be seconds, but is far more likely an id.
  RETURN id ~ '[[:alpha:]:]' AND id::interval IS NOT NULL;
EXCEPTION WHEN data_exception THEN
  RETURN false;
END $$;
COMMENT ON FUNCTION _reads_as_interval IS 'internal: whether a text was probably meant as an interval';

CREATE FUNCTION fold(id text) RETURNS boolean
  LANGUAGE plpgsql STRICT SET search_path FROM CURRENT
AS $$
BEGIN
  UPDATE state SET has_log = false WHERE state.id = fold.id AND has_log;
  IF NOT FOUND THEN
    -- A literal with no type selects this function, not the one below.
    IF NOT EXISTS (SELECT FROM state WHERE state.id = fold.id) AND _reads_as_interval(id) THEN
      RAISE invalid_parameter_value USING
        MESSAGE = format('there is no document "%s"', id),
        HINT = format('To fold the documents that have been idle this long, call fold(idle => %L).', id);
    END IF;
    RETURN false;
  END IF;
  PERFORM _write_folded(fold.id, _merge_log(doc, _logged_changes(fold.id))) FROM folded WHERE folded.id = fold.id;
  RETURN true;
END $$;
COMMENT ON FUNCTION fold(text) IS 'fold the log of a document into its row; false if it has none';

CREATE FUNCTION fold(idle interval DEFAULT '0', max_documents integer DEFAULT 50) RETURNS integer
  LANGUAGE plpgsql STRICT SET search_path FROM CURRENT
AS $$
DECLARE
  candidate text;
  done integer := 0;
BEGIN
  FOR candidate IN
    SELECT id FROM state WHERE has_log AND updated_at <= clock_timestamp() - idle ORDER BY updated_at
  LOOP
    EXIT WHEN done >= max_documents;
    BEGIN
      -- It holds several locks, so waiting for one could deadlock.
      PERFORM FROM state WHERE id = candidate FOR NO KEY UPDATE SKIP LOCKED;
      CONTINUE WHEN NOT FOUND;
      done := done + fold(candidate)::integer;
    EXCEPTION WHEN data_exception OR integrity_constraint_violation OR program_limit_exceeded
        OR configuration_limit_exceeded OR raise_exception THEN
      RAISE WARNING 'document "%" could not be folded: %', candidate, SQLERRM;
    END;
  END LOOP;
  RETURN done;
END $$;
COMMENT ON FUNCTION fold(interval, integer) IS 'fold documents that have been idle this long, and count them';

-- Keys and values

-- Arrays sort by element, so the keys that start with a prefix lie from it up to this key.
CREATE FUNCTION _after_prefix(prefix text[]) RETURNS text[]
  LANGUAGE sql IMMUTABLE PARALLEL SAFE
  RETURN trim_array(prefix, 1) || (prefix[cardinality(prefix)] || chr(1));
COMMENT ON FUNCTION _after_prefix IS 'internal: the least key above all those that start with a prefix';

CREATE FUNCTION values_under(prefix text[]) RETURNS SETOF key_values
  LANGUAGE sql STABLE PARALLEL SAFE
BEGIN ATOMIC
  SELECT * FROM key_values WHERE cardinality(prefix) = 0
  UNION ALL
  SELECT * FROM key_values
  WHERE key >= prefix AND key < CASE WHEN cardinality(prefix) > 0 THEN _after_prefix(prefix) END;
END;
COMMENT ON FUNCTION values_under IS 'the values whose keys start with a prefix';

CREATE FUNCTION remove_values(prefix text[]) RETURNS void
  LANGUAGE sql
BEGIN ATOMIC
  DELETE FROM key_values WHERE key IN (SELECT key FROM values_under(prefix));
END;
COMMENT ON FUNCTION remove_values IS 'delete the values whose keys start with a prefix';

CREATE FUNCTION put_value(key text[], value bytea, overwrite boolean DEFAULT true) RETURNS void
  LANGUAGE sql
BEGIN ATOMIC
  INSERT INTO key_values (key, value)
  SELECT key, value
  WHERE NOT EXISTS (SELECT FROM state WHERE id = key[1] AND key[2] = 'sync-state' AND removed_at IS NOT NULL)
  ON CONFLICT (key) DO UPDATE SET value = excluded.value WHERE overwrite;
END;
COMMENT ON FUNCTION put_value IS 'store a value, unless it is a sync state of a removed document';

-- Removing

CREATE FUNCTION remove(id text) RETURNS boolean
  LANGUAGE plpgsql SET search_path FROM CURRENT
AS $$
DECLARE
  existed boolean;
BEGIN
  IF (_lock(id)).removed_at IS NOT NULL THEN
    RETURN false;
  END IF;
  UPDATE state SET heads = '{}', has_log = false, updated_at = now(), removed_at = now()
  WHERE state.id = remove.id;
  DELETE FROM folded WHERE folded.id = remove.id;
  existed := FOUND;
  DELETE FROM log WHERE log.id = remove.id;
  DELETE FROM orphans WHERE orphans.id = remove.id;
  DELETE FROM rejected WHERE rejected.id = remove.id;
  PERFORM remove_values(ARRAY[id, 'sync-state']);
  PERFORM pg_notify('automerge_store', json_build_object('op', 'remove', 'digest', digest(id))::text);
  RETURN existed;
END $$;
COMMENT ON FUNCTION remove IS 'delete a document and leave a tombstone; false if there was no document';

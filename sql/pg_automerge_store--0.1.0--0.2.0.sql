\echo Use "ALTER EXTENSION pg_automerge_store UPDATE" to load this file. \quit

-- The rows stay as they are. pg_automerge_store--0.2.0.sql explains these definitions.

DO $$
BEGIN
  IF (SELECT extversion FROM pg_catalog.pg_extension WHERE extname = 'pg_automerge'::name) = '0.1.0'::text THEN
    RAISE object_not_in_prerequisite_state USING
      MESSAGE = 'pg_automerge_store 0.2.0 needs pg_automerge 0.2.0',
      HINT = 'First run ALTER EXTENSION pg_automerge UPDATE.';
  END IF;
END $$;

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

SET LOCAL search_path = automerge_store, pg_temp;

CREATE FUNCTION digest(id text) RETURNS text
  IMMUTABLE STRICT PARALLEL SAFE RETURN encode(sha256(convert_to(id, getdatabaseencoding())), 'hex');
COMMENT ON FUNCTION digest IS 'the name of a document in notifications';

CREATE INDEX state_by_digest ON state USING hash (digest(id));

CREATE OR REPLACE VIEW documents WITH (security_invoker) AS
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

CREATE OR REPLACE FUNCTION changes_since(id text, heads text[]) RETURNS bytea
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

CREATE OR REPLACE FUNCTION _keep_orphans(document_id text, pending bytea) RETURNS void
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

CREATE OR REPLACE FUNCTION _merge_or_reject(document_id text, doc folded.doc%TYPE, changes bytea[]) RETURNS folded.doc%TYPE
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

CREATE OR REPLACE FUNCTION _apply_orphans(document_id text, doc folded.doc%TYPE, old_heads text[]) RETURNS folded.doc%TYPE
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

CREATE OR REPLACE FUNCTION _write_folded(document_id text, new_doc folded.doc%TYPE) RETURNS void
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

CREATE OR REPLACE FUNCTION save(id text, changes bytea, revive boolean DEFAULT false, OUT heads text[], OUT missing text[])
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

CREATE OR REPLACE FUNCTION fold(id text) RETURNS boolean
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

CREATE OR REPLACE FUNCTION remove(id text) RETURNS boolean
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

DROP FUNCTION _changes_meta;

-- The new functions take the owner and the callers of the old, whoever runs this and whatever that role's default
-- privileges are.
DO $$
DECLARE
  model CONSTANT pg_catalog.pg_proc := (SELECT p FROM pg_catalog.pg_proc p WHERE oid = '_logged_changes(text)'::regprocedure::oid);
  added record;
  grantee text;
BEGIN
  FOR added IN
    SELECT oid::regprocedure AS name, proacl FROM pg_catalog.pg_proc
    WHERE pronamespace = model.pronamespace AND proname = ANY (
      '{_merge_log, _change_ids, _fits_jsonb, _seal, _empty, digest, _keep_readable, _reads_as_interval}'::name[])
  LOOP
    EXECUTE 'ALTER FUNCTION '::text || added.name::text || ' OWNER TO '::text || model.proowner::regrole::text;
    CONTINUE WHEN added.proacl IS NULL;  -- everyone may call it
    FOR grantee IN
      SELECT CASE acl.grantee WHEN 0::oid THEN 'PUBLIC' ELSE acl.grantee::regrole::text END
      FROM pg_catalog.aclexplode(coalesce(model.proacl, pg_catalog.acldefault('f'::"char", model.proowner))) acl
    LOOP
      EXECUTE 'GRANT EXECUTE ON FUNCTION '::text || added.name::text || ' TO '::text || grantee;
    END LOOP;
  END LOOP;
END $$;

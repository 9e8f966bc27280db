\echo Use "CREATE EXTENSION pg_automerge" to load this file. \quit

-- The type

CREATE TYPE automerge;

CREATE FUNCTION automerge_in(cstring) RETURNS automerge
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 500;
COMMENT ON FUNCTION automerge_in(cstring) IS 'I/O';

CREATE FUNCTION automerge_out(automerge) RETURNS cstring
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 10;
COMMENT ON FUNCTION automerge_out(automerge) IS 'I/O';

CREATE FUNCTION automerge_recv(internal) RETURNS automerge
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 500;
COMMENT ON FUNCTION automerge_recv(internal) IS 'I/O';

CREATE FUNCTION automerge_send(automerge) RETURNS bytea
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 5;
COMMENT ON FUNCTION automerge_send(automerge) IS 'I/O, and the cast to bytea';

CREATE FUNCTION automerge_subscript_handler(internal) RETURNS internal
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION automerge_subscript_handler(internal) IS 'subscripting, for reads';

CREATE TYPE automerge (
  INPUT = automerge_in,
  OUTPUT = automerge_out,
  RECEIVE = automerge_recv,
  SEND = automerge_send,
  SUBSCRIPT = automerge_subscript_handler,
  INTERNALLENGTH = VARIABLE,
  ALIGNMENT = int4,
  STORAGE = extended
);
COMMENT ON TYPE automerge IS 'an Automerge document with its whole history';

-- Casts

CREATE FUNCTION automerge_from_bytea(bytes bytea) RETURNS automerge
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 500;
COMMENT ON FUNCTION automerge_from_bytea(bytea) IS 'validate a save, or changes that depend on no others';

CREATE FUNCTION automerge_to_jsonb(doc automerge) RETURNS jsonb
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 50;
COMMENT ON FUNCTION automerge_to_jsonb(automerge) IS 'current content';

CREATE FUNCTION automerge_to_json(doc automerge) RETURNS json
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 100;
COMMENT ON FUNCTION automerge_to_json(automerge) IS 'current content, as json';

CREATE CAST (bytea AS automerge) WITH FUNCTION automerge_from_bytea(bytea) AS ASSIGNMENT;
COMMENT ON CAST (bytea AS automerge) IS 'validate and store the bytes of a document';

CREATE CAST (automerge AS bytea) WITH FUNCTION automerge_send(automerge);
COMMENT ON CAST (automerge AS bytea) IS 'an uncompressed save, which any Automerge library loads';

CREATE CAST (automerge AS jsonb) WITH FUNCTION automerge_to_jsonb(automerge) AS IMPLICIT;
COMMENT ON CAST (automerge AS jsonb) IS 'current content, for every jsonb operator and function';

CREATE CAST (automerge AS json) WITH FUNCTION automerge_to_json(automerge);
COMMENT ON CAST (automerge AS json) IS 'current content, also for to_jsonb, jsonb_agg and row_to_json';

-- Paths

CREATE FUNCTION automerge_path_support(request internal) RETURNS internal
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION automerge_path_support(internal) IS 'planner support for the path operators';

CREATE FUNCTION automerge_object_field(doc automerge, key text) RETURNS jsonb
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 10
  SUPPORT automerge_path_support;
COMMENT ON FUNCTION automerge_object_field(automerge, text) IS 'implementation of ->';
CREATE OPERATOR -> (LEFTARG = automerge, RIGHTARG = text, FUNCTION = automerge_object_field);
COMMENT ON OPERATOR -> (automerge, text) IS 'the value of a key';

CREATE FUNCTION automerge_object_field_text(doc automerge, key text) RETURNS text
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 10
  SUPPORT automerge_path_support;
COMMENT ON FUNCTION automerge_object_field_text(automerge, text) IS 'implementation of ->>';
CREATE OPERATOR ->> (LEFTARG = automerge, RIGHTARG = text, FUNCTION = automerge_object_field_text);
COMMENT ON OPERATOR ->> (automerge, text) IS 'the value of a key, as text';

CREATE FUNCTION automerge_array_element(doc automerge, index integer) RETURNS jsonb
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION automerge_array_element(automerge, integer) IS 'implementation of ->';
CREATE OPERATOR -> (LEFTARG = automerge, RIGHTARG = integer, FUNCTION = automerge_array_element);
COMMENT ON OPERATOR -> (automerge, integer) IS 'NULL, as on any jsonb object';

CREATE FUNCTION automerge_array_element_text(doc automerge, index integer) RETURNS text
  AS 'MODULE_PATHNAME', 'automerge_array_element' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
COMMENT ON FUNCTION automerge_array_element_text(automerge, integer) IS 'implementation of ->>';
CREATE OPERATOR ->> (LEFTARG = automerge, RIGHTARG = integer, FUNCTION = automerge_array_element_text);
COMMENT ON OPERATOR ->> (automerge, integer) IS 'NULL, as on any jsonb object';

CREATE FUNCTION automerge_extract_path(doc automerge, path text[]) RETURNS jsonb
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 10
  SUPPORT automerge_path_support;
COMMENT ON FUNCTION automerge_extract_path(automerge, text[]) IS 'implementation of #>';
CREATE OPERATOR #> (LEFTARG = automerge, RIGHTARG = text[], FUNCTION = automerge_extract_path);
COMMENT ON OPERATOR #> (automerge, text[]) IS 'the value at a path';

CREATE FUNCTION automerge_extract_path_text(doc automerge, path text[]) RETURNS text
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 10
  SUPPORT automerge_path_support;
COMMENT ON FUNCTION automerge_extract_path_text(automerge, text[]) IS 'implementation of #>>';
CREATE OPERATOR #>> (LEFTARG = automerge, RIGHTARG = text[], FUNCTION = automerge_extract_path_text);
COMMENT ON OPERATOR #>> (automerge, text[]) IS 'the value at a path, as text';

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

-- Merging

CREATE FUNCTION merge(a automerge, b automerge) RETURNS automerge
  AS 'MODULE_PATHNAME', 'automerge_union' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 200;
COMMENT ON FUNCTION merge(automerge, automerge) IS 'the union of two histories';

CREATE FUNCTION merge(doc automerge, changes bytea) RETURNS automerge
  AS 'MODULE_PATHNAME', 'automerge_merge_bytes' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 200;
COMMENT ON FUNCTION merge(automerge, bytea) IS 'a document plus changes, bundles or a save';

CREATE OPERATOR || (LEFTARG = automerge, RIGHTARG = automerge, FUNCTION = merge, COMMUTATOR = ||);
COMMENT ON OPERATOR || (automerge, automerge) IS 'merge two documents';

CREATE OPERATOR || (LEFTARG = automerge, RIGHTARG = bytea, FUNCTION = merge);
COMMENT ON OPERATOR || (automerge, bytea) IS 'merge changes into a document';

CREATE FUNCTION automerge_merge_partial(INOUT doc automerge, changes bytea,
    OUT pending bytea, OUT missing text[])
  AS 'MODULE_PATHNAME', 'automerge_merge_bytes_partial' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 200;
COMMENT ON FUNCTION automerge_merge_partial(automerge, bytea)
  IS 'merge what can be merged, and hand back the changes that lack dependencies';

CREATE FUNCTION automerge_contains(a automerge, b automerge) RETURNS boolean
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 25;
COMMENT ON FUNCTION automerge_contains(automerge, automerge) IS 'whether a has every change of b';

CREATE FUNCTION automerge_contains(doc automerge, changes bytea) RETURNS boolean
  AS 'MODULE_PATHNAME', 'automerge_contains_changes' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 25;
COMMENT ON FUNCTION automerge_contains(automerge, bytea) IS 'whether merging the changes would add nothing';

CREATE FUNCTION automerge_merge_agg_trans(state internal, value automerge) RETURNS internal
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 200;
COMMENT ON FUNCTION automerge_merge_agg_trans(internal, automerge) IS 'transition function of merge_agg';

CREATE FUNCTION automerge_merge_agg_final(state internal) RETURNS automerge
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 10;
COMMENT ON FUNCTION automerge_merge_agg_final(internal) IS 'final function of merge_agg';

CREATE FUNCTION automerge_merge_agg_combine(state internal, other internal) RETURNS internal
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 200;
COMMENT ON FUNCTION automerge_merge_agg_combine(internal, internal) IS 'combine function of merge_agg';

CREATE FUNCTION automerge_merge_agg_serialize(state internal) RETURNS bytea
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 5;
COMMENT ON FUNCTION automerge_merge_agg_serialize(internal) IS 'serial function of merge_agg';

CREATE FUNCTION automerge_merge_agg_deserialize(bytes bytea, unused internal) RETURNS internal
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 5;
COMMENT ON FUNCTION automerge_merge_agg_deserialize(bytea, internal) IS 'deserial function of merge_agg';

CREATE AGGREGATE merge_agg(automerge) (
  SFUNC = automerge_merge_agg_trans,
  STYPE = internal,
  SSPACE = 1048576,
  FINALFUNC = automerge_merge_agg_final,
  COMBINEFUNC = automerge_merge_agg_combine,
  SERIALFUNC = automerge_merge_agg_serialize,
  DESERIALFUNC = automerge_merge_agg_deserialize,
  PARALLEL = SAFE
);
COMMENT ON AGGREGATE merge_agg(automerge) IS 'the union of all histories';

-- History

CREATE TYPE automerge_change AS (
  hash text, actor text, seq bigint, start_op bigint, op_count bigint, "time" timestamptz, message text,
  deps text[], change bytea
);
COMMENT ON TYPE automerge_change IS 'a change, with its bytes';

CREATE TYPE automerge_change_meta AS (
  hash text, actor text, seq bigint, start_op bigint, op_count bigint, "time" timestamptz, message text,
  deps text[]
);
COMMENT ON TYPE automerge_change_meta IS 'a change, without its bytes';

CREATE FUNCTION automerge_heads(doc automerge) RETURNS text[]
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 5;
COMMENT ON FUNCTION automerge_heads(automerge) IS 'hashes of the changes that no other depends on';

CREATE FUNCTION automerge_change_count(doc automerge) RETURNS bigint
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 5;
COMMENT ON FUNCTION automerge_change_count(automerge) IS 'number of changes';

CREATE FUNCTION automerge_changes(doc automerge, since_heads text[] DEFAULT '{}')
  RETURNS SETOF automerge_change
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 500;
COMMENT ON FUNCTION automerge_changes(automerge, text[]) IS 'the changes that a replica at since_heads lacks';

CREATE FUNCTION automerge_changes_meta(doc automerge, since_heads text[] DEFAULT '{}')
  RETURNS SETOF automerge_change_meta
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 500;
COMMENT ON FUNCTION automerge_changes_meta(automerge, text[])
  IS 'the changes that a replica at since_heads lacks, without their bytes';

CREATE FUNCTION automerge_changes_bytes(doc automerge, since_heads text[] DEFAULT '{}') RETURNS bytea
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 200;
COMMENT ON FUNCTION automerge_changes_bytes(automerge, text[])
  IS 'the changes that a replica at since_heads lacks, concatenated';

CREATE FUNCTION automerge_get_change(doc automerge, hash text) RETURNS automerge_change
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 200;
COMMENT ON FUNCTION automerge_get_change(automerge, text) IS 'the change with this hash, or NULL';

CREATE FUNCTION automerge_to_jsonb(doc automerge, heads text[]) RETURNS jsonb
  AS 'MODULE_PATHNAME', 'automerge_to_jsonb_at' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 100;
COMMENT ON FUNCTION automerge_to_jsonb(automerge, text[]) IS 'content as it was at these heads';

-- Rich text

CREATE FUNCTION automerge_spans(doc automerge, path text[]) RETURNS jsonb
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 50;
COMMENT ON FUNCTION automerge_spans(automerge, text[]) IS 'a text as runs with their marks, and blocks';

CREATE FUNCTION automerge_spans(doc automerge, path text[], heads text[]) RETURNS jsonb
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 100;
COMMENT ON FUNCTION automerge_spans(automerge, text[], text[])
  IS 'a text as runs and blocks, as it was at these heads';

-- Inspecting

CREATE FUNCTION automerge_diff(doc automerge, before text[], after text[]) RETURNS jsonb
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 100;
COMMENT ON FUNCTION automerge_diff(automerge, text[], text[])
  IS 'the patches that lead from one version to another';

CREATE FUNCTION automerge_conflicts(doc automerge)
  RETURNS TABLE(path text[], op_id text, value jsonb, winner boolean)
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 100 ROWS 10;
COMMENT ON FUNCTION automerge_conflicts(automerge) IS 'every value of each visible conflict';

CREATE FUNCTION automerge_blame(doc automerge, path text[])
  RETURNS TABLE(start bigint, text text, actor text, author text, hash text, "time" timestamptz)
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 500;
COMMENT ON FUNCTION automerge_blame(automerge, text[]) IS 'the changes that wrote a text or set a value';

CREATE FUNCTION automerge_authors(doc automerge) RETURNS TABLE(author text, actor text)
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 20 ROWS 10;
COMMENT ON FUNCTION automerge_authors(automerge) IS 'the actors that name an author';

CREATE FUNCTION automerge_stats(doc automerge, OUT changes bigint, OUT operations bigint,
    OUT deleted_operations bigint, OUT actors bigint, OUT heads bigint, OUT bytes bigint) RETURNS record
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 50;
COMMENT ON FUNCTION automerge_stats(automerge) IS 'the size of a document and its history';

CREATE FUNCTION automerge_fork_at(doc automerge, heads text[]) RETURNS automerge
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 500;
COMMENT ON FUNCTION automerge_fork_at(automerge, text[]) IS 'the document as it was at these heads';

CREATE FUNCTION automerge_save(doc automerge) RETURNS bytea
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 500;
COMMENT ON FUNCTION automerge_save(automerge) IS 'a compressed save, for sending to clients';

-- Not immutable: its result depends on pg_automerge.max_load_memory.
CREATE FUNCTION automerge_check(bytes bytea) RETURNS text
  AS 'MODULE_PATHNAME' LANGUAGE c STABLE STRICT PARALLEL SAFE COST 500;
COMMENT ON FUNCTION automerge_check(bytea) IS 'why these bytes are no document, or NULL if they are one';

CREATE FUNCTION automerge_fits_jsonb(doc automerge) RETURNS boolean
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE COST 20;
COMMENT ON FUNCTION automerge_fits_jsonb(automerge) IS 'whether the content is shallow and small enough for jsonb';

-- Editing

CREATE FUNCTION automerge_from_jsonb(content jsonb,
    message text DEFAULT NULL, author text DEFAULT NULL) RETURNS automerge
  AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE PARALLEL SAFE COST 200;
COMMENT ON FUNCTION automerge_from_jsonb(jsonb, text, text) IS 'a new document with this content';

CREATE FUNCTION automerge_update(doc automerge, content jsonb,
    message text DEFAULT NULL, author text DEFAULT NULL) RETURNS automerge
  AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE PARALLEL SAFE COST 200;
COMMENT ON FUNCTION automerge_update(automerge, jsonb, text, text)
  IS 'add a small change that gives this content';

CREATE FUNCTION automerge_set(doc automerge, path text[], value jsonb,
    message text DEFAULT NULL, author text DEFAULT NULL, as_type text DEFAULT NULL) RETURNS automerge
  AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE PARALLEL SAFE COST 200;
COMMENT ON FUNCTION automerge_set(automerge, text[], jsonb, text, text, text)
  IS 'set a key of a map or an item of a list';

CREATE FUNCTION automerge_insert(doc automerge, path text[], value jsonb,
    message text DEFAULT NULL, author text DEFAULT NULL, as_type text DEFAULT NULL) RETURNS automerge
  AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE PARALLEL SAFE COST 200;
COMMENT ON FUNCTION automerge_insert(automerge, text[], jsonb, text, text, text)
  IS 'insert an item into a list';

CREATE FUNCTION automerge_delete(doc automerge, path text[],
    message text DEFAULT NULL, author text DEFAULT NULL) RETURNS automerge
  AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE PARALLEL SAFE COST 200;
COMMENT ON FUNCTION automerge_delete(automerge, text[], text, text)
  IS 'delete a key of a map or an item of a list';

CREATE FUNCTION automerge_increment(doc automerge, path text[], by bigint DEFAULT 1,
    message text DEFAULT NULL, author text DEFAULT NULL) RETURNS automerge
  AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE PARALLEL SAFE COST 200;
COMMENT ON FUNCTION automerge_increment(automerge, text[], bigint, text, text) IS 'add to a counter';

CREATE FUNCTION automerge_splice(doc automerge, path text[], "position" bigint, delete_count bigint,
    text text DEFAULT '',
    message text DEFAULT NULL, author text DEFAULT NULL) RETURNS automerge
  AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE PARALLEL SAFE COST 200;
COMMENT ON FUNCTION automerge_splice(automerge, text[], bigint, bigint, text, text, text)
  IS 'delete and insert characters of a text';

CREATE FUNCTION automerge_mark(doc automerge, path text[], start bigint, "end" bigint, name text,
    value jsonb, expand text DEFAULT 'after',
    message text DEFAULT NULL, author text DEFAULT NULL) RETURNS automerge
  AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE PARALLEL SAFE COST 200;
COMMENT ON FUNCTION automerge_mark(automerge, text[], bigint, bigint, text, jsonb, text, text, text)
  IS 'mark a range of a text, or unmark it with a JSON null';

-- Notifications and monitoring

CREATE FUNCTION automerge_notify() RETURNS trigger
  AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION automerge_notify() IS 'NOTIFY of new heads; the arguments are a channel and key columns';

CREATE FUNCTION automerge_memory_usage()
  RETURNS TABLE(allocated_bytes bigint, peak_allocated_bytes bigint, live_documents bigint, loads bigint,
    load_time double precision)
  AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE STRICT PARALLEL RESTRICTED ROWS 1;
COMMENT ON FUNCTION automerge_memory_usage() IS 'memory and loads of this backend';

CREATE FUNCTION automerge_memory_reset() RETURNS void
  AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE STRICT PARALLEL RESTRICTED;
COMMENT ON FUNCTION automerge_memory_reset() IS 'reset the peak and the load counters of this backend';

-- The sync protocol

CREATE FUNCTION automerge_sync_receive(INOUT doc automerge, INOUT state bytea, message bytea)
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 200;
COMMENT ON FUNCTION automerge_sync_receive IS 'merge the changes of a sync message, and note what its peer has';

CREATE TYPE automerge_sync_step AS (state bytea, message bytea);
COMMENT ON TYPE automerge_sync_step IS 'a sync message or NULL, and the state of its peer once it is sent';

CREATE FUNCTION automerge_sync_generate(doc automerge, state bytea) RETURNS automerge_sync_step
  AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE COST 200;
COMMENT ON FUNCTION automerge_sync_generate IS 'the next sync message for a peer, if it is owed one';

-- For pg_automerge_store, which may be installed by a role that cannot declare C functions. NULL for a table is the
-- built-in store. Reading a live table runs its policies, which may not be safe in a parallel worker.

CREATE TYPE automerge_saved AS (heads text[], missing text[]);
COMMENT ON TYPE automerge_saved IS 'the result of automerge_store.save';

CREATE FUNCTION automerge_store_save(id text, changes bytea, revive boolean, of regclass, notify boolean)
  RETURNS automerge_saved
  AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE PARALLEL UNSAFE COST 200;
COMMENT ON FUNCTION automerge_store_save IS 'internal: automerge_store.save';

CREATE FUNCTION automerge_store_document(id text, of regclass) RETURNS automerge
  AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL RESTRICTED COST 200;
COMMENT ON FUNCTION automerge_store_document IS 'internal: automerge_store.document';

CREATE FUNCTION automerge_store_lock(id text, of regclass) RETURNS automerge
  AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE PARALLEL UNSAFE COST 200;
COMMENT ON FUNCTION automerge_store_lock IS 'internal: automerge_store.lock';

CREATE FUNCTION automerge_store_changes_since(id text, heads text[], of regclass) RETURNS bytea
  AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL RESTRICTED COST 200;
COMMENT ON FUNCTION automerge_store_changes_since IS 'internal: automerge_store.changes_since';

CREATE FUNCTION automerge_store_heads(ids text[], of regclass) RETURNS TABLE(id text, heads text[], removed boolean)
  AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL RESTRICTED COST 200 ROWS 10;
COMMENT ON FUNCTION automerge_store_heads IS 'internal: automerge_store.heads';

CREATE FUNCTION automerge_store_announce(ids text[], of regclass) RETURNS void
  AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE PARALLEL UNSAFE COST 200;
COMMENT ON FUNCTION automerge_store_announce IS 'internal: automerge_store.announce';

CREATE FUNCTION automerge_store_fold(id text, of regclass) RETURNS boolean
  AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE PARALLEL UNSAFE COST 200;
COMMENT ON FUNCTION automerge_store_fold IS 'internal: automerge_store.fold';

CREATE FUNCTION automerge_store_fold_idle(idle interval, max_documents integer, of regclass) RETURNS integer
  AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE PARALLEL UNSAFE COST 200;
COMMENT ON FUNCTION automerge_store_fold_idle IS 'internal: automerge_store.fold';

CREATE FUNCTION automerge_store_remove(id text, of regclass) RETURNS boolean
  AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE PARALLEL UNSAFE COST 200;
COMMENT ON FUNCTION automerge_store_remove IS 'internal: automerge_store.remove';

CREATE FUNCTION automerge_store_put_value(key text[], value bytea, overwrite boolean, of regclass) RETURNS void
  AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE PARALLEL UNSAFE COST 200;
COMMENT ON FUNCTION automerge_store_put_value IS 'internal: automerge_store.put_value';

CREATE FUNCTION automerge_store_values_under(prefix text[], of regclass)
  RETURNS TABLE(key text[], value bytea, created_at timestamptz)
  AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL RESTRICTED COST 200 ROWS 10;
COMMENT ON FUNCTION automerge_store_values_under IS 'internal: automerge_store.values_under';

CREATE FUNCTION automerge_store_remove_values(prefix text[], of regclass) RETURNS void
  AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE PARALLEL UNSAFE COST 200;
COMMENT ON FUNCTION automerge_store_remove_values IS 'internal: automerge_store.remove_values';

CREATE FUNCTION automerge_store_remove_value(key text[], of regclass) RETURNS void
  AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE PARALLEL UNSAFE COST 200;
COMMENT ON FUNCTION automerge_store_remove_value IS 'internal: automerge_store.remove_value';

CREATE FUNCTION automerge_store_built_in(id text) RETURNS automerge
  AS 'MODULE_PATHNAME', 'automerge_store_document' LANGUAGE c STABLE PARALLEL SAFE COST 500;
COMMENT ON FUNCTION automerge_store_built_in IS 'internal: a document of the built-in store';

CREATE FUNCTION automerge_store_is_usable() RETURNS boolean
  AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL SAFE COST 5;
COMMENT ON FUNCTION automerge_store_is_usable IS 'internal: refuse a built-in store that has row security';

CREATE FUNCTION automerge_store_sync_receive(id text, state bytea, message bytea, of regclass, notify boolean)
  RETURNS bytea
  AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE PARALLEL UNSAFE COST 200;
COMMENT ON FUNCTION automerge_store_sync_receive IS 'internal: automerge_store.sync_receive';

CREATE FUNCTION automerge_store_sync_generate(id text, state bytea, of regclass) RETURNS automerge_sync_step
  AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL RESTRICTED COST 200;
COMMENT ON FUNCTION automerge_store_sync_generate IS 'internal: automerge_store.sync_generate';

CREATE FUNCTION automerge_store_sync_answer(id text, question bytea, of regclass) RETURNS bytea
  AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL RESTRICTED COST 200;
COMMENT ON FUNCTION automerge_store_sync_answer IS 'internal: automerge_store._sync_answer';

CREATE FUNCTION automerge_store_act_as(role text, claims text, of text) RETURNS void
  AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE PARALLEL UNSAFE;
COMMENT ON FUNCTION automerge_store_act_as IS 'internal: for this transaction, take a role that policies hold back';

CREATE FUNCTION automerge_store_secret() RETURNS bytea
  AS 'MODULE_PATHNAME' LANGUAGE c STABLE PARALLEL RESTRICTED;
COMMENT ON FUNCTION automerge_store_secret IS 'internal: a key that only the current role can get';

-- Live tables
--
-- What runs on users' statements is here, since the store's owner could redefine it there. src/postgres/store/layout.h
-- says how a table is attached. Each of its parts also has a trigger "automerge_part_.." FROM it, which never fires,
-- and which PostgreSQL drops along with it.

CREATE FUNCTION automerge_live_trigger() RETURNS trigger
  AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE PARALLEL UNSAFE COST 200;
COMMENT ON FUNCTION automerge_live_trigger IS 'internal: every trigger of a live table';

CREATE FUNCTION automerge_live_reconcile(live regclass, row_wins text[], document_wins text[], adopt boolean,
    must_follow boolean) RETURNS void
  AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE COST 500;
COMMENT ON FUNCTION automerge_live_reconcile IS 'internal: make each row and its document agree';

CREATE FUNCTION automerge_live_sweep(live regclass) RETURNS void
  AS 'MODULE_PATHNAME' LANGUAGE c VOLATILE STRICT PARALLEL UNSAFE COST 500;
COMMENT ON FUNCTION automerge_live_sweep IS 'internal: make and remove documents for partitions that came and went';

CREATE FUNCTION automerge_live_align(live regclass, is_attaching boolean) RETURNS boolean
  LANGUAGE plpgsql STRICT SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
  home CONSTANT regnamespace := (SELECT extnamespace FROM pg_extension WHERE extname = 'pg_automerge');
  model CONSTANT pg_class := (SELECT c FROM pg_class c WHERE oid = live);
  -- pg_partition_tree() would lock them, and could deadlock a parallel restore.
  leaves CONSTANT regclass[] := ARRAY(
    WITH RECURSIVE tree (oid, relkind) AS (
      SELECT model.oid, model.relkind
      UNION ALL
      SELECT c.oid, c.relkind FROM tree JOIN pg_inherits ON inhparent = tree.oid JOIN pg_class c ON c.oid = inhrelid
      WHERE tree.relkind = 'p')
    SELECT oid FROM tree WHERE relkind <> 'p');
  part pg_class;
  leaf regclass;
  is_empty boolean;
  has_new_leaves boolean := false;
BEGIN
  -- The parts give their owner what the table gives its own, and lie where a dump or a publication of it looks.
  FOR part IN
    SELECT c.* FROM pg_trigger JOIN pg_class c ON c.oid = tgrelid WHERE tgconstrrelid = live AND tgname ^@ 'automerge_part_'
  LOOP
    IF part.relforcerowsecurity <> model.relforcerowsecurity THEN
      EXECUTE format('ALTER TABLE %s %s FORCE ROW LEVEL SECURITY', part.oid::regclass, CASE WHEN part.relforcerowsecurity THEN 'NO' END);
    END IF;
    IF part.relnamespace <> model.relnamespace THEN
      EXECUTE format('ALTER TABLE %s SET SCHEMA %s', part.oid::regclass, model.relnamespace::regnamespace);
    END IF;
    IF part.relowner <> model.relowner THEN
      EXECUTE format('ALTER TABLE %s OWNER TO %s', part.oid::regclass, model.relowner::regrole);
    END IF;
  END LOOP;
  IF NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = live AND tgname = 'automerge_columns') THEN
    RETURN false;
  END IF;

  IF EXISTS (SELECT FROM pg_class WHERE oid = ANY (leaves) AND (relkind <> 'r' OR relpersistence <> 'p')) THEN
    RAISE feature_not_supported USING
      MESSAGE = format('the rows of live table %s must lie in ordinary, logged tables', live);
  ELSIF EXISTS (SELECT FROM pg_inherits WHERE inhrelid = live OR (inhparent = live AND model.relkind = 'r')) THEN
    RAISE feature_not_supported USING
      MESSAGE = format('live table %s cannot be a partition, or take part in inheritance', live);
  END IF;

  -- TRUNCATE fires only the triggers of the tables that it empties. Their WHEN ties these to the live table.
  FOR leaf IN
    SELECT tgrelid FROM pg_depend JOIN pg_trigger t ON (classid, objid) = (t.tableoid, t.oid)
    WHERE (refclassid, refobjid) = ('pg_class'::regclass, live) AND tgname = 'automerge_truncate' AND tgrelid <> ALL (leaves)
      AND deptype = 'n'
  LOOP
    EXECUTE format('SELECT pg_relation_size(%L) = 0 OR NOT (row_security_active(%1$L) OR EXISTS (TABLE %1$s))', leaf) INTO is_empty;
    IF NOT is_empty THEN
      RAISE object_not_in_prerequisite_state USING
        MESSAGE = format('partition %s cannot leave live table %s with its rows', leaf, live),
        DETAIL = 'Their documents would be lost.',
        HINT = 'Copy out what you need and truncate the partition, or call automerge_store.detach() first.';
    END IF;
    EXECUTE format('DROP TRIGGER automerge_truncate ON %s', leaf);
  END LOOP;

  -- A parallel restore makes these triggers itself, in any order, long after it has attached the partitions.
  FOR leaf IN
    SELECT candidate FROM unnest(leaves) AS candidate
    WHERE NOT EXISTS (SELECT FROM pg_trigger WHERE tgrelid = candidate AND tgname = 'automerge_truncate')
      AND (is_attaching OR EXISTS (
        SELECT FROM pg_partition_ancestors(candidate) AS ancestor JOIN pg_inherits ON inhrelid = ancestor.relid
        WHERE age(pg_inherits.xmin) <= 0))
  LOOP
    EXECUTE format('CREATE TRIGGER automerge_truncate AFTER TRUNCATE ON %s WHEN (%L::regclass IS NOT NULL)
                    EXECUTE FUNCTION %s.automerge_live_trigger()', leaf, live, home);
    has_new_leaves := true;
  END LOOP;
  RETURN has_new_leaves;
END $$;
COMMENT ON FUNCTION automerge_live_align IS 'internal: fit the parts and partitions to a live table; true if some are new';

CREATE FUNCTION automerge_live_follow_change() RETURNS event_trigger
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
  live regclass;
BEGIN
  -- A role that may not read the catalogs has attached no table, and its commands must still work.
  IF NOT (SELECT every(has_table_privilege(name, 'SELECT')) FROM unnest('{pg_trigger, pg_depend, pg_inherits}'::text[]) AS name) THEN
    RETURN;
  END IF;
  FOR live IN
    SELECT DISTINCT relid
    FROM pg_event_trigger_ddl_commands() command,
      LATERAL (
        SELECT command.objid UNION SELECT relid::oid FROM pg_partition_ancestors(command.objid)
        UNION SELECT inhparent FROM pg_inherits WHERE inhrelid = command.objid) AS tables (relid)
    WHERE command.classid = 'pg_class'::regclass AND EXISTS (
      SELECT FROM pg_depend d JOIN pg_trigger t ON (d.classid, d.objid) = (t.tableoid, t.oid)
      WHERE (d.refclassid, d.refobjid) = (command.classid, relid) AND tgconstrrelid = relid AND tgname = 'automerge_part_state')
  LOOP
    EXECUTE format('SELECT %s.automerge_live_sweep($1) WHERE %1$s.automerge_live_align($1, false)',
      (SELECT extnamespace::regnamespace FROM pg_extension WHERE extname = 'pg_automerge')) USING live;
  END LOOP;
END $$;
COMMENT ON FUNCTION automerge_live_follow_change IS 'internal: follow the owner, schema and partitions of a live table';

CREATE EVENT TRIGGER automerge_live_follow_change ON ddl_command_end
  WHEN TAG IN ('ALTER TABLE', 'CREATE TABLE', 'CREATE FOREIGN TABLE', 'CREATE SCHEMA')
  EXECUTE FUNCTION automerge_live_follow_change();
COMMENT ON EVENT TRIGGER automerge_live_follow_change IS 'keeps what lies behind a live table in step with it';

CREATE FUNCTION automerge_live_follow_drop() RETURNS event_trigger
  LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp
AS $$
DECLARE
  lost record;
  live regclass;
  has_lost_rows boolean := false;
BEGIN
  IF NOT EXISTS (SELECT FROM pg_event_trigger_dropped_objects() WHERE object_type = 'trigger' AND address_names[3] ^@ 'automerge_') THEN
    RETURN;
  END IF;

  -- Each trigger that has gone along with something else, and its table if that is still there.
  FOR lost IN
    SELECT address_names[3] AS name, (
      SELECT c.oid::regclass FROM pg_class c JOIN pg_namespace n ON n.oid = relnamespace
      WHERE (nspname, relname) = (address_names[1]::name, address_names[2]::name)) AS survivor
    FROM pg_event_trigger_dropped_objects()
    WHERE object_type = 'trigger' AND NOT original AND address_names[3] ^@ 'automerge_'
  LOOP
    IF lost.name = 'automerge_columns' AND lost.survivor IS NOT NULL THEN
      RAISE dependent_objects_still_exist USING
        MESSAGE = format('cannot drop a column or a table that live table %s needs', lost.survivor),
        HINT = 'First call automerge_store.attach() without the column, or automerge_store.detach().';
    ELSIF lost.name ^@ 'automerge_part_' AND EXISTS (
      SELECT FROM pg_trigger JOIN pg_proc p ON p.oid = tgfoid
      WHERE tgrelid = lost.survivor AND tgname = 'automerge_guard' AND proname = 'automerge_live_trigger')
    THEN
      EXECUTE format('DROP TABLE %s', lost.survivor);
    END IF;
    has_lost_rows := has_lost_rows OR lost.name = 'automerge_truncate';
  END LOOP;
  IF NOT has_lost_rows THEN
    RETURN;
  END IF;

  -- Nothing is left of a dropped partition but the lock on its parent.
  FOR live IN
    SELECT DISTINCT tgrelid FROM pg_locks, pg_partition_ancestors(relation), pg_trigger
    WHERE pid = pg_backend_pid() AND mode = 'AccessExclusiveLock' AND tgrelid = relid AND tgname = 'automerge_columns'
  LOOP
    EXECUTE format('SELECT %s.automerge_live_sweep($1)',
      (SELECT extnamespace::regnamespace FROM pg_extension WHERE extname = 'pg_automerge')) USING live;
  END LOOP;
END $$;
COMMENT ON FUNCTION automerge_live_follow_drop IS 'internal: drop documents along with their live table or partition';

CREATE EVENT TRIGGER automerge_live_follow_drop ON sql_drop EXECUTE FUNCTION automerge_live_follow_drop();
COMMENT ON EVENT TRIGGER automerge_live_follow_drop IS 'drops what lies behind a live table along with it';

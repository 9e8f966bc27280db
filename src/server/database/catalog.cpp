// The search path stays the login's, for the sake of users' policies and triggers. So functions are
// qualified.
#include "server/database/catalog.h"

#include <spdlog/fmt/fmt.h>

#include <nlohmann/json.hpp>

namespace pg_automerge::server {
namespace {

constexpr ByteView kHeadsAsBytes = "pg_catalog.decode(pg_catalog.array_to_string(heads, ''), 'hex')";

}  // namespace

// The login may not call the store's functions, so this reads what attach() has left in the table's trigger,
// as _attached_columns() does. OFFSET 0 keeps other triggers' arguments from being read as JSON.
Statement Catalog::inspection(const std::string& table) {
  return {R"(
    SELECT core.extnamespace::regnamespace::text, store.extversion, live.name, pg_catalog.quote_nullable(live.name),
      live.id_output IS NOT NULL, live.id_output = 'pg_catalog.uuid_out'::regproc,
      pg_catalog.concat_ws('/', system_identifier, pg_catalog.current_database(), live.name), live.id_category = 'N'
    FROM pg_catalog.pg_control_system()
    LEFT JOIN pg_catalog.pg_extension core ON core.extname = 'pg_automerge'::name
    LEFT JOIN pg_catalog.pg_extension store ON store.extname = 'pg_automerge_store'::name
    LEFT JOIN (
      SELECT pg_catalog.format('%I.%I', nspname, relname) AS name, typoutput AS id_output, typcategory AS id_category
      FROM pg_catalog.parse_ident(nullif($1::text, '')) AS parts, pg_catalog.pg_namespace n, pg_catalog.pg_class c
      LEFT JOIN LATERAL (
        SELECT typoutput, typcategory
        FROM (SELECT tgattr, pg_catalog.convert_from(pg_catalog.rtrim(tgargs, pg_catalog.decode('00', 'hex')),
                                                     pg_catalog.getdatabaseencoding())::jsonb AS argument
              FROM pg_catalog.pg_trigger WHERE (tgrelid, tgname) = (c.oid, 'automerge_columns'::name) OFFSET 0) AS attached,
          pg_catalog.jsonb_array_elements(argument->'columns') WITH ORDINALITY AS entries (entry, place),
          pg_catalog.pg_attribute, pg_catalog.pg_type t
        WHERE entry->>'kind' = 'id' AND (attrelid, attnum) = (c.oid, tgattr[place - 1]) AND t.oid = atttypid
      ) AS id ON true
      WHERE n.oid = relnamespace AND CASE pg_catalog.cardinality(parts)
        WHEN 1 THEN relname = parts[1] AND pg_catalog.pg_table_is_visible(c.oid)
        WHEN 2 THEN nspname = parts[1] AND relname = parts[2] END
    ) AS live ON true)",
          {table}};
}

Catalog::Catalog(const std::string& table, const Rows& inspected)
    : schema_(inspected.bytes(0)),
      table_(inspected.bytes(2)),
      table_literal_(inspected.bytes(3)),
      storage_id_(automerge::to_hex(automerge::sha256(inspected.bytes(6)).view().substr(0, 16))),
      has_uuids_(inspected.boolean(5)) {
  if (inspected.is_null(1))
    throw std::runtime_error("the database lacks the store: run CREATE EXTENSION pg_automerge_store CASCADE");
  if (inspected.bytes(1) == "0.1.0")
    throw std::runtime_error(
        "the store is too old: run ALTER EXTENSION .. UPDATE on pg_automerge and pg_automerge_store");
  if (table.empty()) return;
  if (table_.empty())
    throw std::runtime_error("table " + table + " does not exist, or is not on the search path");
  if (!inspected.boolean(4))
    throw std::runtime_error(table_ + " is not a live table: call automerge_store.attach() on it");
  if (inspected.boolean(7))
    throw std::runtime_error(table_ +
                             " has integer ids, but those of automerge-repo need a text or uuid column");
}

Statement Catalog::secret() const { return {fmt::format("SELECT {}.automerge_store_secret()", schema_)}; }

Transaction Catalog::as(const Identity& identity) const {
  Transaction transaction{identity.role};
  transaction.statements.push_back(
      {fmt::format("SELECT {}.automerge_store_act_as($1::text, $2::text, {}::text)", schema_, table_literal_),
       {identity.role, identity.claims}});
  return transaction;
}

Statement Catalog::save(const std::string& id, std::string changes) const {
  Statement statement{fmt::format("SELECT {}, pg_catalog.cardinality(missing) = 0"
                                  " FROM automerge_store.save($1, $2, of => {}, notify => false)",
                                  kHeadsAsBytes, table_literal_),
                      {id}};
  statement.parameters.push_back(std::move(changes));
  return statement;
}

Statement Catalog::answer(const std::string& id, ByteView question) const {
  return {fmt::format("SELECT automerge_store._sync_answer($1, $2, {})", table_literal_),
          {id, std::string(question)}};
}

Statement Catalog::try_editing(const std::string& id) const {
  return {fmt::format("SELECT automerge_store.save(id, '', of => {0}, notify => false)"
                      " FROM automerge_store.heads(ARRAY[$1], {0}) WHERE NOT removed",
                      table_literal_),
          {id}};
}

Statement Catalog::heads(const std::vector<ByteView>& ids) const {
  return {fmt::format("SELECT id, {} FROM automerge_store.heads("
                      "ARRAY(SELECT pg_catalog.json_array_elements_text($1)), {}) WHERE NOT removed",
                      kHeadsAsBytes, table_literal_),
          {nlohmann::json(ids).dump()}};
}

Statement Catalog::folding_role() const {
  return {R"(
    SELECT rolname::text FROM pg_catalog.pg_roles r, pg_catalog.pg_class c, pg_catalog.pg_namespace n
    WHERE n.oid = relnamespace AND relname = (pg_catalog.parse_ident($1))[2] AND nspname = (pg_catalog.parse_ident($1))[1]
      AND pg_catalog.pg_has_role(r.oid, 'MEMBER') AND pg_catalog.has_schema_privilege(r.oid, n.oid, 'USAGE')
      AND pg_catalog.has_schema_privilege(r.oid, 'automerge_store', 'USAGE')
      AND pg_catalog.has_any_column_privilege(r.oid, c.oid, 'SELECT')
      AND pg_catalog.has_any_column_privilege(r.oid, c.oid, 'UPDATE')
    ORDER BY pg_catalog.has_table_privilege(r.oid, c.oid, 'SELECT') DESC, rolname = session_user DESC, rolname
    LIMIT 1)",
          {table_.empty() ? "automerge_store.folded" : table_}};
}

Transaction Catalog::fold(const std::string& role, uint32_t idle_seconds, int most) const {
  // Once a setting has been made, it is empty text rather than absent, which a trigger could not read as
  // JSON.
  const Statement become{
      "SELECT pg_catalog.set_config('role', $1, true), pg_catalog.set_config('request.jwt.claims', '{}', "
      "true)",
      {role}};
  return {
      role,
      {become,
       {fmt::format("SELECT automerge_store.fold(idle => '{} seconds', max_documents => {}, of => {})::text",
                    idle_seconds, most, table_literal_)}}};
}

}  // namespace pg_automerge::server

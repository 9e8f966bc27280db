// Where a collection of documents lies: in the built-in store, or behind a live table. For use under a guard.
//
// All that attach() decides is in the table's trigger "automerge_columns", which never fires. It names the
// columns in its UPDATE OF, the other tables in its WHEN, and the options in its argument. So PostgreSQL
// follows renames, protects what is in use, and dumps it with the schema.
#pragma once

#include "postgres/guard.h"

extern "C" {
#include "access/attnum.h"
}

namespace pg_automerge::store {

// In the order of the trigger's WHEN.
enum Part { kState, kFolded, kLog, kOrphans, kRejected, kKeyValues, kSummary, kPartCount };

inline constexpr std::array<const char*, kPartCount> kPartNames = {
    "state", "folded", "log", "orphans", "rejected", "key_values", "summary"};

struct Column {
  std::string name;
  std::string quoted;
  std::string key;  // of the document, in UTF-8
  AttrNumber number;
  Oid type;
  int32 modifier;
  Oid base_type;     // under any domains
  Oid element_type;  // likewise, if that is an array
  bool lags;
};

struct LiveTable {
  Oid oid;
  Oid owner;
  std::string name;  // as in messages
  std::string qualified_name;
  bool is_partitioned;
  bool has_deferrable_triggers;
  Column id;
  std::optional<Column> edited_at;
  std::vector<Column> columns;  // mirrored and lagging, by key
  uint64_t max_bytes;
  std::string search_path;  // for the triggers that a fold fires

  [[nodiscard]] bool has_mirrors() const { return !std::ranges::all_of(columns, &Column::lags); }
};

struct Layout {
  std::array<Oid, kPartCount> oids;
  std::array<std::string, kPartCount> names;  // qualified and quoted
  Oid document_type;
  std::optional<LiveTable> live;
  bool has_row_security;  // of the built-in store
};

using SharedLayout = std::shared_ptr<const Layout>;

// `function` is any of pg_automerge's. These lock the live table, and are an error if there is none.
SharedLayout built_in_layout(Oid function);
SharedLayout layout_of(Oid table, Oid function);
SharedLayout layout_of_table_or_ancestor(Oid table, Oid function);

}  // namespace pg_automerge::store

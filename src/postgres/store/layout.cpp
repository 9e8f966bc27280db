#include "postgres/store/layout.h"

#include "postgres/catalog.h"
#include "postgres/jsonb_reader.h"
#include "postgres/text.h"

extern "C" {
#include "access/relation.h"
#include "catalog/namespace.h"
#include "catalog/partition.h"
#include "commands/trigger.h"
#include "nodes/primnodes.h"
#include "storage/lmgr.h"
#include "utils/inval.h"
#include "utils/lsyscache.h"
#include "utils/rel.h"
#include "utils/syscache.h"
}

namespace pg_automerge::store {
namespace {

// By the table that was asked for, or InvalidOid for the built-in store.
std::map<Oid, SharedLayout> layouts;
uint64_t invalidations = 0;

void forget_relation(Datum /*unused*/, Oid relation) {
  ++invalidations;
  std::erase_if(layouts, [=](const auto& entry) {
    const Layout& layout = *entry.second;
    return relation == InvalidOid || relation == entry.first ||
           (layout.live && relation == layout.live->oid) ||
           std::ranges::find(layout.oids, relation) != layout.oids.end();
  });
}

template <class Read>
SharedLayout cached(Oid table, Read read) {
  if (static bool is_watching = false; !std::exchange(is_watching, true)) {
    call_server([] {
      CacheRegisterRelcacheCallback(forget_relation, 0);
      CacheRegisterSyscacheCallback(
          NAMESPACEOID, [](Datum, int, uint32) { forget_relation(0, InvalidOid); }, 0);
    });
  }
  if (const auto found = layouts.find(table); found != layouts.end()) return found->second;
  const uint64_t before = invalidations;
  SharedLayout layout = read();
  if (invalidations == before) layouts.emplace(table, layout);
  return layout;
}

// What a relation's cache entry says, copied so that it outlasts an invalidation.
struct Description {
  FormData_pg_class row;
  const char* qualified_name;
  TupleDesc columns;
  const TriggerDesc* triggers;

  static Description of(Oid oid) {
    return call_server([=] {
      Relation relation = try_relation_open(oid, AccessShareLock);
      if (relation == nullptr)
        ereport(ERROR, errcode(ERRCODE_UNDEFINED_TABLE), errmsg("relation with OID %u does not exist", oid));
      Description description{{},
                              quote_qualified_identifier(get_namespace_name(RelationGetNamespace(relation)),
                                                         RelationGetRelationName(relation)),
                              CreateTupleDescCopy(RelationGetDescr(relation)),
                              CopyTriggerDesc(relation->trigdesc)};
      std::memcpy(&description.row, relation->rd_rel, CLASS_TUPLE_SIZE);
      relation_close(relation, NoLock);
      return description;
    });
  }

  [[nodiscard]] std::span<const Trigger> all_triggers() const {
    return triggers != nullptr ? std::span(triggers->triggers, triggers->numtriggers) : std::span<Trigger>();
  }

  [[nodiscard]] const Trigger* definition() const {
    const auto all = all_triggers();
    const auto found = std::ranges::find(all, ByteView("automerge_columns"), &Trigger::tgname);
    return found != all.end() ? &*found : nullptr;
  }
};

void require_sound(bool is_sound, const Description& table) {
  if (is_sound) return;
  throw SqlError(
      ERRCODE_INVALID_OBJECT_DEFINITION,
      std::string("table ") + table.qualified_name + " is no longer as automerge_store.attach() left it", {},
      "Attach it again.");
}

std::array<Oid, kPartCount> parts_of(const Description& table, const Trigger& definition) {
  require_sound(definition.tgqual != nullptr, table);
  const auto* test =
      static_cast<const NullTest*>(call_server([&] { return stringToNode(definition.tgqual); }));
  require_sound(IsA(test, NullTest) && IsA(test->arg, ArrayExpr), table);
  const List* elements = reinterpret_cast<const ArrayExpr*>(test->arg)->elements;
  require_sound(list_length(elements) == kPartCount, table);
  std::array<Oid, kPartCount> oids{};
  for (int part = 0; part < kPartCount; ++part) {
    const auto* element = static_cast<const Const*>(list_nth(elements, part));
    require_sound(IsA(element, Const) && element->consttype == REGCLASSOID, table);
    oids.at(part) = DatumGetObjectId(element->constvalue);
  }
  return oids;
}

Column column_at(const Description& table, AttrNumber number, ByteView key, bool lags) {
  const FormData_pg_attribute& attribute = *TupleDescAttr(table.columns, number - 1);
  const char* name = NameStr(attribute.attname);
  return {name,
          call_server([=] { return quote_identifier(name); }),
          std::string(key),
          number,
          attribute.atttypid,
          attribute.atttypmod,
          call_server([&] { return getBaseType(attribute.atttypid); }),
          call_server([&] {
            const Oid element = get_base_element_type(attribute.atttypid);
            return element != InvalidOid ? getBaseType(element) : InvalidOid;
          }),
          lags};
}

// The argument is {"max_bytes": n, "search_path": "..", "columns": [{"kind": "..", "key": ".."}, ..]}.
LiveTable read_options(const Description& table, const Trigger& definition) {
  using automerge::Kind;
  require_sound(definition.tgnargs == 1, table);
  Arena arena;
  const automerge::Content options = from_jsonb(
      arena,
      call_server([&] { return DirectFunctionCall1(jsonb_in, CStringGetDatum(definition.tgargs[0])); }));
  const auto member = [&](const automerge::Content& map, ByteView name,
                          Kind kind) -> const automerge::Content& {
    const automerge::Content* found = find_member(map, name);
    require_sound(found != nullptr && found->kind() == kind, table);
    return *found;
  };

  LiveTable live{.oid = table.row.oid,
                 .owner = table.row.relowner,
                 .name = NameStr(table.row.relname),
                 .qualified_name = table.qualified_name,
                 .is_partitioned = table.row.relkind == RELKIND_PARTITIONED_TABLE,
                 .has_deferrable_triggers = std::ranges::any_of(table.all_triggers(), &Trigger::tgdeferrable),
                 .max_bytes = member(options, "max_bytes", Kind::kInteger).value.unsigned_integer(),
                 .search_path = std::string(
                     to_server_text(arena, member(options, "search_path", Kind::kText).value.bytes()))};
  const automerge::Contents columns = member(options, "columns", Kind::kList).children;
  require_sound(std::ssize(columns) == definition.tgnattr, table);
  for (size_t i = 0; i < columns.size(); ++i) {
    const ByteView kind = member(columns[i], "kind", Kind::kText).value.bytes();
    Column column = column_at(table, definition.tgattr[i],
                              member(columns[i], "key", Kind::kText).value.bytes(), kind == "lagging");
    if (kind == "id") {
      live.id = std::move(column);
    } else if (kind == "edited_at") {
      require_sound(column.base_type == TIMESTAMPTZOID, table);
      live.edited_at = std::move(column);
    } else {
      live.columns.push_back(std::move(column));
    }
  }
  require_sound(!live.id.name.empty(), table);
  std::ranges::sort(live.columns, {}, &Column::key);
  return live;
}

Oid document_type(Oid function) {
  return call_server([=] { return document_type_for(function); });
}

// A part is written as its owner, and a grant on all tables lets others put triggers on it.
void require_no_foreign_trigger(const Description& part, const Trigger& definition) {
  int links = 0;
  for (const Trigger& trigger : part.all_triggers()) {
    const bool is_ours = trigger.tgfoid == definition.tgfoid &&
                         (trigger.tgconstraint != InvalidOid ? ++links == 1 : trigger.tgqual == nullptr);
    if (is_ours || trigger.tgisinternal) continue;
    throw SqlError(
        ERRCODE_INVALID_OBJECT_DEFINITION,
        std::string("table ") + part.qualified_name + " holds automerge documents, and may have no trigger",
        {}, std::string("Drop the trigger \"") + trigger.tgname + "\".");
  }
}

SharedLayout read_live_layout(const Description& table, Oid function) {
  const Trigger* definition = table.definition();
  if (definition == nullptr) {
    throw SqlError(ERRCODE_WRONG_OBJECT_TYPE, std::string(table.qualified_name) + " is not a live table", {},
                   "Make it one with automerge_store.attach().");
  }
  Layout layout{.oids = parts_of(table, *definition),
                .document_type = document_type(function),
                .live = read_options(table, *definition)};
  for (int index = 0; index < kPartCount; ++index) {
    const Description part = Description::of(layout.oids.at(index));
    // Only the owner can have put that trigger on both, or lent the right to.
    const auto is_link = [&](const Trigger& trigger) {
      return trigger.tgconstrrelid == table.row.oid && !trigger.tgisinternal;
    };
    require_sound(part.row.relowner == table.row.relowner && part.row.relrowsecurity &&
                      std::ranges::any_of(part.all_triggers(), is_link),
                  table);
    layout.names.at(index) = part.qualified_name;
    require_no_foreign_trigger(part, *definition);
  }
  return std::make_shared<const Layout>(std::move(layout));
}

void lock_table(Oid table) {
  call_server([=] { LockRelationOid(table, AccessShareLock); });
}

}  // namespace

SharedLayout built_in_layout(Oid function) {
  return cached(InvalidOid, [=] {
    Layout layout{.document_type = document_type(function)};
    for (int index = 0; index < kPartCount; ++index) {
      const char* name = kPartNames.at(index);
      layout.oids.at(index) =
          call_server([=] { return get_relname_relid(name, get_namespace_oid("automerge_store", true)); });
      if (layout.oids.at(index) == InvalidOid) {
        throw SqlError(ERRCODE_UNDEFINED_TABLE, "pg_automerge_store is not installed, or needs an update");
      }
      const Description part = Description::of(layout.oids.at(index));
      layout.names.at(index) = part.qualified_name;
      layout.has_row_security |= part.row.relrowsecurity;
    }
    return std::make_shared<const Layout>(std::move(layout));
  });
}

SharedLayout layout_of(Oid table, Oid function) {
  if (table == InvalidOid) throw SqlError(ERRCODE_UNDEFINED_TABLE, "relation with OID 0 does not exist");
  SharedLayout layout = layout_of_table_or_ancestor(table, function);
  if (layout->live->oid == table) return layout;
  throw SqlError(ERRCODE_WRONG_OBJECT_TYPE, "a partition is not a live table", {},
                 "Name the table " + layout->live->qualified_name + ".");
}

SharedLayout layout_of_table_or_ancestor(Oid table, Oid function) {
  lock_table(table);
  SharedLayout layout = cached(table, [=] {
    Description candidate = Description::of(table);
    while (candidate.definition() == nullptr && candidate.row.relispartition) {
      candidate = Description::of(call_server([&] { return get_partition_parent(candidate.row.oid, true); }));
    }
    return read_live_layout(candidate, function);
  });
  if (layout->live->oid != table) lock_table(layout->live->oid);
  return layout;
}

}  // namespace pg_automerge::store

#include "postgres/store/summary_pages.h"

extern "C" {
#include "access/genam.h"
#include "access/stratnum.h"
#include "access/table.h"
#include "access/xact.h"
#include "catalog/indexing.h"
#include "catalog/pg_am_d.h"
#include "utils/fmgroids.h"
#include "utils/rel.h"
#include "utils/snapmgr.h"
}

namespace pg_automerge::store {
namespace {

enum Attribute : AttrNumber { kId = 1, kKey, kContent };

// The catalog routines know neither expressions nor predicates, and a table's owner can alter it.
Relation open_only_index(Relation table) {
  TupleDesc columns = RelationGetDescr(table);
  const auto has = [=](Attribute number, Oid type) {
    return TupleDescAttr(columns, number - 1)->atttypid == type &&
           TupleDescAttr(columns, number - 1)->attnotnull;
  };
  List* indexes = RelationGetIndexList(table);
  if (table->rd_rel->relam == HEAP_TABLE_AM_OID && columns->natts == kContent && has(kId, TEXTOID) &&
      has(kKey, BYTEAOID) && has(kContent, BYTEAOID) && list_length(indexes) == 1 &&
      linitial_oid(indexes) == table->rd_pkindex) {
    Relation index = index_open(linitial_oid(indexes), RowExclusiveLock);
    const FormData_pg_index& definition = *index->rd_index;
    const int16* keys = definition.indkey.values;
    list_free(indexes);
    if (index->rd_rel->relam == BTREE_AM_OID && definition.indimmediate && definition.indnatts == 2 &&
        definition.indnkeyatts == 2 && keys[0] == kId && keys[1] == kKey) {
      return index;
    }
  }
  ereport(ERROR, errcode(ERRCODE_DATATYPE_MISMATCH),
          errmsg("table \"%s\" has been altered", RelationGetRelationName(table)));
}

// This can raise.
varlena* field(Relation table, HeapTuple row, Attribute number) {
  bool is_null = false;
  const Datum value = heap_getattr(row, number, RelationGetDescr(table), &is_null);
  if (is_null) elog(ERROR, "table \"%s\" has a null", RelationGetRelationName(table));
  return PG_DETOAST_DATUM_COPY(value);
}

}  // namespace

// Calls visit(table, row) for the rows in [first, last] until it gives false, and then finish(table). Both
// can raise.
template <class Visit, class Finish>
void SummaryPages::scan(ByteView first, ByteView last, Visit visit, Finish finish) {
  const std::array<varlena*, 3> bounds = {copy_to_varlena(document_.id), copy_to_varlena(first),
                                          copy_to_varlena(last)};
  call_server([&] {
    Relation table = table_open(document_.collection.layout().oids[kSummary], RowExclusiveLock);
    Relation index = open_only_index(table);
    std::array<ScanKeyData, 3> keys{};
    ScanKeyEntryInitialize(keys.data(), 0, kId, BTEqualStrategyNumber, InvalidOid, index->rd_indcollation[0],
                           F_TEXTEQ, PointerGetDatum(bounds[0]));
    ScanKeyInit(&keys[1], kKey, BTGreaterEqualStrategyNumber, F_BYTEAGE, PointerGetDatum(bounds[1]));
    ScanKeyInit(&keys[2], kKey, BTLessEqualStrategyNumber, F_BYTEALE, PointerGetDatum(bounds[2]));
    const bool is_point = first == last;
    if (is_point) ScanKeyInit(&keys[1], kKey, BTEqualStrategyNumber, F_BYTEAEQ, PointerGetDatum(bounds[1]));

    // Under the document's lock, what has committed is what there is.
    CommandCounterIncrement();
    Snapshot snapshot = RegisterSnapshot(GetLatestSnapshot());
    SysScanDesc rows = systable_beginscan_ordered(table, index, snapshot, is_point ? 2 : 3, keys.data());
    for (HeapTuple row = nullptr;
         (row = systable_getnext_ordered(rows, ForwardScanDirection)) != nullptr && visit(table, row);) {
      CHECK_FOR_INTERRUPTS();
    }
    systable_endscan_ordered(rows);
    finish(table);
    UnregisterSnapshot(snapshot);
    index_close(index, NoLock);
    table_close(table, NoLock);
  });
  for (varlena* bound : bounds) pfree(bound);
}

std::optional<automerge::Page> SummaryPages::first_between(ByteView first, ByteView last, Arena& arena) {
  varlena* key = nullptr;
  varlena* content = nullptr;
  const auto copy = [&](Relation table, HeapTuple row) {
    key = field(table, row, kKey);
    content = field(table, row, kContent);
    return false;
  };
  scan(first, last, copy, [](Relation /*table*/) {});
  if (key == nullptr) return std::nullopt;
  const automerge::Page page{arena.copy(content_of(key)), arena.copy(content_of(content))};
  pfree(key);
  pfree(content);
  return page;
}

void SummaryPages::put(ByteView key, ByteView content) {
  std::array values = {PointerGetDatum(copy_to_varlena(document_.id)), PointerGetDatum(copy_to_varlena(key)),
                       PointerGetDatum(copy_to_varlena(content))};
  std::optional<ItemPointerData> old;
  const auto note_place = [&](Relation /*table*/, HeapTuple row) {
    old = row->t_self;
    return false;
  };
  scan(key, key, note_place, [&](Relation table) {
    std::array<bool, kContent> nulls{};
    HeapTuple row = heap_form_tuple(RelationGetDescr(table), values.data(), nulls.data());
    if (old) {
      CatalogTupleUpdate(table, &*old, row);
    } else {
      CatalogTupleInsert(table, row);
    }
    heap_freetuple(row);
  });
  for (const Datum value : values) pfree(DatumGetPointer(value));
}

void SummaryPages::erase(ByteView prefix) {
  constexpr size_t kLongerThanAnyKey = 128;
  const auto remove = [](Relation table, HeapTuple row) {
    CatalogTupleDelete(table, &row->t_self);
    return true;
  };
  scan(prefix, std::string(prefix).append(kLongerThanAnyKey, '\xFF'), remove, [](Relation /*table*/) {});
}

}  // namespace pg_automerge::store

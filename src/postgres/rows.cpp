#include "postgres/rows.h"

#include "postgres/datum.h"

namespace pg_automerge {

TupleDesc checked_result_shape(FunctionCallInfo fcinfo, const ColumnTypes& types) {
  return call_server([&] {
    Oid type = InvalidOid;
    TupleDesc shape = nullptr;
    bool intact = get_call_result_type(fcinfo, &type, &shape) == TYPEFUNC_COMPOSITE &&
                  static_cast<size_t>(shape->natts) == types.size();
    for (int i = 0; intact && i < shape->natts; ++i) {
      intact = TupleDescAttr(shape, i)->atttypid == types[i];  // a dropped attribute has no type
    }
    if (!intact) {
      elog(ERROR, "type %s has been altered: its attributes must be those created by extension pg_automerge",
           format_type_be(type));
    }
    return shape;
  });
}

RowSet::RowSet(FunctionCallInfo fcinfo, const ColumnTypes& types)
    : set_(reinterpret_cast<ReturnSetInfo*>(fcinfo->resultinfo)) {
  checked_result_shape(fcinfo, types);
  call_server([&] {
    InitMaterializedSRF(fcinfo, MAT_SRF_BLESS);
    row_memory_ = AllocSetContextCreate(CurrentMemoryContext, "automerge row", ALLOCSET_DEFAULT_SIZES);
  });
}

void RowSet::check_forecast(const automerge::Forecast& forecast) {
  check_size(forecast.rows * SizeofHeapTupleHeader + 2 * forecast.id_bytes + forecast.text_bytes);
}

void RowSet::check_size(uint64_t size) {
  if (size > kMaxSize) throw_result_too_large();
}

}  // namespace pg_automerge

// Results of composite type. Their shape comes from the function's declaration, and is checked against the
// types that the caller will fill in.
#pragma once

#include <array>

#include "automerge/support/forecast.h"
#include "postgres/guard.h"

extern "C" {
#include "access/htup_details.h"
#include "catalog/pg_type_d.h"
#include "funcapi.h"
}

namespace pg_automerge {

using ColumnTypes = Vector<Oid>;

// Takes a row's columns in order. An empty optional is NULL.
class Row {
 public:
  Row& operator<<(std::optional<Datum> column) {
    values_[size_] = column.value_or(0);
    nulls_[size_++] = !column;
    return *this;
  }

  Datum to_datum(TupleDesc shape) {
    return HeapTupleGetDatum(heap_form_tuple(shape, values_.data(), nulls_.data()));
  }
  size_t stored_size(TupleDesc shape) {
    return MAXALIGN(SizeofHeapTupleHeader) + heap_compute_data_size(shape, values_.data(), nulls_.data());
  }
  void append_to(const ReturnSetInfo& set) {
    tuplestore_putvalues(set.setResult, set.setDesc, values_.data(), nulls_.data());
  }

 private:
  static constexpr size_t kMaxColumns = 12;

  std::array<Datum, kMaxColumns> values_{};
  std::array<bool, kMaxColumns> nulls_{};
  size_t size_ = 0;
};

TupleDesc checked_result_shape(FunctionCallInfo fcinfo, const ColumnTypes& types);

// The result of a function that returns one row. fill(row) runs under call_server().
template <class Fill>
Datum make_row(FunctionCallInfo fcinfo, const ColumnTypes& types, Fill fill) {
  TupleDesc shape = checked_result_shape(fcinfo, types);
  return call_server([&] {
    Row row;
    fill(row);
    return row.to_datum(BlessTupleDesc(shape));
  });
}

// The result of a set-returning function. The rows go to a tuplestore, so nothing of ours outlives the call.
// It spills to disk, and a small document can describe endless rows, so more than 1 GB is refused.
class RowSet {
 public:
  RowSet(FunctionCallInfo fcinfo, const ColumnTypes& types);
  RowSet(const RowSet&) = delete;
  RowSet& operator=(const RowSet&) = delete;
  ~RowSet() { MemoryContextDelete(row_memory_); }

  // fill(row) runs under call_server(), and what it allocates is freed afterwards.
  template <class Fill>
  void add(Fill fill) {
    call_server([&] {
      MemoryContext caller = MemoryContextSwitchTo(row_memory_);
      Row row;
      fill(row);
      MemoryContextSwitchTo(caller);
      size_ += row.stored_size(set_->setDesc);
      if (size_ <= kMaxSize) row.append_to(*set_);
      MemoryContextReset(row_memory_);
    });
    check_size(size_);
  }

  // Refuses at once what add() would refuse later.
  static void check_forecast(const automerge::Forecast& forecast);

 private:
  static constexpr uint64_t kMaxSize = uint64_t{1} << 30;

  static void check_size(uint64_t size);

  uint64_t size_ = 0;
  const ReturnSetInfo* set_;
  MemoryContext row_memory_ = nullptr;
};

}  // namespace pg_automerge

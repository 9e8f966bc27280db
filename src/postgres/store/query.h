// Running SQL through cached plans. For use under a guard.
#pragma once

#include "postgres/guard.h"

extern "C" {
#include "catalog/pg_type_d.h"
#include "executor/spi.h"
}

namespace pg_automerge::store {

struct Parameter {
  Oid type;
  std::optional<Datum> value;
};

using Parameters = Vector<Parameter>;

// These lie in the current memory context.
Parameter text_parameter(ByteView server_text);
Parameter bytes_parameter(ByteView bytes);

inline Parameter bool_parameter(bool value) { return {BOOLOID, BoolGetDatum(value)}; }
inline Parameter bigint_parameter(uint64_t value) {
  return {INT8OID, Int64GetDatum(static_cast<int64_t>(value))};
}

// Lies in the memory context that was current when its statement ran. A table's owner can alter its columns,
// so each read names the type that it expects.
class Result {
 public:
  Result() = default;
  // Copies the result of the last SPI call. This can raise.
  static Result of_last_call();

  // The rows that were returned or written.
  [[nodiscard]] uint64_t count() const { return count_; }
  [[nodiscard]] bool any() const { return count_ != 0; }

  [[nodiscard]] std::optional<Datum> nullable(int column, Oid type, uint64_t row = 0) const;
  [[nodiscard]] Datum at(int column, Oid type, uint64_t row = 0) const;
  [[nodiscard]] bool boolean(int column, uint64_t row = 0) const {
    return DatumGetBool(at(column, BOOLOID, row));
  }
  [[nodiscard]] int64_t bigint(int column, uint64_t row = 0) const {
    return DatumGetInt64(at(column, INT8OID, row));
  }
  // Of a text or a bytea, where NULL is empty.
  [[nodiscard]] ByteView content(int column, Oid type, uint64_t row = 0) const;

 private:
  uint64_t count_ = 0;
  TupleDesc shape_ = nullptr;
  HeapTuple* rows_ = nullptr;
};

// Which rows a statement sees.
enum class View {
  kCallers,  // those of the calling statement, and it may not write
  kUsual,    // those that a volatile function would
  kLatest,   // all that have committed, at any isolation level
};

// The statement must not depend on the search path.
Result run(const std::string& sql, const Parameters& parameters, View view);

// A statement that may write, with one parameter. Where it has $2, it gets what `make_expression` gives, each
// time that it is analyzed for a role.
Result run_with_expression(const std::string& sql, const Parameter& parameter,
                           Node* (*make_expression)(ParseState*));

// The text in the first column of a query's rows, which may be too many to hold.
class TextCursor {
 public:
  // It sees the latest rows as of now, as the present user.
  explicit TextCursor(const std::string& sql);

  // What `visit` allocates in the current memory context is freed after each row. Call it once.
  void for_each(const std::function<void(ByteView)>& visit);

 private:
  Portal portal_;
};

// Frees what `work` allocates in the current memory context, unless it throws.
void with_scratch_memory(const std::function<void()>& work);

}  // namespace pg_automerge::store

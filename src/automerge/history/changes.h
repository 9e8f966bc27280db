// The history of a stored value, as callers see it.
#pragma once

#include <functional>

#include "automerge/format/stored_value.h"
#include "automerge/support/forecast.h"

namespace automerge {

// A change rebuilt from a document. Its views last until the callback that received it returns.
struct Change {
  Hash hash;
  ByteView actor;
  uint64_t seq;
  uint64_t start_op;
  uint64_t op_count;
  int64_t time;
  std::optional<ByteView> message;
  Hashes deps;  // in the change's own order, which need not ascend
  ByteView extra;
  ByteView chunk;  // uncompressed
};

using ChangeCallback = std::function<void(const Change&)>;

// Reports, in the document's order, the changes that a replica at `since` lacks. Unknown hashes are ignored.
void for_each_change_since(StoredValue& value, Hashes since, const ChangeCallback& report,
                           const ForecastCallback& approve = {});

// Their chunks. More than fit in one PostgreSQL value are Fault::kTooLarge.
Bytes chunks_since(StoredValue& value, Hashes since);

// Reports the change with this hash, if there is one.
void find_change(StoredValue& value, const Hash& hash, const ChangeCallback& report);

}  // namespace automerge

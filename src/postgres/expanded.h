// Documents that outlive a call: expanded values, and the state of merge_agg. For use under a guard.
#pragma once

#include "postgres/server.h"

namespace pg_automerge {

// A stored value in a memory context, counted until that context goes. It must itself lie in the context.
class HeldDocument {
 public:
  HeldDocument(MemoryContext context, ByteView stored);
  HeldDocument(const HeldDocument&) = delete;
  HeldDocument& operator=(const HeldDocument&) = delete;

  // Nothing changes if this fails.
  void replace(ByteView stored);

  [[nodiscard]] ByteView bytes() const { return content_of(value_); }
  ByteView sealed_bytes();

  // No two contents in a backend share this.
  [[nodiscard]] uint64_t generation() const { return generation_; }

 private:
  MemoryContext context_;
  MemoryContextCallback on_reset_{};
  varlena* value_ = nullptr;
  uint64_t generation_ = 0;
};

// Null unless the datum is an expanded automerge value.
HeldDocument* expanded_document(Datum datum);

// An expanded value as the result of a call. It is read-only, unless automerge_merge_support has found that
// the result has one reader. Only then is a read-write first argument updated in place.
Datum expanded_result(FunctionCallInfo fcinfo, ByteView stored);

}  // namespace pg_automerge

// Results that pass from call to call without a copy or a checksum. For use under a guard.
#pragma once

#include "postgres/server.h"

namespace pg_automerge {

// A stored value that lasts until its memory context goes. It must itself lie in that context.
class ExpandedDocument {
 public:
  ExpandedDocument(MemoryContext context, Bytes stored);
  ExpandedDocument(const ExpandedDocument&) = delete;
  ExpandedDocument& operator=(const ExpandedDocument&) = delete;

  [[nodiscard]] ByteView bytes() const { return stored_.view(); }
  ByteView sealed_bytes();

  // No two documents in a backend share this, though they may share an address.
  [[nodiscard]] uint64_t serial() const { return serial_; }

 private:
  MemoryContextCallback on_reset_{};
  Bytes stored_;
  uint64_t serial_;
};

// Null unless the datum is an expanded automerge value.
ExpandedDocument* expanded_document(Datum datum);

// The pointer is read-only. Whoever gets a read-write one may free the value, and beside a set-returning or
// window function, and in ANY, the executor hands one pointer to several readers.
Datum make_expanded(Bytes stored);

}  // namespace pg_automerge

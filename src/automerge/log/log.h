// A log is the changes that a document has gained since its stored value was written, as chunks, each after
// its dependencies.
#pragma once

#include "automerge/format/stored_value.h"
#include "automerge/merge/budget.h"
#include "automerge/merge/incoming.h"

namespace automerge {

// What changes in a log cost each reader, in bytes of a stored value that take as long to merge into.
uint64_t log_work(const Workload& changes);

// The stored value with its log, or nothing if that adds nothing. No limit on memory applies, since the
// changes were accepted under the limits of their day.
std::optional<Bytes> fold(StoredValue& document, ByteView log, bool verify);

// Whether client bytes begin with a document chunk.
bool starts_with_save(ByteView input);

// Hashes plain change chunks. The result points into them. Any other chunk is Fault::kCorrupt.
Vector<IncomingChange> split_changes(ByteView chunks);

// The changes that a replica at `since` lacks, if the end of a log proves that it has all that comes before
// them. Each chunk of `log_end` must have been new when it was logged.
std::optional<Bytes> changes_since_in(ByteView log_end, Hashes heads, Hashes since);

// The number of chunks, or nothing unless all are plain changes.
std::optional<size_t> count_plain_changes(ByteView chunks);

}  // namespace automerge

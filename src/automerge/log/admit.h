// Judging client bytes by a summary alone. What is admitted goes to a log, and can always be merged from
// there.
//
// Scheduling and checking are the code that a merge runs. Only where a merge finds the place of each
// operation, this looks it up. If that fails, the merge is left to say why.
#pragma once

#include <variant>

#include "automerge/log/summary.h"
#include "automerge/merge/merge.h"

namespace automerge {

// What a summary has taken in.
struct Gain {
  Vector<ByteView> root_keys;  // that any operation is of or under: each a short_root_key(), ascending
  bool is_awaited = false;     // see Summary::is_awaited()
  Arena arena;
};

struct Admission {
  Bytes added;  // the new changes as chunks, each after its dependencies
  Gain gain;
  Bytes pending;  // the changes that must wait
  // What those depend on and the summary lacks, ascending. Where a gap in its actor's seq keeps a change
  // waiting, an old change that the document has may be among them.
  Vector<Hash> missing;
};

// Why only a merge can tell.
enum class Doubt {
  kSave,       // the input has a whole save
  kOldHash,    // it repeats or depends on a change that may be older than the summary knows
  kMarks,      // it has marks, whose ends must lie after their beginnings
  kMisplaced,  // an operation has no place, so the merge will refuse it
};

// Throws what merge_partial() would for bytes that are at fault by themselves. The limits on the resulting
// document are the caller's to check, by the summary's bounds. Unless it gives an Admission, the summary must
// be discarded.
std::variant<Admission, Doubt> admit(Summary& summary, ByteView input, const WriteOptions& options);

// Adds to a summary the chunks that a merge has added to its document.
Gain record(Summary& summary, ByteView added);

}  // namespace automerge

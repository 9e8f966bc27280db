#include "automerge/support/error.h"

namespace automerge {

void throw_corrupt(const char* reason, const char* file, int line, const char* function) {
  throw Error(Fault::kCorrupt, reason, {}, {}, SourceLine(file, line, function));
}

void throw_invalid(const char* reason, SourceLine where) {
  throw Error(Fault::kInvalidInput, reason, {}, {}, where);
}

}  // namespace automerge

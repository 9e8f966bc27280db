// A text object holds either prose, whose concurrent edits should all survive, or a value such as a status or
// an id, where splicing two of them together would give what nobody wrote.
#pragma once

#include "automerge/format/op_cursor.h"
#include "automerge/history/change_finder.h"

namespace automerge {

// At most 64 characters, which admits a SHA-256 in hex.
bool is_short(ByteView text);

// Tells prose from values. Texts must be asked about by ascending id, each once.
class ProseTest {
 public:
  // The document must outlive this object.
  explicit ProseTest(const Document& document) : document_(document) {}

  // Whether a text, which reads as `shown`, is prose: it is long or has a line break, or it has had marks,
  // blocks, or any edit since the change that made it.
  bool is_prose(OpId text, ByteView shown);

 private:
  bool is_plain_and_unedited(OpId text);

  const Document& document_;
  std::optional<OpCursor> ops_;  // these two once they are needed
  std::optional<ChangeFinder> changes_;
};

}  // namespace automerge

// Where two versions of a document can differ.
#pragma once

#include <set>

#include "automerge/format/op_cursor.h"
#include "automerge/history/timeline.h"

namespace automerge {

// A row has changed if only one of the clocks covers it, or one of its successors.
class ChangedRows {
 public:
  ChangedRows(const Document& document, const Clock& before, const Clock& after);

  // Whether an object, or one inside it, has such a row.
  [[nodiscard]] bool reach(OpId object) const { return objects_.contains(object); }

  // These two go forward only. Both give an empty range at rows.end if no row has changed.
  // The first stretch of changed rows among `rows`.
  RowRange first_in(RowRange rows);
  // The same, widened to whole elements of a sequence.
  RowRange first_elements_in(RowRange rows);

 private:
  void find_rows(OpCursor ops, Row successor_count, IdFilter between);
  void find_objects(OpCursor ops);
  void add_ancestors(OpCursor ops);

  Vector<RowRange> stretches_;  // ascending and apart
  size_t next_ = 0;
  std::set<OpId, std::less<>, Allocator<OpId>> objects_;
  BooleanCursor insert_;
};

}  // namespace automerge

// Making a live table's rows and documents agree. For use under a guard. Nothing here asks for a right.
#pragma once

#include "postgres/store/collection.h"

namespace pg_automerge::store {

using ColumnTest = std::function<bool(const Column&)>;

// Gives a document the values that some columns of its row have now, as one change. It makes the document if
// the row has none.
void write_row_to_document(const DocumentRows& document, const ColumnTest& is_written);

// The same for whichever mirrored columns differ from the document.
void catch_up_with_row(const DocumentRows& document);

// Gives a document the values of those columns whose keys it lacks. The client that made it may be about to
// write them, and then its values win.
void write_defaults_to_document(const DocumentRows& document);

// From a row's update until its statement fires the trigger after it, the row is ahead of its document. This
// counts such rows in the present transaction. It may count too many.
class RowsAhead {
 public:
  static void add();
  static void remove();
  static bool are_possible();

 private:
  static inline uint64_t transaction = 0;
  static inline uint64_t count = 0;
};

// Removes the documents whose rows are gone. The collection must see the latest rows.
void bury_documents_without_rows(const Collection& collection);

}  // namespace pg_automerge::store

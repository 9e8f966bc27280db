// Making a live table's rows and documents agree. For use under a guard. Nothing here asks for a right.
#pragma once

#include "postgres/store/collection.h"

namespace pg_automerge::store {

using ColumnTest = std::function<bool(const Column&)>;

// Gives a document the values that some columns of its row have now, as one change. It makes the document if
// the row has none.
void write_row_to_document(const DocumentRows& document, const ColumnTest& is_written);

// The same for a row that has just been inserted, or has moved between partitions with its document.
void take_inserted_row(const DocumentRows& document);

// Removes the documents whose rows are gone. The collection must see the latest rows.
void bury_documents_without_rows(const Collection& collection);

}  // namespace pg_automerge::store

// A document chunk from a client.
#pragma once

#include "automerge/format/document.h"
#include "automerge/merge/budget.h"

namespace automerge {

// Opened, but not trusted: its columns are inflated and index its actors in byte order.
struct Save {
  Save(ByteView body, Budget& budget) : document(Document::parse_body(body)) {
    budget.inflate(document.changes, arena);
    budget.inflate(document.ops, arena);
    actors = sort_actors(document.actors, document.changes, document.ops, arena);
    Reader head_rows(document.head_rows);
    for (size_t i = 0; i < document.heads.size() && !document.head_rows.empty(); ++i)
      head_rows.exact_unsigned();
    expect(head_rows.done(), "document has bytes after its last field");
  }

  [[nodiscard]] Workload workload() const {
    return measure_tables(document.actors, document.changes, document.ops);
  }

  Document document;
  Vector<ByteView> actors;
  Arena arena;
};

}  // namespace automerge

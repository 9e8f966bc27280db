// Who made which change of a document. An actor's changes are numbered from 1 in row order, so the actor
// column alone says everything here.
#pragma once

#include "automerge/format/document.h"

namespace automerge {

// A number for each actor: the seq of its latest change, or the counter of its latest operation.
using Clock = Vector<uint32_t>;

// Rows of a document's table of changes.
using ChangeRows = Vector<uint32_t>;

struct ChangeId {
  uint32_t actor;
  uint32_t seq;
};

class Timeline {
 public:
  // Adjacent changes by one actor.
  struct Stint {
    uint32_t actor;
    uint32_t first_seq;
    uint32_t first_row;
    uint32_t count;
  };

  // `actors` is the sorted table that the document's columns index.
  Timeline(const Document& document, Vector<ByteView> actors);

  [[nodiscard]] const Document& document() const { return document_; }
  [[nodiscard]] Actors actors() const { return actors_; }
  [[nodiscard]] uint32_t size() const { return size_; }
  [[nodiscard]] const Clock& seqs() const { return seqs_; }
  [[nodiscard]] const Deque<Stint>& stints() const { return stints_; }

  [[nodiscard]] ChangeId id_at(uint32_t row) const;
  // In the order asked for. Each change must exist.
  [[nodiscard]] ChangeRows rows_of(std::span<const ChangeId> ids) const;
  // The changes beyond a seq clock, ascending.
  [[nodiscard]] ChangeRows rows_after(const Clock& seqs) const;
  // Turns a seq clock into a clock of operation counters.
  [[nodiscard]] Clock counters_at(const Clock& seqs) const;
  // This timeline's seq clock, for the actors of another.
  [[nodiscard]] Clock seqs_for(Actors others) const;
  // Whether no actor has got further in the other timeline than in this one.
  [[nodiscard]] bool covers(const Timeline& other) const;

 private:
  Document document_;
  Vector<ByteView> actors_;
  Deque<Stint> stints_;
  Clock seqs_;
  uint32_t size_ = 0;
};

// The rows [begin, end).
ChangeRows row_range(uint32_t begin, uint32_t end);

}  // namespace automerge

// Collects the operations of one new change, made at a document's heads.
#pragma once

#include "automerge/edit/content.h"
#include "automerge/edit/edit.h"
#include "automerge/merge/budget.h"
#include "automerge/read/state.h"

namespace automerge {

// One key of a map or one element of a sequence.
struct Slot {
  OpId object;
  std::optional<ByteView> key;
  OpId element;
  std::span<const VisibleOp> ops;  // the visible ones with their ids, ascending
};

// Ids index the document's actors, and a new one comes after them. All strings must outlive this object.
class ChangeBuilder {
 public:
  ChangeBuilder(const Document& document, const EditOptions& options);

  void put(const Slot& slot, const Content& content);
  // Supersedes all the visible operations of a slot.
  void remove(const Slot& slot);
  void increment(const Slot& slot, int64_t amount);

  void insert(OpId list, OpId after, Contents items);
  void insert_text(OpId text, OpId after, ByteView characters);
  // The two operations of a mark go after these elements, and have consecutive ids. Gives the first.
  OpId mark(OpId text, OpId begin_after, OpId end_after, const Mark& mark);

  // Throws if that many more operations would be over the memory limit.
  void check_room(uint64_t operations) const { budget_.check({.operations = operations}); }

  struct Finished {
    Bytes chunk;
    OwnActors::Turn turn;
    Hash hash;
  };

  // Nothing if the change would be empty.
  std::optional<Finished> finish();

 private:
  struct Unfilled {
    OpId object;
    const Content* content;
  };

  OpRun next_op(OpId object, OpId key, uint64_t count = 1);
  OpRun next_op(const Slot& slot);
  void set_scalar(OpRun& op, const Value& value);
  void add_content(OpRun op, const Content& content);
  void add_links(const OpRun& op, const Slot& slot);
  void add_items(OpId list, OpId after, Contents items);
  void fill_text(OpId text, const Content& content);
  void fill_objects();

  const Document& document_;
  const EditOptions& options_;
  Budget budget_;
  OwnActors::Turn turn_;
  Vector<ByteView> actors_;
  uint32_t start_op_;
  OpId next_;
  OpRuns runs_;
  bool after_plain_delete_ = false;
  Deque<Unfilled> unfilled_;
  Arena arena_;
};

}  // namespace automerge

// Reads the objects that an edit touches, and collects its change.
#pragma once

#include "automerge/edit/change_builder.h"

namespace automerge {

// Like the readers inside it, it goes forward only: objects by ascending id, each once.
class Editor {
 public:
  Editor(const Document& document, const EditOptions& options)
      : document_(document),
        skim_(document, nullptr),
        exact_(document, nullptr, StateReader::Ids::kAll),
        ops_(document.ops, document.actors.count),
        change_(document, options) {}

  [[nodiscard]] const Document& document() const { return document_; }
  ChangeBuilder& change() { return change_; }
  // For what the change points to.
  Arena& arena() { return arena_; }

  // See follow().
  std::optional<VisibleOp> find(Path path);

  // The value of an operation, with all that is inside it.
  Value read(const VisibleOp& op);

  // Calls visit(index, slot) for each present key of a map that reads as one of the ascending `keys`. Several
  // can, as U+FFFD also stands for NUL, and then the last is the one that shows.
  void for_each_slot(OpId map, std::span<const ByteView> keys,
                     const std::function<void(size_t, const Slot&)>& visit);

 private:
  friend class Sequence;

  const Document& document_;
  StateReader skim_;   // decodes no ids to find a place
  StateReader exact_;  // gives them at that place
  OpCursor ops_;
  ChangeBuilder change_;
  Arena arena_;
};

}  // namespace automerge

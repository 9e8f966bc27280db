// Automerge has no move, so what an update takes from one place and puts in another is made again. This gives
// the copy the types, marks and blocks of the original, which the new content cannot spell.
#pragma once

#include "automerge/edit/content_reader.h"
#include "automerge/edit/editor.h"

namespace automerge {

// A `parent` is the map or list that content leaves or enters.
class Moves {
 public:
  Moves(Editor& editor, const Retype& retype)
      : editor_(editor), retype_(retype), reader_(editor.arena(), editor.document()) {}

  void note_removed(OpId parent, const Content& shown, const VisibleOp& op);

  // Content that reads as `added`, and lasts as long as the editor. Noting must be over.
  Contents restore(OpId parent, Contents added);

 private:
  struct Original {
    const Content* shown = nullptr;  // null if there is no original
    const Content* stored = nullptr;
  };
  // Something by which an original is recognized.
  struct Clue {
    uint64_t hash;
    size_t original;
    size_t taken = 0;  // in the first of equal clues: how many of them are used up
  };
  struct Task {
    Content* added;
    Original original;  // if its place tells it
  };

  static Original member_of(Original map, ByteView key);
  void index_originals();
  void add_clues(size_t index);
  Original take(uint64_t clue);
  Original find_original(const Content& added);
  void restore_one(Content& added, Original original);
  void restore_children(Content& added, Original original);

  Editor& editor_;
  const Retype& retype_;
  ContentReader reader_;
  Deque<Original> originals_;  // what was removed, and once indexed all that was inside it
  Vector<Clue> clues_;         // once indexed: by hash, then in the order of originals_
  bool indexed_ = false;
  Deque<Task> tasks_;
};

}  // namespace automerge

// The actors under which one process edits.
//
// Two different changes with one actor and seq could never be merged. So an actor goes on only in a document
// whose latest change by it is the last that was ever issued under it. Nothing rolls this memory back: once a
// change is discarded, or has gone to a copy, the document left behind fails that test and gets a new actor.
#pragma once

#include <cassert>

#include "automerge/format/document.h"

namespace automerge {

class OwnActors {
 public:
  using Id = std::array<char, 16>;

  // A change that has been issued, or is about to be.
  struct Turn {
    Id actor;
    uint32_t seq;

    [[nodiscard]] ByteView actor_view() const { return {actor.data(), actor.size()}; }
  };

  struct Entry {
    Turn last;
    Hash hash;
  };

  // Remembers as many actors as there are entries: 1 to 65,536, all zero. Beyond that it forgets one at
  // random. `random_id` must be unpredictable, and may throw.
  constexpr OwnActors(std::span<Entry> entries, Id (*random_id)()) noexcept
      : entries_(entries), random_id_(random_id) {
    assert(!entries.empty() && entries.size() <= 1 << 16);
  }

  // For a change at the document's heads. An actor keeps the author, or the lack of one, that it began with.
  [[nodiscard]] Turn next_turn(const Document& document, std::optional<ByteView> author) const;

  // Must be called before the change of a turn is shown to anyone, and before the next turn is taken.
  void note_issued(const Turn& turn, const Hash& hash);

 private:
  [[nodiscard]] Entry& entry_for(ByteView actor) const;
  [[nodiscard]] Id new_actor() const;

  std::span<Entry> entries_;
  Id (*random_id_)();
  size_t used_ = 0;
};

}  // namespace automerge

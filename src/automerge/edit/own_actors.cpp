// An id is 14 random bytes, then the index of its entry in two, so finding an entry takes no search.
#include "automerge/edit/own_actors.h"

#include "automerge/history/authors.h"
#include "automerge/history/history.h"

namespace automerge {
namespace {

constexpr size_t kIndexOffset = sizeof(OwnActors::Id) - sizeof(uint16_t);

}  // namespace

OwnActors::Entry& OwnActors::entry_for(ByteView actor) const {
  assert(actor.size() == sizeof(Id));
  uint16_t index = 0;
  std::memcpy(&index, actor.data() + kIndexOffset, sizeof index);
  return entries_[index % entries_.size()];
}

// Once all entries are used, the index stays random. Forgetting the oldest would forget each actor just
// before its turn, where more documents than entries are edited in rounds.
OwnActors::Id OwnActors::new_actor() const {
  Id actor = random_id_();
  const auto index = static_cast<uint16_t>(used_);
  if (used_ < entries_.size()) std::memcpy(actor.data() + kIndexOffset, &index, sizeof index);
  return actor;
}

OwnActors::Turn OwnActors::next_turn(const Document& document, std::optional<ByteView> author) const {
  std::optional<History> history;  // these two once an actor proves to be ours
  Vector<std::optional<ByteView>> authors;
  Reader listed(document.actors.entries);
  for (uint32_t index = 0; index < document.actors.count; ++index) {
    poll_interrupts();
    const ByteView actor = listed.blob();
    if (actor.size() != sizeof(Id)) continue;
    const auto& [last, hash] = entry_for(actor);
    if (last.seq == 0 || last.actor_view() != actor) continue;

    if (!history) authors = authors_of(history.emplace(document).timeline());
    const Timeline& timeline = history->timeline();
    const ChangeId latest{index, timeline.seqs()[index]};
    if (latest.seq == last.seq && authors[index] == author &&
        history->hashes_of(timeline.rows_of({&latest, 1})).front() == hash) {
      return {last.actor, last.seq + 1};
    }
  }
  return {new_actor(), 1};
}

void OwnActors::note_issued(const Turn& turn, const Hash& hash) {
  Entry& entry = entry_for(turn.actor_view());
  assert(turn.seq == 1 || (entry.last.actor == turn.actor && entry.last.seq + 1 == turn.seq));
  if (entry.last.seq == 0) ++used_;
  entry = {turn, hash};
}

}  // namespace automerge

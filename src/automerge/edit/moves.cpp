#include "automerge/edit/moves.h"

#include "automerge/edit/list_diff.h"
#include "automerge/encoding/characters.h"
#include "automerge/support/sort.h"

namespace automerge {
namespace {

bool is_container(const Content& content) {
  return content.kind() == Kind::kMap || content.kind() == Kind::kList;
}

// A number or a word could turn up anywhere, so it is recognized only under the same key or in the same
// parent. A map that has changed is recognized by its id, and a serial number needs such support too.
bool is_distinctive(const Content& stored) {
  constexpr size_t kMayReadAsWord = 12;
  return is_container(stored) || stored.kind() == Kind::kText || stored.kind() == Kind::kTimestamp ||
         (stored.kind() == Kind::kBytes && stored.value.bytes().size() > kMayReadAsWord);
}

// Visits the clues that the id of a map gives, best first.
template <class Visit>
void for_each_id_clue(const Content& map, Visit visit) {
  const Content* id = find_id(map);
  if (id == nullptr) return;
  for (const Content& member : map.children) {
    poll_interrupts();
    if (&member != id) visit(combine_hashes(hash_as_member(*id), hash_as_member(member)));
  }
  if (id->kind() == Kind::kText) visit(combine_hashes(hash_as_member(*id), 0));
}

uint64_t by_content(const Content& content) { return content.hash; }
uint64_t by_key(const Content& content) { return hash_as_member(content); }
uint64_t by_parent(const Content& content, OpId parent) {
  const Content* id = find_id(content);
  return combine_hashes(id != nullptr ? hash_as_member(*id) : content.hash, parent.by_actor());
}

// Where the places of a text go under splices.
class Shift {
 public:
  explicit Shift(std::span<const Splice> splices) {
    for (const Splice& splice : splices) {
      const size_t begin = hunks_.back().new_end + splice.position - hunks_.back().old_end;
      hunks_.push_back({splice.position, splice.position + splice.deleted, begin,
                        begin + count_characters(splice.inserted)});
    }
  }

  [[nodiscard]] bool deletes(uint64_t position) const { return position < hunk_before(position).old_end; }

  // `leans_left` keeps the place before what is inserted at it.
  [[nodiscard]] uint64_t of(uint64_t position, bool leans_left) const {
    const Hunk& hunk = hunk_before(position);
    if (leans_left && position == hunk.old_begin) return hunk.new_begin;
    return hunk.new_end + std::max<uint64_t>(position, hunk.old_end) - hunk.old_end;
  }

 private:
  [[nodiscard]] const Hunk& hunk_before(uint64_t position) const {
    poll_interrupts();
    return std::ranges::upper_bound(hunks_, position, {}, &Hunk::old_begin)[-1];
  }

  Vector<Hunk> hunks_ = Vector<Hunk>(1);  // after an empty one at the start
};

// Gives a text the marks and blocks that `stored` would have, had it been spliced.
void carry_formatting(Arena& arena, const Content& stored, const Shift& shift, Content& text) {
  Vector<Mark> marks(stored.formatting->marks.begin(), stored.formatting->marks.end());
  for (Mark& mark : marks) {
    mark.start = shift.of(mark.start, mark.expands_before);
    mark.end = shift.of(mark.end, !mark.expands_after);
  }
  Vector<Content> children;
  Vector<uint64_t> positions;
  for (size_t i = 0; i < stored.children.size(); ++i) {
    const uint64_t position = stored.formatting->child_positions[i];
    if (shift.deletes(position)) continue;
    children.push_back(stored.children[i]);
    positions.push_back(shift.of(position, false));
  }
  text.children = arena.copy<Content>(children);
  text.formatting = Formatting::make(arena, marks, positions);
}

}  // namespace

void Moves::note_removed(OpId parent, const Content& shown, const VisibleOp& op) {
  Content& stored = editor_.arena().allocate<Content>(1).front() = {};
  reader_.fill(stored, op);
  if (stored.kind() != shown.kind() || find_id(shown) != nullptr) {
    clues_.push_back({by_parent(shown, parent), originals_.size()});
  }
  originals_.push_back({&shown, &stored});
}

Moves::Original Moves::member_of(Original map, ByteView key) {
  const Content* stored = find_member(*map.stored, key);
  return {stored != nullptr ? find_member(*map.shown, key) : nullptr, stored};
}

void Moves::index_originals() {
  reader_.finish();
  bool hides_anything = false;
  for (size_t index = 0; index < originals_.size(); ++index) {
    poll_interrupts();
    const auto [shown, stored] = originals_[index];
    hides_anything |= stored->kind() != shown->kind() || stored->formatting != nullptr;
    add_clues(index);
    expect(shown->kind() != Kind::kList || shown->children.size() == stored->children.size(),
           "list is not as long as it reads");
    for (size_t i = 0; i < shown->children.size(); ++i) {
      const Original child = shown->kind() == Kind::kMap
                                 ? member_of({shown, stored}, shown->children[i].key)
                                 : Original{&shown->children[i], &stored->children[i]};
      hides_anything |= child.shown == nullptr;  // a NUL in its key
      if (child.shown != nullptr) originals_.push_back(child);
    }
  }
  if (!hides_anything) clues_.clear();
  sort(clues_, [](const Clue& left, const Clue& right) {
    return std::pair(left.hash, left.original) < std::pair(right.hash, right.original);
  });
}

void Moves::add_clues(size_t index) {
  const auto [shown, stored] = originals_[index];
  if (is_distinctive(*stored)) clues_.push_back({by_content(*shown), index});
  for_each_id_clue(*shown, [&](uint64_t clue) { clues_.push_back({clue, index}); });
  if (!shown->key.empty()) clues_.push_back({by_key(*shown), index});
}

// Each call gives the next original that has the clue.
Moves::Original Moves::take(uint64_t clue) {
  const auto first = std::ranges::lower_bound(clues_, clue, {}, &Clue::hash);
  if (first == clues_.end() || first->hash != clue) return {};
  const auto next = first + static_cast<ptrdiff_t>(first->taken);
  if (next == clues_.end() || next->hash != clue) return {};
  ++first->taken;
  return originals_[next->original];
}

Moves::Original Moves::find_original(const Content& added) {
  Original found;
  const auto try_clue = [&](uint64_t clue) {
    if (found.shown == nullptr) found = take(clue);
  };
  try_clue(by_key(added));
  try_clue(by_content(added));
  for_each_id_clue(added, try_clue);
  return found;
}

Contents Moves::restore(OpId parent, Contents added) {
  if (!std::exchange(indexed_, true)) index_originals();
  if (clues_.empty()) return added;
  const std::span<Content> restored = editor_.arena().copy(added);
  for (Content& content : restored) {
    poll_interrupts();
    tasks_.push_back({&content, take(by_parent(content, parent))});
  }
  for (; !tasks_.empty(); tasks_.pop_front()) {
    poll_interrupts();
    const auto [content, original] = tasks_.front();
    restore_one(*content, original.shown != nullptr ? original : find_original(*content));
  }
  return restored;
}

void Moves::restore_one(Content& added, Original original) {
  const auto [shown, stored] = original;
  if (shown != nullptr && same_content(*shown, added)) {
    added = {stored->value, added.key, stored->children, 0, stored->formatting};
  } else if (is_container(added)) {
    restore_children(added, shown != nullptr && shown->kind() == added.kind() ? original : Original());
  } else if (shown == nullptr || is_container(*stored)) {
    return;
  } else if (stored->kind() != Kind::kText) {
    added.value = retype_(added.value, stored->kind()).value_or(added.value);
  } else if (added.kind() == Kind::kText && stored->formatting != nullptr) {
    editor_.change().check_room(count_characters(added.value.bytes()));
    const Shift shift(diff_text(shown->value.bytes(), added.value.bytes()));
    carry_formatting(editor_.arena(), *stored, shift, added);
  }
}

void Moves::restore_children(Content& added, Original original) {
  const auto [shown, stored] = original;
  const std::span<Content> children = editor_.arena().copy(added.children);
  const size_t first_task = tasks_.size();
  for (Content& child : children) {
    poll_interrupts();
    tasks_.push_back({&child, shown != nullptr ? member_of(original, child.key) : Original()});
  }
  if (shown != nullptr && added.kind() == Kind::kList) {
    const Contents items = stored->children;
    const auto is_counter = [=](size_t index) { return items[index].kind() == Kind::kCounter; };
    for (const auto [old_index, new_index] : pair_items(shown->children, children, is_counter)) {
      tasks_[first_task + new_index].original = {&shown->children[old_index], &items[old_index]};
    }
  }
  added.children = children;
}

}  // namespace automerge

#include "automerge/edit/prose.h"

#include "automerge/encoding/characters.h"

namespace automerge {

bool is_short(ByteView text) {
  constexpr size_t kMostCharacters = 64;
  take_characters(text, kMostCharacters);
  return text.empty();
}

bool ProseTest::is_prose(OpId text, ByteView shown) {
  return !is_short(shown) || shown.find_first_of("\n\r") != ByteView::npos || !is_plain_and_unedited(text);
}

bool ProseTest::is_plain_and_unedited(OpId text) {
  OpCursor& ops = ops_ ? *ops_ : ops_.emplace(document_.ops, document_.actors.count);
  uint32_t last_counter = text.counter;
  for (auto [row, end] = ops.rows_of(text); row < end; ++row) {
    poll_interrupts();
    ops.value.seek(row);
    const bool is_character = ops.action_at(row) == Action::kSet &&
                              static_cast<ValueType>(ops.value.value_type()) == ValueType::kString;
    if (!is_character || !ops.link_count.at(row).empty()) return false;
    const OpId id = ops.id.at(row);
    if (id.actor != text.actor) return false;
    last_counter = std::max(last_counter, id.counter);
  }
  if (last_counter == text.counter) return true;
  if (!changes_) changes_.emplace(Timeline(document_, document_.actors.decode()));
  return last_counter <= changes_->find(text).max_op;
}

}  // namespace automerge

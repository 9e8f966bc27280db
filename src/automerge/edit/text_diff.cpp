#include "automerge/edit/text_diff.h"

#include "automerge/edit/sequence_diff.h"
#include "automerge/encoding/characters.h"

namespace automerge {
namespace {

// Each character's bytes, as one number.
Vector<uint32_t> split_characters(ByteView text) {
  Vector<uint32_t> characters;
  characters.reserve(text.size());
  while (!text.empty()) {
    poll_interrupts();
    uint32_t& character = characters.emplace_back();
    for (const char byte : take_characters(text, 1)) character = character << 8 | static_cast<uint8_t>(byte);
  }
  return characters;
}

constexpr uint32_t kBlock = 0xEFBFBC;

// Removes the characters that both texts start and end with, and gives the former.
ByteView trim_common(ByteView& before, ByteView& after) {
  const auto inside_character = [](ByteView text, size_t offset) {
    return offset < text.size() && is_continuation_byte(text[offset]);
  };
  auto prefix = static_cast<size_t>(std::ranges::mismatch(before, after).in1 - before.begin());
  while (prefix != 0 && inside_character(before, prefix)) --prefix;
  const ByteView common = before.substr(0, prefix);
  before.remove_prefix(prefix);
  after.remove_prefix(prefix);

  auto suffix = static_cast<size_t>(
      std::mismatch(before.rbegin(), before.rend(), after.rbegin(), after.rend()).first - before.rbegin());
  while (inside_character(before, before.size() - suffix)) --suffix;
  before.remove_suffix(suffix);
  after.remove_suffix(suffix);
  return common;
}

bool moves_a_block(const Vector<Hunk>& hunks, SequenceDiff::Items before, SequenceDiff::Items after) {
  bool deletes = false;
  bool inserts = false;
  for (const Hunk& hunk : hunks) {
    deletes |= std::ranges::count(before.first(hunk.old_end).subspan(hunk.old_begin), kBlock) != 0;
    inserts |= std::ranges::count(after.first(hunk.new_end).subspan(hunk.new_begin), kBlock) != 0;
  }
  return deletes && inserts;
}

Vector<Pairing> pair_blocks_in_order(SequenceDiff::Items before, SequenceDiff::Items after) {
  Vector<Pairing> pairs;
  for (Pairing next{0, 0};; ++next.old_index, ++next.new_index) {
    poll_interrupts();
    while (next.old_index < before.size() && before[next.old_index] != kBlock) ++next.old_index;
    while (next.new_index < after.size() && after[next.new_index] != kBlock) ++next.new_index;
    if (next.old_index == before.size() || next.new_index == after.size()) return pairs;
    pairs.push_back(next);
  }
}

}  // namespace

Vector<Splice> diff_text(ByteView before, ByteView after) {
  constexpr size_t kStretch = 12;
  const size_t start = count_characters(trim_common(before, after));
  const Vector<uint32_t> old_characters = split_characters(before);
  const Vector<uint32_t> new_characters = split_characters(after);
  const Hunk all{0, old_characters.size(), 0, new_characters.size()};
  SequenceDiff diff(old_characters, new_characters, kStretch);
  diff.compare(all);
  if (moves_a_block(diff.hunks(), old_characters, new_characters)) {
    diff = SequenceDiff(old_characters, new_characters, kStretch);
    diff.compare_around(all, pair_blocks_in_order(old_characters, new_characters));
  }

  Vector<Splice> splices;
  size_t passed = 0;
  for (const Hunk& hunk : diff.hunks()) {
    poll_interrupts();
    take_characters(after, hunk.new_begin - passed);
    splices.push_back({start + hunk.old_begin, hunk.old_end - hunk.old_begin,
                       take_characters(after, hunk.new_end - hunk.new_begin)});
    passed = hunk.new_end;
  }
  return splices;
}

}  // namespace automerge

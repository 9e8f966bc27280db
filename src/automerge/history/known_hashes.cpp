#include "automerge/history/known_hashes.h"

#include <endian.h>

#include "automerge/support/sort.h"

namespace automerge {
namespace {

constexpr char kVersion = 1;
constexpr uint32_t kLatest = 32;
constexpr uint32_t kCutRatio = 4;
// Where room is short, cuts come before all but these latest changes: a cut soon leads to the others.
constexpr uint32_t kVeryLatest = 2;
constexpr uint32_t kRankAfterCuts = 64;
constexpr size_t kMinimumRoom = 256;
constexpr size_t kRoomPercent = 3;
// Below this much work, in operations, hashing everything takes microseconds.
constexpr uint64_t kCheapWork = 1024;
constexpr uint64_t kWorkPerChange = 16;

static_assert(sizeof(KnownHash) == 40, "entries are stored as they lie in memory");

// Either way between the stored and the machine's byte order.
KnownHash swap_if_big_endian(const KnownHash& entry) {
  return {htole32(entry.row), htole32(entry.last_dependent), entry.hash};
}

bool by_row(const KnownHash& left, const KnownHash& right) { return left.row < right.row; }

}  // namespace

Vector<KnownHash> read_known_hashes(ByteView list, uint32_t change_count) {
  Vector<KnownHash> entries;
  if (!list.starts_with(kVersion)) return entries;
  for (Reader in(list.substr(1)); !in.done();) {
    KnownHash entry;
    std::memcpy(&entry, in.take(sizeof entry).data(), sizeof entry);
    entries.push_back(swap_if_big_endian(entry));
    expect(entries.back().row < change_count, "known hash belongs to no change");
  }
  return entries;
}

const Hash* KnownHashes::find(uint32_t row) const {
  const auto found = std::partition_point(entries_.begin(), entries_.end(),
                                          [=](const KnownHash& entry) { return entry.row < row; });
  return found != entries_.end() && found->row == row ? &found->hash : nullptr;
}

void KnownHashes::add(std::span<const KnownHash> entries) {
  if (entries.empty()) return;
  entries_.append_range(entries);
  sort(entries_, [](const KnownHash& left, const KnownHash& right) {
    return left.row != right.row ? left.row < right.row : left.last_dependent > right.last_dependent;
  });
  const auto same_row = [](const KnownHash& left, const KnownHash& right) { return left.row == right.row; };
  entries_.erase(std::unique(entries_.begin(), entries_.end(), same_row), entries_.end());
}

std::optional<Vector<uint32_t>> read_head_rows(const Document& document, uint32_t change_count) {
  if (document.head_rows.empty() && !document.heads.empty()) return std::nullopt;
  Vector<uint32_t> rows(document.heads.size());
  Reader in(document.head_rows);
  for (uint32_t& row : rows) {
    const uint64_t listed = in.exact_unsigned();
    if (listed >= change_count) return std::nullopt;
    row = static_cast<uint32_t>(listed);
  }
  return rows;
}

KnownHashWriter::KnownHashWriter(uint32_t change_count, uint32_t max_op, size_t document_size)
    : change_count_(change_count),
      capacity_((std::max(kMinimumRoom, document_size * kRoomPercent / 100) - 1) / sizeof(KnownHash)) {
  if (kWorkPerChange * change_count + max_op < kCheapWork) capacity_ = 0;
  uint32_t rank = kVeryLatest + 1;
  for (uint64_t spacing = kLatest; spacing <= change_count; spacing *= kCutRatio) {
    const uint64_t last = change_count / spacing * spacing;
    cuts_.push_back({static_cast<uint32_t>(last), rank++});
    cuts_.push_back({static_cast<uint32_t>(last - spacing), rank++});
  }
  if (change_count > kLatest) cuts_.push_back({change_count - kLatest, kRankAfterCuts + kLatest});
}

void KnownHashWriter::offer(const KnownHash& entry, bool is_head) {
  // The chunk has the heads, so one is listed only to remember that it is costly.
  if (capacity_ == 0 || (is_head && entry.last_dependent == 0)) return;
  const uint32_t age = change_count_ - entry.row;
  // Most changes are old, and cross no multiple of the closest spacing.
  if (age > 2 * kLatest && entry.row / kLatest == entry.last_dependent / kLatest) return;
  uint32_t rank = age <= kVeryLatest ? age : age <= kLatest ? kRankAfterCuts + age : UINT32_MAX;
  for (const Cut cut : cuts_) {
    if (entry.row < cut.row && cut.row <= entry.last_dependent) rank = std::min(rank, cut.rank);
  }
  if (rank != UINT32_MAX) candidates_.push_back({rank, entry});
}

Bytes KnownHashWriter::finish() {
  sort(candidates_, [](const Candidate& left, const Candidate& right) {
    return left.rank != right.rank ? left.rank < right.rank : by_row(right.entry, left.entry);
  });
  candidates_.resize(std::min(candidates_.size(), capacity_));
  sort(candidates_,
       [](const Candidate& left, const Candidate& right) { return by_row(left.entry, right.entry); });

  Bytes list;
  if (!candidates_.empty()) list.push_back(kVersion);
  for (const Candidate& candidate : candidates_) {
    const KnownHash entry = swap_if_big_endian(candidate.entry);
    list.append({reinterpret_cast<const char*>(&entry), sizeof entry});
  }
  return list;
}

}  // namespace automerge

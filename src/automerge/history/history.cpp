#include "automerge/history/history.h"

#include "automerge/history/graph.h"
#include "automerge/history/rebuild.h"
#include "automerge/support/sort.h"

namespace automerge {

History::History(const Document& stored) : timeline_(stored, stored.actors.decode()) {
  std::optional<ChangeRows> head_rows = read_head_rows(stored, timeline_.size());
  expect(head_rows.has_value(), "heads have no rows");
  head_rows_ = std::move(*head_rows);

  Vector<KnownHash> entries = read_known_hashes(stored.known_hashes, timeline_.size());
  for (size_t i = 0; i < head_rows_.size(); ++i) entries.push_back({head_rows_[i], 0, stored.heads[i]});
  known_.add(entries);
}

Vector<Hash> History::hashes_of(std::span<const uint32_t> rows) {
  ChangeRows unknown;
  for (const uint32_t row : rows) {
    if (known_.find(row) == nullptr) unknown.push_back(row);
  }
  if (!unknown.empty()) {
    sort_distinct(unknown);
    Vector<KnownHash> learned;
    learned.reserve(unknown.size());
    Rebuild(timeline_, known_, unknown).run([&](const RebuiltChange& change) {
      learned.push_back({change.row, 0, change.hash});
    });
    known_.add(learned);
  }

  Vector<Hash> hashes;
  hashes.reserve(rows.size());
  for (const uint32_t row : rows) {
    poll_interrupts();
    hashes.push_back(*known_.find(row));
  }
  return hashes;
}

ChangeRows History::rows_of(Hashes hashes) {
  Vector<Hash> sought(hashes.begin(), hashes.end());
  sort_distinct(sought);
  const auto index_of = [&](const Hash& hash) {
    poll_interrupts();
    return static_cast<size_t>(std::lower_bound(sought.begin(), sought.end(), hash) - sought.begin());
  };
  ChangeRows found(sought.size(), kAbsent);
  size_t missing = sought.size();
  const auto consider = [&](uint32_t row, const Hash& hash) {
    const size_t index = index_of(hash);
    if (index == sought.size() || found[index] != kAbsent || sought[index] != hash) return false;
    found[index] = row;
    --missing;
    return true;
  };
  for (const KnownHash& entry : known_.all()) consider(entry.row, entry.hash);

  // Most hashes that clients name are recent, so search ever longer stretches from the end, and at last all
  // of it.
  constexpr uint64_t kFirstDepth = 128;
  constexpr uint64_t kGrowth = 4;
  const uint32_t size = timeline_.size();
  Vector<KnownHash> learned;
  uint32_t end = size;
  for (uint64_t depth = kFirstDepth; missing != 0 && end != 0; depth *= kGrowth) {
    const uint32_t begin = depth * kGrowth < size ? size - static_cast<uint32_t>(depth) : 0;
    const ChangeRows rows = row_range(begin, begin == 0 ? size : end);
    Rebuild(timeline_, known_, rows).run([&](const RebuiltChange& change) {
      if (consider(change.row, change.hash)) learned.push_back({change.row, 0, change.hash});
    });
    end = begin;
  }
  known_.add(learned);

  ChangeRows rows;
  rows.reserve(hashes.size());
  for (const Hash& hash : hashes) rows.push_back(found[index_of(hash)]);
  return rows;
}

Clock History::seqs_since(Hashes heads) {
  ChangeRows rows = rows_of(heads);
  std::erase(rows, kAbsent);
  return seqs_through(timeline_, head_rows_, rows);
}

Clock History::seqs_at(Hashes heads) {
  const ChangeRows rows = rows_of(heads);
  Vector<Hash> absent;
  for (size_t i = 0; i < rows.size(); ++i) {
    if (rows[i] == kAbsent) absent.push_back(heads[i]);
  }
  if (absent.empty()) return seqs_through(timeline_, head_rows_, rows);

  sort_distinct(absent);
  std::string message = "automerge document does not contain change " + to_hex(absent.front().view());
  if (absent.size() > 1) message += " (and " + std::to_string(absent.size() - 1) + " more)";
  throw Error(Fault::kInvalidArgument, message);
}

void History::check() const {
  Rebuild(timeline_, known_, row_range(0, timeline_.size())).run([](const RebuiltChange& /*change*/) {});
}

bool all_among(Hashes hashes, Hashes heads) {
  return std::all_of(hashes.begin(), hashes.end(),
                     [=](const Hash& hash) { return std::binary_search(heads.begin(), heads.end(), hash); });
}

}  // namespace automerge

#include "automerge/edit/sequence_diff.h"

#include "automerge/edit/content.h"
#include "automerge/support/sort.h"

namespace automerge {
namespace {

// A search costs the square of its edits. One that is repeated along a sequence must be short.
constexpr int64_t kEditsAtOnce = 256;
constexpr int64_t kEditsInSteps = 64;

// The most pairs, of sorted ones, whose new indexes do not descend.
Vector<Pairing> longest_chain(const Vector<Pairing>& pairs) {
  Vector<size_t> ends;  // of the best chain of each length
  Vector<size_t> previous(pairs.size());
  for (size_t i = 0; i < pairs.size(); ++i) {
    poll_interrupts();
    const auto end = std::partition_point(
        ends.begin(), ends.end(), [&](size_t other) { return pairs[other].new_index <= pairs[i].new_index; });
    if (end != ends.begin()) previous[i] = end[-1];
    (end == ends.end() ? ends.emplace_back() : *end) = i;
  }
  Vector<Pairing> chain(ends.size());
  for (size_t i = ends.empty() ? 0 : ends.back(), left = chain.size(); left != 0; i = previous[i]) {
    chain[--left] = pairs[i];
  }
  return chain;
}

Vector<Feature> stretches_of(SequenceDiff::Items items, size_t begin, size_t end, size_t length) {
  Vector<Feature> features;
  features.reserve(end - begin);
  for (size_t index = begin; index + length <= end; ++index) {
    poll_interrupts();
    uint64_t hash = 0;
    for (const uint32_t item : items.subspan(index, length)) hash = combine_hashes(hash, item);
    features.push_back({hash, index});
  }
  return features;
}

bool is_empty(const Hunk& range) {
  return range.old_begin == range.old_end && range.new_begin == range.new_end;
}

}  // namespace

Vector<Feature> unique_features(Vector<Feature> features) {
  sort(features, [](const Feature& left, const Feature& right) { return left.hash < right.hash; });
  size_t kept = 0;
  for (size_t begin = 0, end = 0; begin < features.size(); begin = end) {
    poll_interrupts();
    while (end < features.size() && features[end].hash == features[begin].hash) ++end;
    if (end == begin + 1) features[kept++] = features[begin];
  }
  features.resize(kept);
  return features;
}

Vector<Pairing> match_features(const Vector<Feature>& old_features, const Vector<Feature>& new_features) {
  Vector<Pairing> votes;
  auto other = new_features.begin();
  for (const Feature& feature : old_features) {
    poll_interrupts();
    while (other != new_features.end() && other->hash < feature.hash) ++other;
    if (other != new_features.end() && other->hash == feature.hash)
      votes.push_back({feature.index, other->index});
  }
  sort(votes);
  return votes;
}

Vector<Pairing> pair_by_features(Vector<Feature> old_features, Vector<Feature> new_features) {
  const Vector<Pairing> votes = longest_chain(
      match_features(unique_features(std::move(old_features)), unique_features(std::move(new_features))));
  Vector<Pairing> pairs;
  size_t last_count = 0;
  for (size_t begin = 0, end = 0; begin < votes.size(); begin = end) {
    poll_interrupts();
    const Pairing pair = votes[begin];
    while (end < votes.size() && votes[end] == pair) ++end;
    if (!pairs.empty() &&
        (pairs.back().old_index == pair.old_index || pairs.back().new_index == pair.new_index)) {
      if (end - begin <= last_count) continue;
      pairs.pop_back();
    }
    pairs.push_back(pair);
    last_count = end - begin;
  }
  return pairs;
}

template <class Compare>
void SequenceDiff::split(Hunk range, std::span<const Pairing> pairs, Compare compare_gap) {
  for (const auto [old_index, new_index] : pairs) {
    poll_interrupts();
    if (old_[old_index] != new_[new_index]) continue;
    compare_gap(Hunk{range.old_begin, old_index, range.new_begin, new_index});
    range.old_begin = old_index + 1;
    range.new_begin = new_index + 1;
  }
  compare_gap(range);
}

void SequenceDiff::compare_around(Hunk range, std::span<const Pairing> pairs) {
  split(range, pairs, [this](const Hunk& gap) { compare(gap); });
}

void SequenceDiff::compare(Hunk range) {
  if (settle_ends(range)) return;
  if (const Point end = search(range, kEditsAtOnce); is_empty(rest_after(end, range)))
    return add_path(end, range);

  const Vector<Pairing> anchors =
      pair_by_features(stretches_of(old_, range.old_begin, range.old_end, stretch_),
                       stretches_of(new_, range.new_begin, range.new_end, stretch_));
  split(range, anchors, [this](Hunk gap) {
    while (!settle_ends(gap)) {
      const Point end = search(gap, kEditsInSteps);
      add_path(end, gap);
      gap = rest_after(end, gap);
    }
  });
}

// Drops the equal items at both ends. If one side is then empty, it adds the rest and gives true.
bool SequenceDiff::settle_ends(Hunk& range) {
  const auto both_have_items = [&] {
    return range.old_begin < range.old_end && range.new_begin < range.new_end;
  };
  for (; both_have_items() && old_[range.old_begin] == new_[range.new_begin]; ++range.new_begin)
    ++range.old_begin;
  for (; both_have_items() && old_[range.old_end - 1] == new_[range.new_end - 1]; --range.new_end)
    --range.old_end;
  if (both_have_items()) return false;
  if (!is_empty(range)) add(range);
  return true;
}

int64_t SequenceDiff::reach(Point point) const {
  if (std::abs(point.diagonal) > point.edits) return -1;
  return reaches_[static_cast<size_t>((point.edits * (point.edits + 2) + point.diagonal) / 2)];
}

// The last edit of the best path to a point.
SequenceDiff::Step SequenceDiff::step_to(Point point, const Hunk& range) const {
  int64_t by_insert = reach({point.edits - 1, point.diagonal + 1});
  if (by_insert - point.diagonal > static_cast<int64_t>(range.new_end - range.new_begin)) by_insert = -1;
  const int64_t before_delete = reach({point.edits - 1, point.diagonal - 1});
  if (before_delete < std::max<int64_t>(by_insert, 0) ||
      before_delete == static_cast<int64_t>(range.old_end - range.old_begin)) {
    return {by_insert, true};
  }
  return {before_delete + 1, false};
}

Hunk SequenceDiff::rest_after(Point point, const Hunk& range) const {
  const int64_t passed = reach(point);
  return {range.old_begin + static_cast<size_t>(passed), range.old_end,
          range.new_begin + static_cast<size_t>(passed - point.diagonal), range.new_end};
}

// Gives the end of the range if `max_edits` reach it, and else the point that got furthest.
SequenceDiff::Point SequenceDiff::search(const Hunk& range, int64_t max_edits) {
  const Items old_items = old_.subspan(range.old_begin, range.old_end - range.old_begin);
  const Items new_items = new_.subspan(range.new_begin, range.new_end - range.new_begin);
  reaches_.assign(1, 0);
  Point best{0, 0};
  int64_t best_progress = 0;
  for (int64_t edits = 1; edits <= max_edits; ++edits) {
    for (int64_t diagonal = -edits; diagonal <= edits; diagonal += 2) {
      poll_interrupts();
      int64_t& passed = reaches_.emplace_back(step_to({edits, diagonal}, range).old_index);
      if (passed < 0) continue;
      passed = std::mismatch(old_items.begin() + passed, old_items.end(),
                             new_items.begin() + (passed - diagonal), new_items.end())
                   .first -
               old_items.begin();
      if (2 * passed - diagonal <= best_progress) continue;
      best = {edits, diagonal};
      best_progress = 2 * passed - diagonal;
      if (best_progress == std::ssize(old_items) + std::ssize(new_items)) return best;
    }
  }
  return best;
}

void SequenceDiff::add_path(Point end, const Hunk& range) {
  Vector<Hunk> edits(static_cast<size_t>(end.edits));
  for (Point point = end; point.edits != 0;) {
    const bool inserts = step_to(point, range).inserts;
    point = {point.edits - 1, point.diagonal + (inserts ? 1 : -1)};
    const Hunk rest = rest_after(point, range);
    edits[static_cast<size_t>(point.edits)] = {rest.old_begin, rest.old_begin + size_t{!inserts},
                                               rest.new_begin, rest.new_begin + size_t{inserts}};
  }
  for (const Hunk& edit : edits) add(edit);
}

void SequenceDiff::add(const Hunk& hunk) {
  if (hunks_.empty() || hunks_.back().old_end != hunk.old_begin) return hunks_.push_back(hunk);
  hunks_.back().old_end = hunk.old_end;
  hunks_.back().new_end = hunk.new_end;
}

}  // namespace automerge

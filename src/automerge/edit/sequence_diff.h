// Finding few edits that turn one sequence into another, in close to linear time.
#pragma once

#include <cstdint>
#include <span>

#include "automerge/support/host.h"

namespace automerge {

// Items [old_begin, old_end) give way to [new_begin, new_end).
struct Hunk {
  size_t old_begin;
  size_t old_end;
  size_t new_begin;
  size_t new_end;
};

struct Pairing {
  size_t old_index;
  size_t new_index;

  auto operator<=>(const Pairing&) const = default;  // NOLINT(modernize-use-nullptr): it compares with 0
};

// Something that may tell the item at `index` from the others.
struct Feature {
  uint64_t hash;
  size_t index;
};

// Those that occur once, by hash.
Vector<Feature> unique_features(Vector<Feature> features);

// A pair for each feature in both of two such lists, ascending.
Vector<Pairing> match_features(const Vector<Feature>& old_features, const Vector<Feature>& new_features);

// Pairs items that share features which occur once on each side. Both indexes ascend, and of the pairings
// that allow this, those with the most such features are chosen.
Vector<Pairing> pair_by_features(Vector<Feature> old_features, Vector<Feature> new_features);

// Up to a few hundred edits the result is the shortest (Myers' algorithm). Beyond that, stretches that occur
// once on each side are matched first, and what lies between them is searched a few dozen edits at a time.
class SequenceDiff {
 public:
  using Items = std::span<const uint32_t>;

  // `stretch` is the number of items that it takes to recognize a place.
  SequenceDiff(Items old_items, Items new_items, size_t stretch)
      : old_(old_items), new_(new_items), stretch_(stretch) {}

  // Ranges must ascend.
  void compare(Hunk range);
  // The same, but the pairs, which lie in the range, are kept where their items are equal.
  void compare_around(Hunk range, std::span<const Pairing> pairs);

  // Ascending, with at least one kept item between any two.
  [[nodiscard]] const Vector<Hunk>& hunks() const { return hunks_; }

 private:
  // The end of a path of `edits` inserts and deletes. Its diagonal is the deletes less the inserts.
  struct Point {
    int64_t edits;
    int64_t diagonal;
  };
  struct Step {
    int64_t old_index;  // negative if the point cannot be reached
    bool inserts;
  };

  template <class Compare>
  void split(Hunk range, std::span<const Pairing> pairs, Compare compare_gap);
  bool settle_ends(Hunk& range);
  Point search(const Hunk& range, int64_t max_edits);
  [[nodiscard]] int64_t reach(Point point) const;
  [[nodiscard]] Step step_to(Point point, const Hunk& range) const;
  [[nodiscard]] Hunk rest_after(Point point, const Hunk& range) const;
  void add_path(Point end, const Hunk& range);
  void add(const Hunk& hunk);

  Items old_;
  Items new_;
  size_t stretch_;
  Vector<int64_t> reaches_;  // how many old items each point has passed: by edits, then diagonal
  Vector<Hunk> hunks_;
};

}  // namespace automerge

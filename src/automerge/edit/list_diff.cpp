#include "automerge/edit/list_diff.h"

namespace automerge {
namespace {

Vector<uint32_t> hashes_of(Contents items) {
  Vector<uint32_t> hashes;
  hashes.reserve(items.size());
  for (const Content& item : items) hashes.push_back(static_cast<uint32_t>(item.hash));
  return hashes;
}

// An item that was edited is recognized by its id, if all have one, or else by the members it still has.
enum class By { kId, kMembers };

Vector<Feature> members_of(Contents items, size_t begin, size_t end, By by) {
  Vector<Feature> features;
  for (size_t index = begin; index < end; ++index) {
    for (const Content& member : items[index].children) {
      poll_interrupts();
      if (by == By::kMembers || member.key == "id") features.push_back({hash_as_member(member), index});
    }
  }
  return features;
}

// Keeps as many equal items as it can, and pairs those between them by their members, or else by place.
Vector<Pairing> align(Contents before, Contents after, By by) {
  const Vector<uint32_t> old_hashes = hashes_of(before);
  const Vector<uint32_t> new_hashes = hashes_of(after);
  SequenceDiff diff(old_hashes, new_hashes, 1);
  diff.compare({0, before.size(), 0, after.size()});

  Vector<Pairing> pairs;
  Pairing next{0, 0};
  const auto pair_in_order_until = [&](Pairing end) {
    for (; next.old_index < end.old_index && next.new_index < end.new_index;
         ++next.old_index, ++next.new_index) {
      poll_interrupts();
      pairs.push_back(next);
    }
    next = end;
  };
  for (const Hunk& hunk : diff.hunks()) {
    for (const Pairing& similar : pair_by_features(members_of(before, hunk.old_begin, hunk.old_end, by),
                                                   members_of(after, hunk.new_begin, hunk.new_end, by))) {
      pair_in_order_until(similar);
    }
    pair_in_order_until({hunk.old_end, hunk.new_end});
  }
  pair_in_order_until({before.size(), after.size()});
  return pairs;
}

// Among repeated items the fewest inserts and deletes can shift items that had better be set where they are.
bool cheaper_in_place(Contents before, Contents after, const Vector<Pairing>& pairs) {
  if (before.size() != after.size() || pairs.size() == before.size()) return false;
  size_t shifting = 2 * (before.size() - pairs.size());
  for (const auto [old_index, new_index] : pairs) {
    if (before[old_index].hash == after[new_index].hash) continue;
    // An item that was recognized by its members keeps its identity, whatever that costs.
    if (old_index != new_index && !before[old_index].children.empty()) return false;
    ++shifting;
  }
  size_t setting = 0;
  for (size_t i = 0; i < before.size(); ++i) setting += size_t{before[i].hash != after[i].hash};
  return setting < shifting;
}

// A counter that is deleted takes its concurrent increments with it.
size_t counters_kept(const Vector<Pairing>& pairs, Contents after, const IsCounter& is_counter) {
  return static_cast<size_t>(std::ranges::count_if(pairs, [&](Pairing pair) {
    poll_interrupts();
    return after[pair.new_index].kind() == Kind::kInteger && is_counter(pair.old_index);
  }));
}

// Editing one record into another would hand it the concurrent edits of the first, its deletion included.
class Identities {
 public:
  Identities(Contents before, Contents after, By by)
      : before_(before),
        after_(after),
        own_features_(before.size()),
        old_found_(before.size()),
        new_found_(after.size()) {
    const Vector<Feature> old_features = unique_features(features_of(before, by));
    for (const Feature& feature : old_features) ++own_features_[feature.index];
    links_ = match_features(old_features, unique_features(features_of(after, by)));
    for (const auto [old_index, new_index] : links_) old_found_[old_index] = new_found_[new_index] = 1;
  }

  [[nodiscard]] bool differ(Pairing pair) const {
    poll_interrupts();
    const Content& old_item = before_[pair.old_index];
    const Content& new_item = after_[pair.new_index];
    if (old_item.hash == new_item.hash) return false;
    const bool linked = std::ranges::binary_search(links_, pair);
    if (!linked && (old_found_[pair.old_index] != 0 || new_found_[pair.new_index] != 0)) return true;
    if (old_item.kind() != Kind::kMap || new_item.kind() != Kind::kMap) return false;

    const auto is_kept = [&](const Content& member) {
      const Content* other = find_member(new_item, member.key);
      return other != nullptr && other->hash == member.hash;
    };
    const auto kept = static_cast<size_t>(std::ranges::count_if(old_item.children, is_kept));
    if (const Content* id = find_id(old_item); id != nullptr && find_id(new_item) != nullptr) {
      // A record is renumbered only if it has more than an id, and all the rest stays.
      return !is_kept(*id) &&
             (kept == 0 || kept + 1 != std::max(old_item.children.size(), new_item.children.size()));
    }
    return old_item.children.size() - kept >= 2 && !linked && own_features_[pair.old_index] >= 2;
  }

 private:
  // A text has no members, and is recognized whole. Scalars are not recognized.
  static Vector<Feature> features_of(Contents items, By by) {
    Vector<Feature> features = members_of(items, 0, items.size(), by);
    for (size_t index = 0; index < items.size(); ++index) {
      if (items[index].kind() == Kind::kText) features.push_back({items[index].hash, index});
    }
    return features;
  }

  Contents before_;
  Contents after_;
  Vector<Pairing> links_;          // items that share what no other has, ascending
  Vector<uint32_t> own_features_;  // of each old item: how many no other has
  Vector<uint8_t> old_found_;      // whether an item has any link
  Vector<uint8_t> new_found_;
};

}  // namespace

Vector<Pairing> pair_items(Contents before, Contents after, const IsCounter& is_counter) {
  const By by =
      std::ranges::all_of(before, find_id) && std::ranges::all_of(after, find_id) ? By::kId : By::kMembers;
  const Identities identities(before, after, by);
  const auto differ = [&](Pairing pair) { return identities.differ(pair); };
  Vector<Pairing> pairs = align(before, after, by);
  std::erase_if(pairs, differ);

  Vector<Pairing> in_place;
  for (size_t i = 0; i < std::min(before.size(), after.size()); ++i) in_place.push_back({i, i});
  const bool better = cheaper_in_place(before, after, pairs) ||
                      counters_kept(in_place, after, is_counter) > counters_kept(pairs, after, is_counter);
  return better && std::ranges::none_of(in_place, differ) ? in_place : pairs;
}

}  // namespace automerge

#include "automerge/merge/schedule.h"

#include <numeric>
#include <tuple>

#include "automerge/merge/rules.h"
#include "automerge/support/sort.h"

namespace automerge {
namespace {

constexpr uint32_t kNone = UINT32_MAX;

class WholePast final : public Past {
 public:
  explicit WholePast(History& history) : history_(history), timeline_(history.timeline()) {}

  uint32_t size() override { return timeline_.size(); }

  uint32_t last_seq(ByteView actor) override {
    const std::optional<uint32_t> index = find_actor(timeline_.actors(), actor);
    return index ? timeline_.seqs()[*index] : 0;
  }

  ChangeRows rows_of(Hashes hashes) override { return history_.rows_of(hashes); }

  ChangeRows rows_of_repeats(std::span<const IncomingChange* const> changes) override {
    Vector<ChangeId> ids;
    for (const IncomingChange* change : changes) {
      poll_interrupts();
      const ChangeHeader header = change->header();
      ids.push_back(
          {find_actor(timeline_.actors(), header.actor).value(), static_cast<uint32_t>(header.seq)});
    }
    ChangeRows rows = timeline_.rows_of(ids);
    const Vector<Hash> hashes = history_.hashes_of(rows);
    for (size_t i = 0; i < changes.size(); ++i) {
      if (hashes[i] == changes[i]->hash) continue;
      history_.check();
      throw_reused_actor(timeline_.actors()[ids[i].actor], ids[i].seq);
    }
    return rows;
  }

 private:
  History& history_;
  const Timeline& timeline_;
};

class Scheduler {
 public:
  Scheduler(Past& base, const Incoming& incoming) : base_(base), changes_(incoming.changes) {
    expect(changes_.size() < kNone - base.size(), "too many changes");
    nodes_.resize(changes_.size());
  }

  Schedule run() {
    index_by_hash();
    drop_applied();
    chain_actors();
    resolve_deps();
    order_breadth_first();
    for (const uint32_t node : fresh_) {
      if (nodes_[node].row == kNone) result_.pending.push_back(&changes_[node]);
    }
    return std::move(result_);
  }

 private:
  struct Node {
    ChangeHeader header{};
    uint32_t row = kNone;
    uint32_t unmet_deps = 0;
    uint32_t next_of_actor = kNone;
    size_t first_dep = 0;  // index in deps_
    bool repeat = false;
    bool actor_ready = false;  // its actor's previous change is applied
    bool parked = false;       // its turn came before that
  };
  struct HashEntry {
    uint64_t prefix;  // spares most looks at the hash
    uint32_t node;
  };
  // A change of the input, or else a row of the document.
  struct Dep {
    uint32_t node;
    uint32_t row;
  };

  static uint64_t prefix_of(const Hash& hash) {
    uint64_t prefix = 0;
    std::memcpy(&prefix, hash.bytes.data(), sizeof prefix);
    return prefix;
  }

  [[nodiscard]] const Hash& hash_of(const HashEntry& entry) const { return changes_[entry.node].hash; }

  void index_by_hash() {
    by_hash_.reserve(nodes_.size());
    for (uint32_t node = 0; node < nodes_.size(); ++node)
      by_hash_.push_back({prefix_of(changes_[node].hash), node});
    sort(by_hash_, [this](const HashEntry& left, const HashEntry& right) {
      if (left.prefix != right.prefix) return left.prefix < right.prefix;
      return std::tie(hash_of(left), left.node) < std::tie(hash_of(right), right.node);
    });
    for (size_t i = 1; i < by_hash_.size(); ++i) {
      nodes_[by_hash_[i].node].repeat =
          by_hash_[i].prefix == by_hash_[i - 1].prefix && hash_of(by_hash_[i]) == hash_of(by_hash_[i - 1]);
    }
  }

  [[nodiscard]] uint32_t find_node(const Hash& hash) const {
    const uint64_t prefix = prefix_of(hash);
    const auto found = std::partition_point(by_hash_.begin(), by_hash_.end(), [&](const HashEntry& entry) {
      return entry.prefix != prefix ? entry.prefix < prefix : hash_of(entry) < hash;
    });
    return found != by_hash_.end() && hash_of(*found) == hash ? found->node : kNone;
  }

  // A change whose seq is beyond its actor's last is new. Any other must be the one that the document has.
  void drop_applied() {
    Vector<uint32_t> applied;
    Vector<const IncomingChange*> repeats;
    for (uint32_t node = 0; node < nodes_.size(); ++node) {
      poll_interrupts();
      if (nodes_[node].repeat) continue;
      const ChangeHeader& header = nodes_[node].header = changes_[node].header();
      if (header.seq == 0) throw_invalid("change has seq 0");
      const uint32_t last_seq = base_.last_seq(header.actor);
      if (header.seq > last_seq) {
        nodes_[node].actor_ready = header.seq - 1 == last_seq;
        fresh_.push_back(node);
      } else {
        applied.push_back(node);
        repeats.push_back(&changes_[node]);
      }
    }
    const ChangeRows rows = base_.rows_of_repeats(repeats);
    for (size_t i = 0; i < applied.size(); ++i) nodes_[applied[i]].row = rows[i];
  }

  void chain_actors() {
    Vector<ByteView> actors;
    for (const uint32_t node : fresh_) {
      if (actors.empty() || actors.back() != nodes_[node].header.actor)
        actors.push_back(nodes_[node].header.actor);
    }
    sort_distinct(actors);

    // Grouped by actor, an input is usually in the order of seq already.
    Vector<uint64_t> order;
    order.reserve(fresh_.size());
    uint32_t actor = 0;
    for (const uint32_t node : fresh_) {
      poll_interrupts();
      if (actors[actor] != nodes_[node].header.actor)
        actor = find_actor(actors, nodes_[node].header.actor).value();
      order.push_back(uint64_t{actor} << 32 | node);
    }
    sort_by_high_half(order);
    const auto id_of = [this](uint64_t entry) {
      return std::pair(entry >> 32, nodes_[static_cast<uint32_t>(entry)].header.seq);
    };
    sort(order, [&](uint64_t left, uint64_t right) { return id_of(left) < id_of(right); });

    for (size_t i = 1; i < order.size(); ++i) {
      if (order[i - 1] >> 32 != order[i] >> 32) continue;
      Node& earlier = nodes_[static_cast<uint32_t>(order[i - 1])];
      const ChangeHeader& later = nodes_[static_cast<uint32_t>(order[i])].header;
      if (earlier.header.seq == later.seq) throw_reused_actor(later.actor, later.seq);
      if (earlier.header.seq + 1 == later.seq) earlier.next_of_actor = static_cast<uint32_t>(order[i]);
    }
  }

  void resolve_deps() {
    Vector<Hash> outside;
    for (const uint32_t node : fresh_) {
      nodes_[node].first_dep = deps_.size();
      for (const Hash& hash : nodes_[node].header.deps) {
        poll_interrupts();
        const bool follows_previous =
            node != 0 && !nodes_[node - 1].repeat && changes_[node - 1].hash == hash;
        deps_.push_back({follows_previous ? node - 1 : find_node(hash), kNone});
        if (deps_.back().node == kNone) outside.push_back(hash);
      }
    }
    const ChangeRows rows = base_.rows_of(outside);
    size_t next = 0;
    for (Dep& dep : deps_) {
      if (dep.node != kNone) continue;
      if (rows[next] == Past::kAbsent) result_.missing.push_back(outside[next]);
      dep.row = rows[next++];
    }
    sort_distinct(result_.missing);
  }

  [[nodiscard]] std::span<const Dep> deps_of(uint32_t node) const {
    return std::span(deps_).subspan(nodes_[node].first_dep, nodes_[node].header.deps.size());
  }

  [[nodiscard]] uint32_t row_of(Dep dep) const { return dep.node == kNone ? dep.row : nodes_[dep.node].row; }

  void order_breadth_first() {
    // Pairs of (dependency, dependent), so each change's dependents come in the order of the input.
    Vector<uint64_t> edges;
    Vector<uint32_t> queue;
    for (const uint32_t node : fresh_) {
      for (const Dep dep : deps_of(node)) {
        if (row_of(dep) != kNone) continue;
        ++nodes_[node].unmet_deps;
        edges.push_back(uint64_t{dep.node} << 32 | node);
      }
      if (nodes_[node].unmet_deps == 0) queue.push_back(node);
    }
    sort_by_high_half(edges);

    Batch& batch = result_.batch;
    for (size_t front = 0; front < queue.size(); ++front) {
      poll_interrupts();
      const uint32_t index = queue[front];
      Node& node = nodes_[index];
      node.parked = !node.actor_ready;
      if (node.parked) continue;

      node.row = base_.size() + static_cast<uint32_t>(batch.changes.size());
      batch.changes.push_back(&changes_[index]);
      for (const Dep dep : deps_of(index)) batch.dep_rows.push_back(row_of(dep));
      for (auto edge = std::lower_bound(edges.begin(), edges.end(), uint64_t{index} << 32);
           edge != edges.end() && *edge >> 32 == index; ++edge) {
        const auto dependent = static_cast<uint32_t>(*edge);
        if (--nodes_[dependent].unmet_deps == 0) queue.push_back(dependent);
      }
      if (node.next_of_actor != kNone) {
        nodes_[node.next_of_actor].actor_ready = true;
        if (nodes_[node.next_of_actor].parked) queue.push_back(node.next_of_actor);
      }
    }
  }

  static_assert(kNone == Past::kAbsent);

  Past& base_;
  const Deque<IncomingChange>& changes_;
  Vector<Node> nodes_;  // one for each change
  Vector<HashEntry> by_hash_;
  Vector<uint32_t> fresh_;  // the new changes
  Vector<Dep> deps_;
  Schedule result_;
};

}  // namespace

Schedule schedule(Past& base, const Incoming& incoming) { return Scheduler(base, incoming).run(); }

Schedule schedule(History& base, const Incoming& incoming) {
  WholePast past(base);
  return schedule(past, incoming);
}

}  // namespace automerge

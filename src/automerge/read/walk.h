// Parts for walking the visible objects of a document from the root down, without recursion.
#pragma once

#include <queue>

#include "automerge/read/read.h"
#include "automerge/read/state.h"

namespace automerge {

struct LaterObject {
  bool operator()(const auto& left, const auto& right) const { return left.object > right.object; }
};

// Hands out tasks by ascending `object`, which is the order that a StateReader needs.
template <class Task>
class ObjectQueue : public std::priority_queue<Task, Vector<Task>, LaterObject> {
 public:
  Task take() {
    poll_interrupts();
    const Task task = this->top();
    this->pop();
    return task;
  }
};

// Paths that share their beginnings, so that each costs one step.
class PathTree {
 public:
  using Node = size_t;
  static constexpr Node kRoot = 0;

  Node extend(Node parent, const PathStep& step) {
    nodes_.push_back({step, parent, nodes_[parent].length + 1});
    return nodes_.size() - 1;
  }

  [[nodiscard]] size_t length(Node node) const { return nodes_[node].length; }

  // Calls visit(index, step), last step first.
  template <class Visit>
  void for_each_step(Node node, Visit visit) const {
    for (; node != kRoot; node = nodes_[node].parent) visit(nodes_[node].length - 1, nodes_[node].step);
  }

 private:
  struct Entry {
    PathStep step;
    Node parent;
    size_t length;
  };

  Deque<Entry> nodes_ = Deque<Entry>(1);
};

inline PathStep key_step(ByteView key) { return {key, std::nullopt}; }
inline PathStep index_step(uint64_t index) { return {std::nullopt, static_cast<int64_t>(index)}; }

// How much of a text some elements take up. `measure` counts a string; anything else but a mark counts one.
template <class Measure>
uint64_t width_in_text(const VisibleOp& op, Row count, Measure measure) {
  if (op.action == Action::kMark) return 0;
  // Strings of one byte each need no counting.
  return op.is_string() && op.bytes.size() != count ? measure(op.bytes) : count;
}

}  // namespace automerge

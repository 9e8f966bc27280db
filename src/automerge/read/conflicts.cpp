#include "automerge/read/conflicts.h"

#include "automerge/encoding/characters.h"
#include "automerge/read/tree.h"
#include "automerge/read/walk.h"

namespace automerge {
namespace {

class ConflictFinder {
 public:
  explicit ConflictFinder(const Document& document)
      : state_(document, nullptr, StateReader::Ids::kAll), values_(state_), trees_(arena_, values_) {}

  void search() {
    for (tasks_.push({{}, Kind::kMap, PathTree::kRoot}); !tasks_.empty();) search_object(tasks_.take());
    trees_.finish();
  }

  void report_all(Actors actors, const std::function<void(const ConflictValue&)>& report) const {
    Vector<PathStep> path;
    for (const Found& found : found_) {
      poll_interrupts();
      path.resize(paths_.length(found.path));
      paths_.for_each_step(found.path, [&](size_t index, const PathStep& step) { path[index] = step; });
      report({path, found.id.counter, actors[found.id.actor], found.value, found.winner});
    }
  }

 private:
  struct Task {
    OpId object;
    Kind kind;
    PathTree::Node path;
  };
  struct Found {
    PathTree::Node path;
    OpId id;
    bool winner;
    Value value;
  };

  void search_object(const Task& task) {
    const RowRange rows = state_.rows_of(task.object);
    if (task.kind == Kind::kMap || task.kind == Kind::kTable) {
      state_.for_each_key(rows, [&](ByteView key, RowRange slot) {
        search_slot(task.path, key_step(key), state_.visible(slot));
        return true;
      });
      return;
    }
    uint64_t index = 0;
    state_.for_each_slot(rows, [&](std::span<const VisibleOp> ops, Row count, RowRange /*rows*/) {
      search_slot(task.path, index_step(index), ops);
      index += task.kind == Kind::kText ? width_in_text(ops.back(), count, count_characters) : count;
      return true;
    });
  }

  void search_slot(PathTree::Node parent, const PathStep& step, std::span<const VisibleOp> ops) {
    if (ops.empty() || (ops.size() == 1 && !makes_object(ops.back().action))) return;
    const PathTree::Node path = paths_.extend(parent, step);
    if (makes_object(ops.back().action)) tasks_.push({ops.back().id, kind_of(ops.back()), path});
    if (ops.size() == 1) return;
    for (const VisibleOp& op : ops) {
      poll_interrupts();
      found_.push_back({path, op.id, &op == &ops.back(), {}});
      trees_.fill(found_.back().value, op);
    }
  }

  StateReader state_;
  StateReader values_;
  Arena arena_;
  TreeBuilder trees_;
  ObjectQueue<Task> tasks_;
  PathTree paths_;
  Deque<Found> found_;  // trees_ points into it
};

}  // namespace

void for_each_conflict(ByteView stored, const std::function<void(const ConflictValue&)>& report) {
  const Document document = Document::parse_stored(stored);
  ConflictFinder finder(document);
  finder.search();
  finder.report_all(document.actors.decode(), report);
}

}  // namespace automerge

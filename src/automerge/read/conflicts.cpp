#include "automerge/read/conflicts.h"

#include "automerge/encoding/characters.h"
#include "automerge/read/tree.h"
#include "automerge/read/walk.h"

namespace automerge {
namespace {

class ConflictFinder {
 public:
  explicit ConflictFinder(const Document& document)
      : actors_(document.actors.decode()),
        state_(document, nullptr, StateReader::Ids::kAll),
        values_(state_),
        trees_(arena_, values_) {}

  void search(const ForecastCallback& approve) {
    for (tasks_.push({{}, Kind::kMap, PathTree::kRoot, 0}); !tasks_.empty();) search_object(tasks_.take());
    if (approve) approve(forecast_);
    trees_.finish();
  }

  void report_all(const std::function<void(const ConflictValue&)>& report) const {
    Vector<PathStep> path;
    for (const Found& found : found_) {
      poll_interrupts();
      path.resize(paths_.length(found.path));
      paths_.for_each_step(found.path, [&](size_t index, const PathStep& step) { path[index] = step; });
      report({path, found.id.counter, actors_[found.id.actor], found.value, found.winner});
    }
  }

 private:
  struct Task {
    OpId object;
    Kind kind;
    PathTree::Node path;
    uint64_t path_size;  // with a length before each step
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
        search_slot(task, key_step(key), state_.visible(slot));
        return true;
      });
      return;
    }
    uint64_t index = 0;
    state_.for_each_slot(rows, [&](std::span<const VisibleOp> ops, Row count, RowRange /*rows*/) {
      if (ops.back().action == Action::kMark) return true;
      search_slot(task, index_step(index), ops);
      index += task.kind == Kind::kText ? width_in_text(ops.back(), count, count_characters) : count;
      return true;
    });
  }

  void search_slot(const Task& parent, const PathStep& step, std::span<const VisibleOp> ops) {
    if (ops.empty() || (ops.size() == 1 && !makes_object(ops.back().action))) return;
    const PathTree::Node path = paths_.extend(parent.path, step);
    const uint64_t path_size = parent.path_size + sizeof(uint32_t) + (step.key ? step.key->size() : 1);
    if (makes_object(ops.back().action)) tasks_.push({ops.back().id, kind_of(ops.back()), path, path_size});
    if (ops.size() == 1) return;
    for (const VisibleOp& op : ops) {
      poll_interrupts();
      found_.push_back({path, op.id, &op == &ops.back(), {}});
      trees_.fill(found_.back().value, op);
      ++forecast_.rows;
      forecast_.id_bytes += actors_[op.id.actor].size();
      forecast_.text_bytes += path_size;
    }
  }

  Vector<ByteView> actors_;
  StateReader state_;
  StateReader values_;
  Arena arena_;
  TreeBuilder trees_;
  ObjectQueue<Task> tasks_;
  PathTree paths_;
  Deque<Found> found_;  // trees_ points into it
  Forecast forecast_;
};

}  // namespace

void for_each_conflict(ByteView stored, const std::function<void(const ConflictValue&)>& report,
                       const ForecastCallback& approve) {
  const Document document = Document::parse_stored(stored);
  ConflictFinder finder(document);
  finder.search(approve);
  finder.report_all(report);
}

}  // namespace automerge

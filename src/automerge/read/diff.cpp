// Only the objects that differ, and their ancestors, are read. Their changed rows are read at both clocks,
// and since both readings number rows alike, an element of one is found in the other by its row.
#include "automerge/read/diff.h"

#include "automerge/encoding/characters.h"
#include "automerge/history/history.h"
#include "automerge/read/changed_rows.h"
#include "automerge/read/mark_diff.h"
#include "automerge/read/tree.h"

namespace automerge {
namespace {

// What one version has at a key, or in a run of elements.
struct Entry {
  VisibleOp op;
  Row row = 0;
  Row count = 1;
  bool conflict = false;

  // Splits off the first elements.
  Entry take(Row length) {
    Entry taken = *this;
    const size_t size = op.bytes.size() / count * length;
    taken.op.bytes = op.bytes.substr(0, size);
    taken.count = length;
    op.bytes.remove_prefix(size);
    op.id = op.id.plus(static_cast<int64_t>(length));
    row += length;
    count -= length;
    return taken;
  }
};

std::optional<Entry> entry_of(std::span<const VisibleOp> ops) {
  return ops.empty() ? std::nullopt : std::optional(Entry{ops.back(), 0, 1, ops.size() > 1});
}

class Differ {
 public:
  Differ(Arena& arena, const Document& document, const Clock& before, const Clock& after,
         bool either_is_present)
      : arena_(arena),
        before_(document, &before, StateReader::Ids::kAll),
        after_(document, &after, StateReader::Ids::kAll),
        shared_(document, either_is_present ? nullptr : &after),
        changed_(document, before, after),
        patches_(arena) {}

  Value run() {
    if (changed_.reach({})) tasks_.push({{}, Kind::kMap, PathTree::kRoot, false});
    while (!tasks_.empty()) {
      const Task task = tasks_.take();
      const RowRange rows = after_.rows_of(task.object);
      patches_.start_object(task.path);
      if (task.kind == Kind::kText) {
        diff_text(rows, task.is_new);
      } else if (task.kind == Kind::kList) {
        diff_list(rows, task.is_new);
      } else {
        diff_map(rows, task.is_new);
      }
    }
    return patches_.finish();
  }

 private:
  struct Task {
    OpId object;
    Kind kind;
    PathTree::Node path;
    bool is_new;  // a patch has just made it, so it starts empty
  };

  void descend(const PathStep& step, const VisibleOp& op, bool is_new) {
    if (makes_object(op.action) && (is_new || changed_.reach(op.id))) {
      tasks_.push({op.id, kind_of(op), patches_.path_to(step), is_new});
    }
  }

  void put(const PathStep& step, const Entry& after) {
    patches_.put(step, shallow_value(after.op), after.conflict);
    descend(step, after.op, true);
  }

  void insert(uint64_t& index, const Entry& after) {
    for (Row i = 0; i < after.count; ++i, ++index) {
      poll_interrupts();
      patches_.insert(index, shallow_value(nth_value(after.op, after.count, i)), after.conflict);
      descend(index_step(index), after.op, true);
    }
  }

  // No patch but a put can take a conflict away.
  void compare(const PathStep& step, const Entry& before, const Entry& after) {
    if (before.op.id != after.op.id || (before.conflict && !after.conflict)) return put(step, after);
    if (before.op.increase != after.op.increase) {
      patches_.increment(step, static_cast<int64_t>(after.op.increase - before.op.increase));
    }
    if (after.conflict && !before.conflict) patches_.flag_conflict(step);
    descend(step, after.op, false);
  }

  void diff_map(RowRange rows, bool is_new) {
    after_.for_each_key(rows, [&](ByteView key, RowRange slot) {
      if (!is_new && changed_.first_in(slot).empty()) {
        const std::span<const VisibleOp> ops = shared_.visible(slot);
        if (!ops.empty()) descend(key_step(key), ops.back(), false);
        return true;
      }
      const std::optional<Entry> before = is_new ? std::nullopt : entry_of(before_.visible(slot));
      const std::optional<Entry> after = entry_of(after_.visible(slot));
      if (before && after) {
        compare(key_step(key), *before, *after);
      } else if (after) {
        put(key_step(key), *after);
      } else if (before) {
        patches_.remove_key(key);
      }
      return true;
    });
  }

  // Calls visit(before, after) for each run of elements in order, with null for a version that lacks it.
  template <class Visit>
  void align(RowRange rows, bool is_new, Visit visit) {
    while (!rows.empty()) {
      const RowRange changed = is_new ? rows : changed_.first_elements_in(rows);
      shared_.for_each_element({rows.begin, changed.begin}, [&](const VisibleOp& op, Row count) {
        const Entry entry{op, 0, count};
        visit(&entry, &entry);
        return true;
      });
      align_changed(changed, is_new, visit);
      rows.begin = changed.end;
    }
  }

  template <class Visit>
  void align_changed(RowRange rows, bool is_new, Visit visit) {
    Deque<Entry> earlier;
    if (!is_new) {
      before_.for_each_slot(rows, [&](std::span<const VisibleOp> ops, Row count, RowRange slot) {
        earlier.push_back({ops.back(), slot.begin, count, ops.size() > 1});
        return true;
      });
    }
    const auto take_earlier = [&](Row most) {
      poll_interrupts();
      const Entry taken = earlier.front().take(std::min(most, earlier.front().count));
      if (earlier.front().count == 0) earlier.pop_front();
      return taken;
    };
    const auto remove_until = [&](Row row) {
      while (!earlier.empty() && earlier.front().row < row) {
        const Entry before = take_earlier(row - earlier.front().row);
        visit(&before, nullptr);
      }
    };
    after_.for_each_slot(rows, [&](std::span<const VisibleOp> ops, Row count, RowRange slot) {
      for (Entry later{ops.back(), slot.begin, count, ops.size() > 1}; later.count != 0;) {
        remove_until(later.row);
        const Row gap = earlier.empty() ? later.count : earlier.front().row - later.row;
        const std::optional<Entry> before =
            gap == 0 ? std::optional(take_earlier(later.count)) : std::nullopt;
        const Entry after = later.take(before ? before->count : std::min(gap, later.count));
        visit(before ? &*before : nullptr, &after);
      }
      return true;
    });
    remove_until(rows.end);
  }

  void diff_list(RowRange rows, bool is_new) {
    uint64_t index = 0;
    align(rows, is_new, [&](const Entry* before, const Entry* after) {
      if ((after != nullptr ? after : before)->op.action == Action::kMark) return;
      if (before != nullptr && after != nullptr) {
        compare(index_step(index), *before, *after);
        index += after->count;
      } else if (after != nullptr) {
        insert(index, *after);
      } else if (before != nullptr) {
        patches_.remove(index, before->count);
      }
    });
  }

  void diff_text(RowRange rows, bool is_new) {
    MarkDiff marks(arena_, patches_);
    uint64_t index = 0;
    const auto width_of = [](const Entry* entry) {
      return entry == nullptr ? 0 : width_in_text(entry->op, entry->count, count_utf16_units);
    };
    align(rows, is_new, [&](const Entry* before, const Entry* after) {
      if (before != nullptr && before->op.action == Action::kMark) marks.pass_before(before->op);
      if (after != nullptr && after->op.action == Action::kMark) marks.pass_after(after->op);
      const uint64_t width = width_of(after);
      if (width != 0 && before != nullptr && before->op.id == after->op.id) {
        if (after->op.action == Action::kMakeMap) {
          descend(index_step(index), after->op, false);
        } else {
          marks.keep(index, width);
        }
        index += width;
        return;
      }
      if (const uint64_t removed = width_of(before); removed != 0) {
        marks.flush();
        patches_.remove(index, removed);
      }
      if (width == 0) return;
      marks.flush();
      add_to_text(index, *after, width, marks);
    });
    marks.flush();
  }

  // As in spans, a map is a block, and any other element that is no string is only its stand-in.
  void add_to_text(uint64_t& index, const Entry& after, uint64_t width, MarkDiff& marks) {
    if (after.op.action == Action::kMakeMap) return insert(index, after);
    if (after.op.is_string()) {
      patches_.splice(index, after.op.bytes, width, marks.applied());
    } else {
      for (Row i = 0; i < width; ++i) {
        poll_interrupts();
        patches_.splice(index + i, kObjectReplacement, 1, marks.applied());
      }
    }
    index += width;
  }

  Arena& arena_;
  StateReader before_;
  StateReader after_;
  StateReader shared_;  // for rows that have not changed
  ChangedRows changed_;
  PatchList patches_;
  ObjectQueue<Task> tasks_;
};

}  // namespace

Value read_diff(Arena& arena, ByteView stored, Hashes before, Hashes after) {
  const Document document = Document::parse_stored(stored);
  History history(document);
  const Timeline& timeline = history.timeline();
  const Clock seqs_before = history.seqs_at(before);
  const Clock seqs_after = history.seqs_at(after);
  const bool either_is_present = seqs_before == timeline.seqs() || seqs_after == timeline.seqs();
  return Differ(arena, document, timeline.counters_at(seqs_before), timeline.counters_at(seqs_after),
                either_is_present)
      .run();
}

}  // namespace automerge

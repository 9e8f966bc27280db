#include "automerge/edit/update.h"

#include "automerge/edit/list_diff.h"
#include "automerge/edit/moves.h"
#include "automerge/edit/prose.h"
#include "automerge/edit/sequence.h"
#include "automerge/encoding/characters.h"
#include "automerge/read/walk.h"

namespace automerge {
namespace {

class Updater {
 public:
  Updater(Editor& editor, const Retype& retype)
      : editor_(editor), retype_(retype), moves_(editor, retype), prose_(editor.document()) {}

  void run(const Content& before, const Content& after) {
    for (tasks_.push({{}, &before, &after}); !tasks_.empty();) {
      const Task task = tasks_.take();
      if (task.after->kind() == Kind::kMap) {
        update_map(task.object, task.before->children, task.after->children);
      } else if (task.after->kind() == Kind::kList) {
        update_list(task.object, task.before->children, task.after->children);
      } else {
        update_text(task);
      }
    }
    for (const auto& [slot, contents, inserts] : additions_) {
      const Contents restored = moves_.restore(slot.object, contents);
      if (inserts) {
        editor_.change().insert(slot.object, slot.element, restored);
      } else {
        editor_.change().put(slot, restored.front());
      }
    }
  }

 private:
  struct Task {
    OpId object;
    const Content* before;
    const Content* after;
    const Slot* slot = nullptr;  // of a text, which may have to be replaced
  };
  // A key whose content differs. A side that lacks it is null.
  struct KeyChange {
    const Content* before;
    const Content* after;
    Slot slot;
  };

  // New content waits until all that is removed is known, since it may have been moved from there.
  struct Addition {
    Slot slot;
    Contents contents;
    bool inserts;  // after the slot's element
  };

  // A copy that lasts as long as the editor.
  Slot keep(Slot slot) {
    slot.ops = editor_.arena().copy(slot.ops);
    return slot;
  }

  void put(const Slot& slot, const Content& content) {
    additions_.push_back({keep(slot), {&content, 1}, false});
  }

  void update_map(OpId map, Contents before, Contents after) {
    Vector<ByteView> keys;
    Vector<KeyChange> changes;
    auto old_member = before.begin();
    auto new_member = after.begin();
    while (old_member != before.end() || new_member != after.end()) {
      poll_interrupts();
      const int order = old_member == before.end()  ? 1
                        : new_member == after.end() ? -1
                                                    : old_member->key.compare(new_member->key);
      const ByteView key = order <= 0 ? old_member->key : new_member->key;
      const KeyChange change{
          order <= 0 ? &*old_member++ : nullptr, order >= 0 ? &*new_member++ : nullptr, {map, key}};
      if (order == 0 && same_content(*change.before, *change.after)) continue;
      keys.push_back(key);
      changes.push_back(change);
    }

    editor_.for_each_slot(map, keys, [&](size_t index, const Slot& slot) {
      if (changes[index].after == nullptr) editor_.change().remove(slot);
      changes[index].slot = slot;
    });
    for (const KeyChange& change : changes) {
      if (change.before == nullptr || change.slot.ops.empty()) {
        if (change.after != nullptr) put(change.slot, *change.after);
      } else if (change.after == nullptr) {
        moves_.note_removed(map, *change.before, change.slot.ops.back());
      } else {
        update_slot(change.slot, *change.before, *change.after);
      }
    }
  }

  void update_list(OpId object, Contents before, Contents after) {
    Sequence list(editor_, object, Kind::kList);
    Pairing next{0, 0};
    const auto replace_until = [&](Pairing end) {
      if (const Contents added = after.first(end.new_index).subspan(next.new_index); !added.empty()) {
        additions_.push_back({{object, std::nullopt, list.element_before(next.old_index)}, added, true});
      }
      for (size_t index = next.old_index; index < end.old_index; ++index) {
        const Slot slot = list.slot_at(index);
        moves_.note_removed(object, before[index], slot.ops.back());
        editor_.change().remove(slot);
      }
      next = {end.old_index + 1, end.new_index + 1};
    };
    for (const Pairing& pair :
         pair_items(before, after, [&](size_t index) { return list.is_counter(index); })) {
      poll_interrupts();
      replace_until(pair);
      if (!same_content(before[pair.old_index], after[pair.new_index])) {
        update_slot(list.slot_at(pair.old_index), before[pair.old_index], after[pair.new_index]);
      }
    }
    replace_until({before.size(), after.size()});
  }

  void update_text(const Task& task) {
    const ByteView before = task.before->value.bytes();
    const ByteView after = task.after->value.bytes();
    if (!prose_.is_prose(task.object, before)) return editor_.change().put(*task.slot, *task.after);

    // Comparing takes memory for each character, so a text that grows too much is refused first.
    const uint64_t new_length = count_characters(after);
    editor_.change().check_room(new_length - std::min(new_length, count_characters(before)));
    const Vector<Splice> splices = diff_text(before, after);
    if (splices.empty()) return;
    Sequence(editor_, task.object, Kind::kText, splices.back().position + splices.back().deleted)
        .splice(splices);
  }

  void update_slot(const Slot& slot, const Content& before, const Content& after) {
    const VisibleOp& current = slot.ops.back();
    const Kind kind = kind_of(current) == Kind::kTable ? Kind::kMap : kind_of(current);
    if (makes_object(current.action) && kind == before.kind() && kind == after.kind()) {
      const Slot* kept = kind == Kind::kText ? &text_slots_.emplace_back(keep(slot)) : nullptr;
      return tasks_.push({current.id, &before, &after, kept});
    }
    const std::optional<Value> alike =
        makes_object(current.action) ? std::nullopt : retype_(after.value, kind);
    if (!alike) {
      moves_.note_removed(slot.object, before, current);
      return put(slot, after);
    }
    if (kind != Kind::kCounter) return editor_.change().put(slot, {*alike});
    editor_.change().increment(
        slot, static_cast<int64_t>(alike->unsigned_integer() - scalar_of(current).unsigned_integer()));
  }

  Editor& editor_;
  const Retype& retype_;
  ObjectQueue<Task> tasks_;
  Deque<Slot> text_slots_;  // tasks point into it
  Moves moves_;
  ProseTest prose_;
  Deque<Addition> additions_;
};

}  // namespace

void update_root(Editor& editor, const Content& before, const Content& after, const Retype& retype) {
  Updater(editor, retype).run(before, after);
}

}  // namespace automerge

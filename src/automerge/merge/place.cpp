// In a sequence, elements hang under the one they were inserted after, siblings by descending id, and the
// rows list that tree in preorder. A child's id is greater than its parent's, so a new element goes before
// the first one after its parent whose id is less. The walk keeps such elements waiting on a stack, the
// greatest on top.
#include "automerge/merge/place.h"

#include "automerge/format/op_cursor.h"
#include "automerge/merge/events.h"
#include "automerge/merge/op_splicer.h"
#include "automerge/merge/rules.h"

namespace automerge {
namespace {

size_t value_bytes(const OpRuns& runs) {
  size_t size = 0;
  for (const OpRun& run : runs) size += size_t{run.count()} * run.value_size;
  return size;
}

class Placer {
 public:
  Placer(const Columns& old, uint32_t actor_count, const OpRuns& runs, OpWriter& out)
      : columns_(old),
        runs_(runs),
        old_(old, actor_count),
        out_(old, old_.row_count, value_bytes(runs), out) {}

  Columns place_all() {
    const Vector<Event> all = make_events(runs_);
    named_elements_.resize(old_.actor_count);
    for (const Event& event : all) {
      if (!event.element.none())
        named_elements_[event.element.actor].include(event.element.counter, event.element.counter);
    }
    for (auto begin = all.begin(); begin != all.end();) {
      const OpId object = begin->object;
      const auto end =
          std::find_if(begin, all.end(), [=](const Event& event) { return event.object != object; });
      events_ = {begin, end};
      place_object(object);
      begin = end;
    }
    if (!marks_.holds()) throw_invalid("mark ends before it begins");
    return out_.finish();
  }

 private:
  // The elements of a run from `offset` on.
  struct Piece {
    uint32_t run;
    uint32_t offset;
  };

  void place_object(OpId object) {
    const RowRange rows = old_.rows_of(object);
    const bool sequence = rows.empty() ? is_sequence(object) : old_.key_string.seek(rows.begin).null();
    for (const Event& event : events_) {
      if (runs_[event.run].in_map() == sequence)
        throw_invalid("operation has the wrong kind of key for its object");
    }
    if (sequence) {
      place_in_sequence(rows);
    } else {
      place_in_map(rows);
    }
  }

  // For an object without rows, only the operation that made it tells.
  bool is_sequence(OpId object) {
    if (object.none()) return false;
    if (!new_objects_) {
      new_objects_.emplace();
      for (const OpRun& run : runs_) new_objects_->add(run.id, run.action);
    }
    if (const std::optional<bool> sequence = new_objects_->is_sequence(object)) return *sequence;
    if (!old_objects_) list_old_objects(old_objects_.emplace());
    if (const std::optional<bool> sequence = old_objects_->is_sequence(object)) return *sequence;
    throw_invalid("operation is on an object that does not exist");
  }

  void list_old_objects(ObjectKinds& objects) const {
    OpCursor ops(columns_, old_.actor_count);
    for (Row row = 0; row < ops.row_count;) {
      poll_interrupts();
      const Action action = ops.action_at(row);
      if (makes_object(action)) objects.add(ops.id.at(row), action);
      row = makes_object(action) ? row + 1 : ops.action.stop();
    }
  }

  void place_in_map(RowRange rows) {
    StringCursor& keys = old_.key_string;
    for (Row row = rows.begin; !events_.empty();) {
      const ByteView key = runs_[events_.front().run].name();
      while (row < rows.end && keys.seek(row).item() < key) row = std::min(keys.stop(), rows.end);
      const Row begin = row;
      if (row < rows.end && keys.item() == key) row = std::min(keys.stop(), rows.end);
      Slot slot = first_slot(events_, runs_);
      events_ = events_.subspan(slot.size());
      merge_rows(slot, {begin, row});
    }
  }

  void place_in_sequence(RowRange rows) {
    unplaced_ = events_.size();
    next_event_ = 0;
    if (events_.front().element.none()) wait(take_slot(0).inserts);

    for (Row row = rows.begin; row < rows.end && (unplaced_ != 0 || !waiting_.empty());) {
      poll_interrupts();
      if (waiting_.empty()) row = old_.id.find({row, rows.end}, named_elements_);
      if (row == rows.end) break;
      if (!old_.insert.at(row)) {
        row = old_.insert.stop();
        continue;
      }
      const OpId first = old_.id.at(row);
      const Row end = old_.id.stretch_end(row, std::min(old_.insert.stop(), rows.end));
      place_waiting(first, row);
      const std::optional<size_t> event = first_event_among(first, end - row);
      if (!event) {
        row = end;
        continue;
      }
      const OpId element = events_[*event].element;
      Slot slot = take_slot(*event);
      row += element.counter - first.counter;
      if (take_successors(slot, element)) out_.supersede(row, successors_);
      const Row element_end = old_.element_end(row, rows.end);
      merge_rows(slot, {row + 1, element_end});
      wait(slot.inserts);
      row = element_end;
    }
    place_waiting(OpId(), rows.end);
    if (unplaced_ != 0) throw_invalid("operation names an element that does not exist");
  }

  // Places the waiting elements with ids above `next`, and all that hangs under them.
  void place_waiting(OpId next, Row before) {
    while (!waiting_.empty() && id_of(waiting_.back()) > next) {
      poll_interrupts();
      const Piece piece = waiting_.back();
      waiting_.pop_back();
      const OpRun& run = runs_[piece.run];
      marks_.pass(run);
      const uint32_t left = run.count() - piece.offset;
      const std::optional<size_t> event = first_event_among(id_of(piece), left);
      if (!event) {
        out_.insert(before, run.slice(piece.offset, left), {});
        continue;
      }
      const OpId element = events_[*event].element;
      const uint32_t count = element.counter - id_of(piece).counter + 1;
      Slot slot = take_slot(*event);
      take_successors(slot, element);
      out_.insert(before, run.slice(piece.offset, count), successors_);
      merge_rows(slot, {before, before});
      wait(slot.inserts, count < left ? std::optional(Piece{piece.run, piece.offset + count}) : std::nullopt);
    }
  }

  // Stacks the children of an element: new inserts, and the rest of its own run.
  void wait(Events inserts, std::optional<Piece> rest = std::nullopt) {
    for (const Event& insert : inserts) {
      poll_interrupts();
      if (rest && id_of(*rest) < runs_[insert.run].id) waiting_.push_back(*std::exchange(rest, std::nullopt));
      waiting_.push_back({insert.run, 0});
    }
    if (rest) waiting_.push_back(*rest);
  }

  [[nodiscard]] OpId id_of(Piece piece) const { return runs_[piece.run].id.plus(piece.offset); }

  // The first event for any of `count` elements with consecutive ids.
  [[nodiscard]] std::optional<size_t> first_event_among(OpId first, Row count) const {
    const auto before = [=](const Event& event) { return event.element.by_actor() < first.by_actor(); };
    // Typing and deleting go from one element to the next, so the event after the last one taken is a good
    // guess.
    size_t index = next_event_;
    if ((index != 0 && !before(events_[index - 1])) || (index < events_.size() && before(events_[index]))) {
      index =
          static_cast<size_t>(std::partition_point(events_.begin(), events_.end(), before) - events_.begin());
    }
    if (index == events_.size() || events_[index].element.by_actor() - first.by_actor() >= count)
      return std::nullopt;
    return index;
  }

  Slot take_slot(size_t event) {
    const Slot slot = first_slot(events_.subspan(event), runs_);
    expect(slot.size() <= unplaced_, "two elements have one id");
    unplaced_ -= slot.size();
    next_event_ = event + slot.size();
    return slot;
  }

  // Merges a slot's updates with its old rows, and hands each row its successors.
  void merge_rows(Slot& slot, RowRange rows) {
    for (Row row = rows.begin; !slot.updates.empty() || (!slot.links.empty() && row < rows.end);) {
      poll_interrupts();
      const OpRun* update = slot.updates.empty() ? nullptr : &runs_[slot.updates.front().run];
      if (update != nullptr && (row >= rows.end || update->id < old_.id.at(row))) {
        take_successors(slot, update->id);
        out_.insert(row, *update, successors_);
        slot.updates = slot.updates.subspan(1);
      } else {
        if (take_successors(slot, old_.id.at(row))) out_.supersede(row, successors_);
        ++row;
      }
    }
    if (!slot.links.empty()) throw_invalid("operation supersedes one that its key or element does not have");
  }

  // Moves the slot's links to `pred` into successors_, and says whether there were any.
  bool take_successors(Slot& slot, OpId pred) {
    successors_.clear();
    for (; !slot.links.empty(); slot.links = slot.links.subspan(1)) {
      const Event& link = slot.links.front();
      const OpRun& run = runs_[link.run];
      if (run.pred.plus(run.step() * link.offset) != pred) break;
      successors_.push_back(run.id.plus(link.offset));
    }
    return !successors_.empty();
  }

  const Columns& columns_;
  const OpRuns& runs_;
  OpCursor old_;
  OpSplicer out_;
  Vector<CounterRange> named_elements_;
  std::optional<ObjectKinds> new_objects_;
  std::optional<ObjectKinds> old_objects_;
  MarkOrder marks_;

  Events events_;  // of the current object
  size_t unplaced_ = 0;
  size_t next_event_ = 0;
  Deque<Piece> waiting_;
  Vector<OpId> successors_;
};

}  // namespace

Columns place_ops(const Columns& old, uint32_t actor_count, const OpRuns& runs, OpWriter& out) {
  return Placer(old, actor_count, runs, out).place_all();
}

}  // namespace automerge

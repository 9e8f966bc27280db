#include "automerge/read/state.h"

#include <endian.h>

#include <array>

namespace automerge {
namespace {

uint64_t integer_of(const VisibleOp& op) {
  Reader in(op.bytes);
  return op.type == ValueType::kUnsigned ? in.any_unsigned() : static_cast<uint64_t>(in.any_signed());
}

Kind scalar_kind(ValueType type) {
  static constexpr std::array kKinds = {Kind::kNull,    Kind::kBoolean,  Kind::kBoolean, Kind::kUnsigned,
                                        Kind::kInteger, Kind::kFloat,    Kind::kString,  Kind::kBytes,
                                        Kind::kCounter, Kind::kTimestamp};
  const auto index = static_cast<size_t>(type);
  return index < kKinds.size() ? kKinds[index] : Kind::kUnknown;
}

}  // namespace

Kind kind_of(const VisibleOp& op) {
  switch (op.action) {
    case Action::kMakeMap:
      return Kind::kMap;
    case Action::kMakeList:
      return Kind::kList;
    case Action::kMakeText:
      return Kind::kText;
    case Action::kMakeTable:
      return Kind::kTable;
    default:
      return scalar_kind(op.type);
  }
}

Value scalar_of(const VisibleOp& op) {
  switch (const Kind kind = scalar_kind(op.type)) {
    case Kind::kNull:
      return {};
    case Kind::kBoolean:
      return Value::of_integer(kind, op.type == ValueType::kTrue ? 1 : 0);
    case Kind::kUnsigned:
    case Kind::kInteger:
    case Kind::kCounter:
    case Kind::kTimestamp:
      return Value::of_integer(kind, static_cast<int64_t>(integer_of(op) + op.increase));
    case Kind::kFloat: {
      uint64_t bits = 0;
      std::memcpy(&bits, Reader(op.bytes).take(sizeof bits).data(), sizeof bits);
      return Value::of_float(std::bit_cast<double>(le64toh(bits)));
    }
    default:
      return Value::of_bytes(kind, op.bytes);
  }
}

// Rows from `row` on whose ids are all covered, or all not. It leaves the cursor at `row`.
StateReader::Stretch StateReader::covered_stretch(IdCursor& ids, Row row, Row limit) const {
  const OpId id = ids.at(row);
  const bool covered = covers(id);
  const uint32_t clock = (*counters_)[id.actor];
  const int64_t step = ids.counter.item();
  Row end = std::min({limit, ids.actor.stop(), ids.counter.stop()});
  if (end > row + 1 && covered && step > 0) {
    end = std::min(end, row + 1 + (clock - id.counter) / static_cast<uint64_t>(step));
  } else if (end > row + 1 && !covered && step < 0) {
    end = std::min(end, row + 1 + (id.counter - clock - 1) / -static_cast<uint64_t>(step));
  }
  return {covered, end};
}

StateReader::Stretch StateReader::stretch_at_clock(Row row, Row limit) {
  const RowRange successors = ops_.link_count.at(row);
  Stretch stretch{true, std::min(ops_.link_count.stop(), limit)};
  if (successors.end - successors.begin == 1) {
    const Stretch hidden = covered_stretch(ops_.link, successors.begin, successors.begin + stretch.end - row);
    stretch = {!hidden.shown, row + hidden.end - successors.begin};
  } else if (!successors.empty()) {
    stretch.end = row + 1;
    for (Row entry = successors.begin; entry < successors.end && stretch.shown; ++entry) {
      poll_interrupts();
      stretch.shown = !covers(ops_.link.at(entry));
    }
  }
  return stretch.shown ? covered_stretch(ops_.id, row, stretch.end) : stretch;
}

std::span<const VisibleOp> StateReader::visible(RowRange slot) {
  visible_.clear();
  increments_.clear();
  for (Row row = slot.begin; row < slot.end;) {
    poll_interrupts();
    const Action action = ops_.action_at(row);
    // As in Automerge, the type of its value makes an operation a counter, whatever its action.
    const bool maybe_incremented =
        action != Action::kIncrement && row + 1 < slot.end &&
        ops_.value.seek(row).item() % 16 == static_cast<uint8_t>(ValueType::kCounter);
    if (action == Action::kIncrement || maybe_incremented) {
      stretch_id_ = ops_.id.at(row);
      if (covers(stretch_id_) && maybe_incremented) {
        for (auto [entry, end] = ops_.link_count.at(row); entry < end; ++entry) {
          poll_interrupts();
          const OpId successor = ops_.link.at(entry);
          if (covers(successor)) counter_successors_.push_back({visible_.size(), successor});
        }
        read_op(row, 1, visible_.emplace_back());
      } else if (covers(stretch_id_)) {
        VisibleOp increment;
        read_op(row, 1, increment);
        increments_.push_back({stretch_id_, integer_of(increment)});
      }
      ++row;
      continue;
    }

    // Rows of this action and type are not counters either.
    const Row alike =
        row + 1 < slot.end ? std::min(ops_.action.stop(), ops_.value.seek(row).stop()) : slot.end;
    const auto [shown, end] = stretch_at(row, std::min(alike, slot.end));
    for (; shown && row < end; ++row) {
      poll_interrupts();
      alike_until(row, row + 1);
      read_op(row, 1, visible_.emplace_back());
    }
    row = end;
  }
  if (!counter_successors_.empty()) resolve_counters();
  return visible_;
}

// Adds up each counter's increments, and drops the counters that have another kind of successor.
void StateReader::resolve_counters() {
  auto next = increments_.begin();  // after the last one found, which is where most are
  for (const Successor& successor : counter_successors_) {
    poll_interrupts();
    const auto is_next = [&] { return next != increments_.end() && next->id == successor.id; };
    if (!is_next()) {
      next = std::partition_point(increments_.begin(), increments_.end(),
                                  [&](const Increment& other) { return other.id < successor.id; });
    }
    if (is_next()) {
      visible_[successor.counter].increase += next++->amount;
    } else {
      visible_[successor.counter].action = Action::kDelete;
    }
  }
  counter_successors_.clear();
  std::erase_if(visible_, [](const VisibleOp& op) { return op.action == Action::kDelete; });
}

}  // namespace automerge

#include "automerge/read/mark_diff.h"

#include <tuple>

#include "automerge/support/sort.h"

namespace automerge {
namespace {

VisibleOp mark_in(const OpenMarks& marks, ByteView name) {
  const auto found = marks.applied().find(name);
  return found == marks.applied().end() ? VisibleOp{Action::kMark, ValueType::kNull} : found->second;
}

}  // namespace

void MarkDiff::settle() {
  for (const OpenMarks* marks : {&before_, &after_}) {
    names_.insert(names_.end(), marks->unsettled().begin(), marks->unsettled().end());
  }
  before_.settle();
  applied_is_stale_ |= after_.settle();
}

void MarkDiff::keep(uint64_t index, uint64_t width) {
  if (kept_end_ != index) end_ranges();
  const bool resumes = !kept_end_;
  settle();
  for (const ByteView name : names_) compare(name);
  names_.clear();
  if (resumes) {
    for (auto& [name, difference] : differences_) difference.start = index;
  }
  kept_end_ = index + width;
}

void MarkDiff::compare(ByteView name) {
  poll_interrupts();
  const VisibleOp later = mark_in(after_, name);
  const bool differs = !same_value(mark_in(before_, name), later);
  if (const auto open = differences_.find(name); open != differences_.end()) {
    if (differs && same_value(open->second.mark, later)) return;
    end_range(name, open->second);
    differences_.erase(open);
  }
  if (differs) differences_.emplace(name, Difference{later, kept_end_.value_or(0)});
}

void MarkDiff::end_range(ByteView name, const Difference& difference) {
  poll_interrupts();
  const uint64_t end = kept_end_.value_or(0);
  if (difference.start < end) ranges_.push_back({name, difference, end});
}

void MarkDiff::end_ranges() {
  if (!kept_end_) return;
  for (const auto& [name, difference] : differences_) end_range(name, difference);
  kept_end_.reset();
}

void MarkDiff::flush() {
  end_ranges();
  if (ranges_.empty()) return;

  sort(ranges_, [](const Range& left, const Range& right) {
    return std::tie(left.name, left.end) < std::tie(right.name, right.end);
  });
  Vector<Value> marks;
  for (const auto& [name, difference, end] : ranges_) {
    poll_interrupts();
    const std::array<Member, 4> members = {{{"end", number_value(end)},
                                            {"name", Value::of_bytes(Kind::kString, name)},
                                            {"start", number_value(difference.start)},
                                            {"value", scalar_of(difference.mark)}}};
    marks.push_back(Value::of_members(arena_.copy<Member>(members)));
  }
  ranges_.clear();
  patches_.mark(marks);
}

std::span<const Member> MarkDiff::applied() {
  settle();
  if (std::exchange(applied_is_stale_, false)) applied_ = after_.list(arena_);
  return applied_;
}

}  // namespace automerge

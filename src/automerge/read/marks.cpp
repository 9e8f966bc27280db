#include "automerge/read/marks.h"

namespace automerge {

// A large value may be compared with itself at every mark of its name.
bool same_value(const VisibleOp& left, const VisibleOp& right) {
  return left.type == right.type && left.bytes.size() == right.bytes.size() &&
         (left.bytes.data() == right.bytes.data() || left.bytes == right.bytes);
}

std::span<const Member> OpenMarks::list(Arena& arena) const {
  const std::span<Member> members = arena.allocate<Member>(applied_.size());
  Member* next = members.data();
  for (const auto& [name, mark] : applied_) *next++ = {name, scalar_of(mark)};
  return members;
}

void OpenMarks::pass(const VisibleOp& mark) {
  if (mark.mark_name) {
    names_.emplace(mark.id, *mark.mark_name);
    open_[*mark.mark_name].emplace(mark.id, mark);
    touched_.push_back(*mark.mark_name);
  } else if (const auto begin = names_.find(mark.id.plus(-1)); begin != names_.end()) {
    open_[begin->second].erase(begin->first);
    touched_.push_back(begin->second);
    names_.erase(begin);
  }
}

bool OpenMarks::settle() {
  bool changed = false;
  for (const ByteView name : touched_) {
    poll_interrupts();
    const Map<OpId, VisibleOp>& begins = open_[name];
    if (begins.empty() || begins.rbegin()->second.type == ValueType::kNull) {
      changed |= applied_.erase(name) != 0;
      continue;
    }
    const VisibleOp& deciding = begins.rbegin()->second;
    const auto [entry, added] = applied_.try_emplace(name, deciding);
    changed |= added || !same_value(entry->second, deciding);
    entry->second = deciding;
  }
  touched_.clear();
  return changed;
}

}  // namespace automerge

#include "automerge/read/patches.h"

#include <functional>

namespace automerge {
namespace {

Value boolean_value(bool value) { return Value::of_integer(Kind::kBoolean, value ? 1 : 0); }

std::optional<Member> field_if(bool present, ByteView key, Value value) {
  return present ? std::optional(Member{key, value}) : std::nullopt;
}

}  // namespace

void PatchList::start_object(PathTree::Node path) {
  close();
  object_ = path;
}

void PatchList::put(const PathStep& step, Value value, bool conflict) {
  add("put", path_to(step), {field_if(conflict, "conflict", boolean_value(true)), Member{"value", value}});
}

void PatchList::increment(const PathStep& step, int64_t amount) {
  add("inc", path_to(step), {Member{"value", Value::of_integer(Kind::kInteger, amount)}});
}

void PatchList::flag_conflict(const PathStep& step) { add("conflict", path_to(step), {}); }

void PatchList::remove_key(ByteView key) { add("del", path_to(key_step(key)), {}); }

void PatchList::mark(std::span<const Value> ranges) {
  add("mark", object_, {Member{"marks", Value::of_items(arena_.copy(ranges))}});
}

void PatchList::insert(uint64_t index, Value value, bool conflict) {
  continue_at(Open::kInsert, index);
  values_.push_back(value);
  conflicts_.push_back(boolean_value(conflict));
  ++open_length_;
}

void PatchList::splice(uint64_t index, ByteView text, uint64_t width, std::span<const Member> marks) {
  if (open_ == Open::kSplice && (marks.data() != marks_.data() || marks.size() != marks_.size())) close();
  continue_at(Open::kSplice, index);
  text_.append(text);
  marks_ = marks;
  open_length_ += width;
}

void PatchList::remove(uint64_t index, uint64_t length) {
  continue_at(Open::kRemove, index);
  open_length_ += length;
}

void PatchList::continue_at(Open kind, uint64_t index) {
  if (open_ == kind && index == open_index_ + (kind == Open::kRemove ? 0 : open_length_)) return;
  close();
  open_ = kind;
  open_index_ = index;
  open_length_ = 0;
}

void PatchList::close() {
  const Open kind = std::exchange(open_, Open::kNothing);
  if (kind == Open::kNothing) return;
  const PathTree::Node path = path_to(index_step(open_index_));
  if (kind == Open::kRemove) {
    add("del", path, {field_if(open_length_ > 1, "length", number_value(open_length_))});
  } else if (kind == Open::kSplice) {
    add("splice", path,
        {field_if(!marks_.empty(), "marks", Value::of_members(marks_)),
         Member{"value", Value::of_bytes(Kind::kString, arena_.copy(text_.view()))}});
    text_.clear();
  } else {
    if (std::none_of(conflicts_.begin(), conflicts_.end(), std::mem_fn(&Value::boolean))) conflicts_.clear();
    add("insert", path,
        {field_if(!conflicts_.empty(), "conflicts", Value::of_items(arena_.copy<Value>(conflicts_))),
         Member{"values", Value::of_items(arena_.copy<Value>(values_))}});
    values_.clear();
    conflicts_.clear();
  }
}

void PatchList::add(ByteView action, PathTree::Node path,
                    std::initializer_list<std::optional<Member>> fields) {
  close();
  std::array<Member, 4> all = {{{"action", Value::of_bytes(Kind::kString, action)}, {"path", {}}}};
  size_t count = 2;
  for (const std::optional<Member>& field : fields) {
    if (field) all.at(count++) = *field;
  }
  const std::span<Member> members = arena_.copy(std::span<const Member>(all).first(count));
  std::ranges::sort(members, {}, &Member::key);
  patches_.push_back({path, &std::ranges::find(members, "path", &Member::key)->value});
  items_.push_back(Value::of_members(members));
}

Value PatchList::finish() {
  close();
  // Each patch spells out its whole path, so a small but deep document can have an enormous diff.
  constexpr uint64_t kMaxSteps = uint64_t{1} << 25;
  uint64_t step_count = 0;
  for (const Patch& patch : patches_) step_count += paths_.length(patch.path);
  if (step_count > kMaxSteps) throw Error(Fault::kTooLarge, "automerge diff is too large");

  for (const Patch& patch : patches_) {
    poll_interrupts();
    const std::span<Value> steps = arena_.allocate<Value>(paths_.length(patch.path));
    paths_.for_each_step(patch.path, [&](size_t index, const PathStep& step) {
      steps[index] = step.key ? Value::of_bytes(Kind::kString, *step.key)
                              : Value::of_integer(Kind::kInteger, step.index.value_or(0));
    });
    *patch.path_value = Value::of_items(steps);
  }
  return Value::of_items(arena_.copy<Value>(items_));
}

}  // namespace automerge

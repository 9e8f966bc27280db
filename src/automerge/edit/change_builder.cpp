#include "automerge/edit/change_builder.h"

#include <endian.h>

#include "automerge/encoding/characters.h"
#include "automerge/encoding/survey.h"
#include "automerge/format/change.h"
#include "automerge/history/known_hashes.h"
#include "automerge/support/sort.h"

namespace automerge {
namespace {

// No change has a greater counter than the heads.
uint32_t greatest_counter(const Document& document) {
  std::optional<ChangeRows> rows = read_head_rows(document, count_rows(document.changes[kChangeActor]));
  if (!rows) throw_corrupt("heads have no rows");
  sort(*rows);
  ChangeCursor changes(document.changes, document.actors.count);
  uint32_t greatest = 0;
  for (const uint32_t row : *rows) greatest = std::max(greatest, changes.max_op_at(row));
  return greatest;
}

}  // namespace

ChangeBuilder::ChangeBuilder(const Document& document, const EditOptions& options)
    : document_(document),
      options_(options),
      budget_(options.write.memory_limit, Budget::For::kApplying),
      turn_(options.actors.next_turn(document, options.author)),
      actors_(document.actors.decode()),
      start_op_(greatest_counter(document) + 1) {
  const auto own = turn_.seq == 1 ? actors_.end() : std::ranges::find(actors_, turn_.actor_view());
  next_ = {static_cast<uint32_t>(own - actors_.begin()), start_op_};
  // The encoder needs only the other actors in byte order.
  if (own == actors_.end()) actors_.push_back(turn_.actor_view());
}

OpRun ChangeBuilder::next_op(OpId object, OpId key, uint64_t count) {
  poll_interrupts();
  if (next_.counter + count - 1 > kMaxCounter) {
    throw Error(Fault::kTooLarge, "automerge document has run out of operation counters");
  }
  budget_.charge({.operations = count});
  OpRun op;
  op.id = std::exchange(next_, next_.plus(static_cast<int64_t>(count)));
  op.object = object;
  op.key = key;
  op.set_count(count);
  after_plain_delete_ = false;
  return op;
}

OpRun ChangeBuilder::next_op(const Slot& slot) {
  OpRun op = next_op(slot.object, slot.element);
  if (slot.key) op.set_name(*slot.key);
  return op;
}

void ChangeBuilder::set_scalar(OpRun& op, const Value& value) {
  std::array<char, kMaxLebSize> buffer{};
  const auto set_buffer = [&](ValueType type, const char* end) {
    op.set_value(type, arena_.copy(ByteView(buffer.data(), end)));
  };
  switch (value.kind()) {
    case Kind::kBoolean:
      return op.set_value(value.boolean() ? ValueType::kTrue : ValueType::kFalse, {});
    case Kind::kUnsigned:
      return set_buffer(ValueType::kUnsigned, write_unsigned(buffer.data(), value.unsigned_integer()));
    case Kind::kInteger:
      return set_buffer(ValueType::kInteger, write_signed(buffer.data(), value.integer()));
    case Kind::kCounter:
      return set_buffer(ValueType::kCounter, write_signed(buffer.data(), value.integer()));
    case Kind::kTimestamp:
      return set_buffer(ValueType::kTimestamp, write_signed(buffer.data(), value.integer()));
    case Kind::kFloat: {
      const uint64_t bits = htole64(value.unsigned_integer());
      std::memcpy(buffer.data(), &bits, sizeof bits);
      return set_buffer(ValueType::kFloat, buffer.data() + sizeof bits);
    }
    case Kind::kString:
    case Kind::kText:
      return op.set_value(ValueType::kString, value.bytes());
    case Kind::kBytes:
      return op.set_value(ValueType::kBytes, value.bytes());
    default:
      return op.set_value(ValueType::kNull, {});
  }
}

// An object stays empty until fill_objects().
void ChangeBuilder::add_content(OpRun op, const Content& content) {
  const Kind kind = content.kind();
  op.action = kind == Kind::kMap    ? Action::kMakeMap
              : kind == Kind::kList ? Action::kMakeList
              : kind == Kind::kText ? Action::kMakeText
                                    : Action::kSet;
  if (op.action == Action::kSet) {
    set_scalar(op, content.value);
  } else {
    unfilled_.push_back({op.id, &content});
  }
  runs_.push_back(op);
}

void ChangeBuilder::add_links(const OpRun& op, const Slot& slot) {
  for (const VisibleOp& superseded : slot.ops) runs_.push_back(op.link_to(superseded.id));
}

void ChangeBuilder::add_items(OpId list, OpId after, Contents items) {
  for (const Content& item : items) {
    OpRun op = next_op(list, after);
    op.insert = true;
    add_content(op, item);
    after = op.id;
  }
}

void ChangeBuilder::fill_text(OpId text, const Content& content) {
  ByteView characters = content.value.bytes();
  if (content.formatting == nullptr) return insert_text(text, {}, characters);

  const OpId first = next_;
  const auto element_before = [=](uint64_t position) {
    return position == 0 ? OpId() : first.plus(static_cast<int64_t>(position - 1));
  };
  uint64_t length = 0;
  for (size_t i = 0; i < content.children.size(); ++i) {
    const uint64_t position = content.formatting->child_positions[i];
    insert_text(text, element_before(length), take_characters(characters, position - length));
    add_items(text, element_before(position), content.children.subspan(i, 1));
    take_characters(characters, 1);
    length = position + 1;
  }
  insert_text(text, element_before(length), characters);

  // Each end of a mark goes where text would: see Sequence::element_before.
  Map<uint64_t, OpId> places;
  const auto place = [&](uint64_t position) -> OpId& {
    return places.try_emplace(position, element_before(position)).first->second;
  };
  for (const Mark& copied : content.formatting->marks) {
    if (copied.start >= copied.end) continue;
    const OpId begin = mark(text, place(copied.start), place(copied.end), copied);
    if (copied.expands_before) place(copied.start) = begin;
    if (!copied.expands_after) place(copied.end) = begin.plus(1);
  }
}

void ChangeBuilder::fill_objects() {
  for (; !unfilled_.empty(); unfilled_.pop_front()) {
    const auto [object, content] = unfilled_.front();
    if (content->kind() == Kind::kText) {
      fill_text(object, *content);
    } else if (content->kind() == Kind::kList) {
      add_items(object, {}, content->children);
    } else {
      for (const Content& member : content->children) add_content(next_op({object, member.key}), member);
    }
  }
}

void ChangeBuilder::put(const Slot& slot, const Content& content) {
  const OpRun op = next_op(slot);
  add_content(op, content);
  add_links(op, slot);
  fill_objects();
}

void ChangeBuilder::remove(const Slot& slot) {
  const bool plain = slot.ops.size() == 1;
  const bool may_extend = plain && after_plain_delete_;
  const OpRun op = next_op(slot);
  if (!may_extend || !extend_deletes(runs_.back(), op.link_to(slot.ops.front().id))) add_links(op, slot);
  after_plain_delete_ = plain;
}

void ChangeBuilder::increment(const Slot& slot, int64_t amount) {
  OpRun op = next_op(slot);
  op.action = Action::kIncrement;
  set_scalar(op, Value::of_integer(Kind::kInteger, amount));
  runs_.push_back(op);
  add_links(op, slot);
}

void ChangeBuilder::insert(OpId list, OpId after, Contents items) {
  add_items(list, after, items);
  fill_objects();
}

// One element for each character, in runs of one size.
void ChangeBuilder::insert_text(OpId text, OpId after, ByteView characters) {
  constexpr uint64_t kLongestRun = 1U << 20;
  while (!characters.empty()) {
    const ByteView first = take_characters(characters, 1);
    uint64_t count = 1;
    for (ByteView rest = characters; count < kLongestRun && take_characters(rest, 1).size() == first.size();
         ++count) {
      characters = rest;
    }
    OpRun run = next_op(text, after, count);
    run.insert = true;
    run.action = Action::kSet;
    run.set_value(ValueType::kString, first);
    runs_.push_back(run);
    after = next_.plus(-1);
  }
}

OpId ChangeBuilder::mark(OpId text, OpId begin_after, OpId end_after, const Mark& mark) {
  const auto add = [&](OpId after, bool expand) -> OpRun& {
    OpRun& op = runs_.emplace_back(next_op(text, after));
    op.insert = true;
    op.action = Action::kMark;
    op.expand = expand;
    return op;
  };
  OpRun& begin = add(begin_after, mark.expands_before);
  begin.set_name(mark.name);
  set_scalar(begin, mark.value);
  return add(end_after, mark.expands_after).id.plus(-1);
}

std::optional<ChangeBuilder::Finished> ChangeBuilder::finish() {
  if (runs_.empty()) return std::nullopt;
  Bytes extra;
  if (options_.author && turn_.seq == 1) {
    extra.push_back(1);
    append_blob(extra, *options_.author);
  }
  const ChangeMeta meta{turn_.seq, options_.time, options_.message, extra.view()};
  ChangeEncoder encoder(actors_);
  const std::span<char> chunk = blame_input([&] {
    return encoder.encode({document_.heads, next_.actor, meta, start_op_, next_.counter - 1},
                          [&](auto visit) { std::ranges::for_each(runs_, visit); });
  });
  const Hash hash = seal_chunk(chunk);
  return Finished{Bytes({chunk.data(), chunk.size()}), turn_, hash};
}

}  // namespace automerge

#include "automerge/merge/shape.h"

#include "automerge/encoding/cursor.h"
#include "automerge/encoding/survey.h"
#include "automerge/merge/rules.h"

namespace automerge {
namespace {

enum class Nulls { kAllowed, kNone };

class ColumnChecker {
 public:
  [[nodiscard]] bool canonical() const { return canonical_; }

  template <class Codec>
  uint64_t check(ByteView column, Row rows, Nulls nulls) {
    const Survey found = survey<Codec>(column);
    note(column, found, rows);
    canonical_ &= nulls == Nulls::kAllowed ? column.empty() || found.nulls < rows : found.rows == rows;
    expect(nulls == Nulls::kAllowed || found.nulls == 0, "column has a null where it may not");
    return found.weight;
  }

  void check_values(ByteView meta, ByteView data, Row rows) {
    const uint64_t size = check<MetaCodec>(meta, rows, Nulls::kNone);
    expect(size <= data.size(), "value data ends early");
    canonical_ &= size == data.size();
  }

  void check_booleans(ByteView column, Row rows, bool omitted_if_false) {
    const Survey found = survey_booleans(column);
    note(column, found, rows);
    canonical_ &= omitted_if_false ? column.empty() || found.weight != 0 : found.rows == rows;
  }

 private:
  void note(ByteView column, const Survey& found, Row rows) {
    expect(column.empty() || found.rows == rows, "column has the wrong number of rows");
    canonical_ &= found.canonical;
  }

  bool canonical_ = true;
};

bool extras_are_bytes(const Columns& changes, Row rows) {
  ValueCursor extras(changes[kExtraMeta], changes[kExtraData]);
  for (Row row = 0; row < rows; row = extras.stop()) {
    extras.seek(row);
    if (extras.value_type() != static_cast<uint8_t>(ValueType::kBytes)) return false;
  }
  return true;
}

class OrderChecker {
 public:
  explicit OrderChecker(const OpRuns& runs) {
    for (const OpRun& run : runs) objects_.add(run.id, run.action);
  }

  bool follows(const OpRun* previous, const OpRun& run) {
    if (run.is_link()) {
      return previous == nullptr || !previous->is_link() || previous->pred != run.pred ||
             previous->id < run.id;
    }
    marks_.pass(run);
    if (previous == nullptr || previous->object != run.object) {
      if (previous != nullptr && previous->object > run.object) return false;
      if (objects_.is_sequence(run.object) != std::optional(!run.in_map())) return false;
      ancestors_.clear();
      return run.in_map() || (run.insert && follows_in_tree(run));
    }
    if (run.in_map() != previous->in_map()) return false;
    if (run.in_map()) return std::pair(previous->name(), previous->id) < std::pair(run.name(), run.id);
    if (run.insert) return follows_in_tree(run);
    return run.key == ancestors_.back().last() && (previous->insert || previous->id < run.id);
  }

  bool marks_hold() { return marks_.holds(); }

 private:
  // Elements that are each the child of the one before.
  struct Chain {
    OpId first;
    uint32_t count;

    [[nodiscard]] OpId last() const { return first.plus(count - 1); }
    [[nodiscard]] bool has(OpId id) const { return id.by_actor() - first.by_actor() < count; }
  };

  // Pops to the parent. What was popped last is the previous sibling, which must be greater.
  bool follows_in_tree(const OpRun& run) {
    std::optional<OpId> sibling;
    for (; !ancestors_.empty() && !ancestors_.back().has(run.key); ancestors_.pop_back()) {
      sibling = ancestors_.back().first;
    }
    if (ancestors_.empty() != run.key.none()) return false;
    if (!ancestors_.empty() && ancestors_.back().last() != run.key) {
      sibling = run.key.plus(1);
      ancestors_.back().count = run.key.counter - ancestors_.back().first.counter + 1;
    }
    ancestors_.push_back({run.id, run.count()});
    return !sibling || *sibling > run.id;
  }

  ObjectKinds objects_;
  MarkOrder marks_;
  Deque<Chain> ancestors_;
};

}  // namespace

bool has_canonical_columns(const Document& document) {
  ColumnChecker columns;
  const Columns& changes = document.changes;
  const Row change_count = count_rows(changes[kChangeActor]);
  columns.check<UintCodec>(changes[kChangeActor], change_count, Nulls::kNone);
  for (const ChangeColumn column : {kSeq, kMaxOp, kTime}) {
    columns.check<DeltaCodec>(changes[column], change_count, Nulls::kNone);
  }
  columns.check<StringCodec>(changes[kMessage], change_count, Nulls::kAllowed);
  const Row dep_count = columns.check<GroupCodec>(changes[kDepCount], change_count, Nulls::kNone);
  columns.check<DeltaCodec>(changes[kDepRow], dep_count, Nulls::kNone);
  columns.check_values(changes[kExtraMeta], changes[kExtraData], change_count);

  const Columns& ops = document.ops;
  const Row op_count = count_rows(ops[kAction]);
  for (const OpColumn column : {kObjectActor, kObjectCounter, kKeyActor}) {
    columns.check<UintCodec>(ops[column], op_count, Nulls::kAllowed);
  }
  columns.check<DeltaCodec>(ops[kKeyCounter], op_count, Nulls::kAllowed);
  for (const OpColumn column : {kKeyString, kMarkName}) {
    columns.check<StringCodec>(ops[column], op_count, Nulls::kAllowed);
  }
  for (const OpColumn column : {kIdActor, kAction})
    columns.check<UintCodec>(ops[column], op_count, Nulls::kNone);
  columns.check<DeltaCodec>(ops[kIdCounter], op_count, Nulls::kNone);
  columns.check_booleans(ops[kInsert], op_count, false);
  columns.check_booleans(ops[kExpand], op_count, true);
  columns.check_values(ops[kValueMeta], ops[kValueData], op_count);
  const Row successor_count = columns.check<GroupCodec>(ops[kLinkCount], op_count, Nulls::kNone);
  expect(count_rows(ops[kLinkActor]) == successor_count, "column has the wrong number of rows");
  columns.check<UintCodec>(ops[kLinkActor], successor_count, Nulls::kNone);
  columns.check<DeltaCodec>(ops[kLinkCounter], successor_count, Nulls::kNone);
  return columns.canonical() && extras_are_bytes(changes, change_count);
}

bool is_in_order(const OpRuns& runs) {
  OrderChecker order(runs);
  const OpRun* previous = nullptr;
  for (const OpRun& run : runs) {
    poll_interrupts();
    if (!order.follows(previous, run)) return false;
    previous = &run;
  }
  return order.marks_hold();
}

}  // namespace automerge

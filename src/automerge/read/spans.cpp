#include "automerge/read/spans.h"

#include "automerge/encoding/utf8.h"
#include "automerge/read/marks.h"
#include "automerge/read/tree.h"

namespace automerge {
namespace {

class SpanBuilder {
 public:
  SpanBuilder(Arena& arena, StateReader& state) : arena_(arena), blocks_(arena, state) {}

  void add(const VisibleOp& op, Row count) {
    if (op.action == Action::kMark) {
      marks_.pass(op);
    } else if (op.action == Action::kMakeMap) {
      end_run();
      blocks_.fill(add_span("block", {}), op);
    } else if (op.is_string()) {
      add_text(op.bytes);
    } else {
      for (Row i = 0; i < count; ++i) add_text(kObjectReplacement);
    }
  }

  Value finish() {
    end_run();
    blocks_.finish();
    return Value::of_items(arena_.copy<Value>(spans_));
  }

 private:
  void add_text(ByteView text) {
    poll_interrupts();
    if (text.empty()) return;
    if (marks_.settle()) {
      end_run();
      run_marks_ = marks_.list(arena_);
    }
    run_.append(text);
  }

  void end_run() {
    if (run_.empty()) return;
    add_span("text", run_marks_) = Value::of_bytes(Kind::kString, arena_.copy(run_.view()));
    run_.clear();
  }

  // Gives the place of the span's value.
  Value& add_span(ByteView type, std::span<const Member> marks) {
    const std::array<Member, 3> all = {
        {{"marks", Value::of_members(marks)}, {"type", Value::of_bytes(Kind::kString, type)}, {"value", {}}}};
    const std::span<Member> members =
        arena_.copy(std::span<const Member>(all).subspan(marks.empty() ? 1 : 0));
    spans_.push_back(Value::of_members(members));
    return members.back().value;
  }

  Arena& arena_;
  TreeBuilder blocks_;
  OpenMarks marks_;
  Bytes run_;
  std::span<const Member> run_marks_;
  Vector<Value> spans_;
};

}  // namespace

Value build_spans(Arena& arena, StateReader& state, OpId text) {
  SpanBuilder spans(arena, state);
  state.for_each_element(state.rows_of(text), [&](const VisibleOp& op, Row count) {
    spans.add(op, count);
    return true;
  });
  return spans.finish();
}

}  // namespace automerge

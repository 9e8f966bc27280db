#include "automerge/merge/op_splicer.h"

#include "automerge/encoding/survey.h"

namespace automerge {

OpSplicer::OpSplicer(const Columns& old, Row row_count, size_t added_bytes, OpWriter& out)
    : row_count_(row_count),
      successor_count_(count_rows(old[kLinkActor])),
      out_(out),
      object_actor_(old[kObjectActor], out_.object_actor),
      object_counter_(old[kObjectCounter], out_.object_counter),
      key_(old[kKeyActor], old[kKeyCounter], out_.key),
      key_string_(old[kKeyString], out_.key_string),
      id_(old[kIdActor], old[kIdCounter], out_.id),
      insert_(old[kInsert], out_.insert),
      action_(old[kAction], out_.action),
      value_(old[kValueMeta], old[kValueData], out_.value, added_bytes),
      link_count_(old[kLinkCount], out_.link_count),
      link_(old[kLinkActor], old[kLinkCounter], out_.link),
      expand_(old[kExpand], out_.expand),
      mark_name_(old[kMarkName], out_.mark_name) {}

template <class Visit>
void OpSplicer::for_each_column(Visit visit) {
  const auto visit_all = [&](auto&... columns) { ((poll_interrupts(), visit(columns)), ...); };
  visit_all(object_actor_, object_counter_, key_, key_string_, id_, insert_, action_, value_, expand_,
            mark_name_);
}

void OpSplicer::copy_successors_to(Row row) {
  link_count_.copy_to(row);
  expect(link_count_.total() <= successor_count_, "column has too few rows");
  link_.copy_to(link_count_.total());
}

void OpSplicer::insert(Row before, const OpRun& run, std::span<const OpId> successors) {
  if (before > copied_) {
    for_each_column([=](auto& column) { column.copy_to(before); });
    copy_successors_to(before);
    copied_ = before;
  }
  out_.add(run, [](OpId id) { return id; });
  out_.id.add(run.id, run.count());
  if (run.count() > 1) out_.link_count.add(0, run.count() - 1);
  out_.link_count.add(successors.size());
  for (const OpId successor : successors) out_.link.add(successor);
}

void OpSplicer::supersede(Row row, std::span<const OpId> successors) {
  copy_successors_to(row);
  const Row old_count = link_count_.peek().item();
  expect(old_count <= successor_count_ - link_count_.total(), "column has too few rows");
  const Row end = link_count_.total() + old_count;
  link_count_.skip_row();
  out_.link_count.add(old_count + successors.size());

  for (const OpId successor : successors) {
    while (link_.actor.position() < end && OpId{static_cast<uint32_t>(link_.actor.peek().item()),
                                                static_cast<uint32_t>(link_.counter.peek())} < successor) {
      poll_interrupts();
      link_.copy_to(link_.actor.position() + 1);
    }
    out_.link.add(successor);
  }
  link_.copy_to(end);
}

Columns OpSplicer::finish() {
  for_each_column([this](auto& column) { column.copy_rest(row_count_); });
  link_count_.copy_rest(row_count_);
  link_.copy_rest(successor_count_);
  return out_.finish();
}

}  // namespace automerge

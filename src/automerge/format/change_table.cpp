#include "automerge/format/change_table.h"

namespace automerge {

ChangeAppender::ChangeAppender(const Columns& existing, Row row_count) {
  RleSplicer(existing[kChangeActor], actor_).copy_to(row_count);
  DeltaSplicer(existing[kSeq], seq_).copy_to(row_count);
  DeltaSplicer(existing[kMaxOp], max_op_).copy_to(row_count);
  DeltaSplicer(existing[kTime], time_).copy_to(row_count);
  RleSplicer(existing[kMessage], message_).copy_to(row_count);
  RleSplicer dep_counts(existing[kDepCount], dep_count_);
  dep_counts.copy_to(row_count);
  DeltaSplicer(existing[kDepRow], dep_row_).copy_to(std::min(dep_counts.total(), kEndless));
  ValueSplicer(existing[kExtraMeta], existing[kExtraData], extra_).copy_to(row_count);
}

void ChangeAppender::add(uint32_t actor, const ChangeMeta& meta, uint32_t max_op,
                         std::span<const uint32_t> dep_rows) {
  actor_.add(actor);
  seq_.add(meta.seq);
  max_op_.add(max_op);
  time_.add(static_cast<uint64_t>(meta.time));
  if (meta.message) {
    message_.add(*meta.message);
  } else {
    message_.add_nulls(1);
  }
  dep_count_.add(dep_rows.size());
  for (const uint32_t row : dep_rows) dep_row_.add(row);
  extra_.add(static_cast<uint8_t>(ValueType::kBytes), meta.extra.size(), meta.extra.data());
}

TableBuffer ChangeAppender::finish() {
  TableBuffer table;
  table.add(kDocumentChanges[kChangeActor], actor_);
  table.add(kDocumentChanges[kSeq], seq_);
  table.add(kDocumentChanges[kMaxOp], max_op_);
  table.add(kDocumentChanges[kTime], time_);
  table.add(kDocumentChanges[kMessage], message_);
  table.add(kDocumentChanges[kDepCount], dep_count_);
  table.add(kDocumentChanges[kDepRow], dep_row_);
  table.add(kDocumentChanges[kExtraMeta], extra_.meta);
  extra_.finish_data(table.out());
  table.end_column(kDocumentChanges[kExtraData]);
  return table;
}

}  // namespace automerge

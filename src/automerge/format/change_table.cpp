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

Columns ChangeAppender::finish() {
  Columns columns;
  columns[kChangeActor] = actor_.finish();
  columns[kSeq] = seq_.finish();
  columns[kMaxOp] = max_op_.finish();
  columns[kTime] = time_.finish();
  columns[kMessage] = message_.finish();
  columns[kDepCount] = dep_count_.finish();
  columns[kDepRow] = dep_row_.finish();
  columns[kExtraMeta] = extra_.meta.finish();
  columns[kExtraData] = extra_.data.drain();
  return columns;
}

}  // namespace automerge

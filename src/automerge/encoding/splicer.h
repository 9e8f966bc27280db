// Splicers copy stretches of a canonical column to a writer, between which the caller adds rows of its own.
// Only the runs at the ends of a stretch are encoded again; those between are copied as bytes.
#pragma once

#include "automerge/encoding/cursor.h"
#include "automerge/encoding/writer.h"

namespace automerge {

template <class Codec>
class RleSplicer {
 public:
  RleSplicer(ByteView column, RleWriter<Codec>& out) : cursor_(column), out_(out) {
    // With room for a few new rows, a long column is allocated once.
    constexpr size_t kSlack = 64;
    if (!column.empty()) out.reserve(column.size() + kSlack);
  }

  // The first row that is neither copied nor skipped.
  [[nodiscard]] Row position() const { return position_; }
  // The cursor, at that row.
  const RleCursor<Codec>& peek() { return cursor_.seek(position_); }
  // The weight of the rows before it.
  [[nodiscard]] uint64_t total() { return peek().total_before(position_); }

  void skip_row() { ++position_; }

  void copy_to(Row end) {
    if (!copy_run(end)) return;
    const RleCursor<Codec> from = cursor_;
    cursor_.seek(end - 1);
    copy_runs_after(from);
    position_ = cursor_.start();
    copy_run(end);
  }

  // Copies all that is left, without decoding it. Nothing may be added afterwards.
  void copy_rest(Row row_count) {
    if (!copy_run(row_count)) return;
    Reader in = cursor_.in_;
    if (const Row count = open_literal(in, cursor_.literal_left_); count != 0) {
      out_.append_literal(in.rest(), count);  // the later segments ride along behind its items
    } else {
      out_.append_segments(in.rest());
    }
  }

  // Copies no further than the end of the current run. Says whether rows before `end` are left.
  bool copy_run(Row end) {
    if (position_ >= end) return false;
    const Row count = std::min(peek().stop(), end) - position_;
    if (cursor_.null()) {
      out_.add_nulls(count);
    } else {
      out_.add(cursor_.item(), count);
    }
    position_ += count;
    return position_ < end;
  }

 private:
  static ByteView between(const char* begin, const char* end) {
    expect(begin <= end, "column is not canonical");
    return {begin, static_cast<size_t>(end - begin)};
  }

  // How many literal items come next; steps over their header if need be.
  static Row open_literal(Reader& in, Row items_left) {
    if (items_left != 0 || in.done()) return items_left;
    Reader ahead = in;
    const int64_t header = ahead.any_signed();
    if (header >= 0) return 0;
    in = ahead;
    return -static_cast<Row>(header);
  }

  // Copies the runs strictly between `from` and the cursor. A literal at either end is left open, because a
  // run that was cut down to one row must join it.
  void copy_runs_after(const RleCursor<Codec>& from) {
    const Row rows = cursor_.start() - from.stop();
    if (rows == 0) return;
    const char* current_item = cursor_.in_.position() - Codec::size(cursor_.item());

    Reader in = from.in_;
    const Row leading = open_literal(in, from.literal_left_);
    const char* items = in.position();
    if (leading > rows) {
      out_.append_literal(between(items, current_item), rows);
      return;
    }
    for (Row i = 0; i < leading; ++i) Codec::read(in);
    out_.append_literal(between(items, in.position()), leading);
    if (leading == rows) return;

    Reader current(between(cursor_.segment_, cursor_.in_.position()));
    Reader previous(between(cursor_.previous_segment_, cursor_.segment_));
    if (const Row count = open_literal(current, 0); count != 0) {
      out_.append_segments(between(in.position(), cursor_.segment_));
      out_.append_literal(between(current.position(), current_item), count - cursor_.literal_left_ - 1);
    } else if (const Row trailing = open_literal(previous, 0); trailing != 0) {
      out_.append_segments(between(in.position(), cursor_.previous_segment_));
      out_.append_literal(previous.rest(), trailing);
    } else {
      out_.append_segments(between(in.position(), cursor_.segment_));
    }
  }

  RleCursor<Codec> cursor_;
  RleWriter<Codec>& out_;
  Row position_ = 0;
};

class DeltaSplicer {
 public:
  DeltaSplicer(ByteView column, DeltaWriter& out) : deltas_(column, out.deltas_), out_(out) {}

  // The value of the first row that is not yet copied.
  uint64_t peek() { return deltas_.peek().total_before(deltas_.position() + 1); }

  void copy_to(Row end) {
    if (!rebase(end)) return;
    deltas_.copy_to(end);
    out_.last_ = deltas_.total();
  }

  void copy_rest(Row row_count) {
    if (rebase(row_count)) deltas_.copy_rest(row_count);
  }

 private:
  // Copies through the first value, whose delta depends on what was added. Says whether rows are left.
  bool rebase(Row end) {
    while (deltas_.position() < end && deltas_.peek().null()) deltas_.copy_run(end);
    if (deltas_.position() >= end) return false;
    out_.add(peek());
    deltas_.skip_row();
    return deltas_.position() < end;
  }

  RleSplicer<DeltaCodec> deltas_;
  DeltaWriter& out_;
};

class ValueSplicer {
 public:
  // `added_bytes` is the size of the values that the caller expects to add.
  ValueSplicer(ByteView meta, ByteView data, ValueWriter& out, size_t added_bytes = 0)
      : meta_(meta, out.meta), data_(data), out_(out) {
    out.data.reserve(data.size() + added_bytes);
  }

  void copy_to(Row end) {
    const uint64_t copied = meta_.total();
    meta_.copy_to(end);
    out_.data.append(data_.take(meta_.total() - copied));
  }

  void copy_rest(Row row_count) {
    meta_.copy_rest(row_count);
    out_.data.append(data_.rest());
  }

 private:
  RleSplicer<MetaCodec> meta_;
  Reader data_;
  ValueWriter& out_;
};

class BooleanSplicer {
 public:
  BooleanSplicer(ByteView column, BooleanWriter& out) : cursor_(column), out_(out) {}

  void copy_to(Row end) {
    while (position_ < end) {
      const bool value = cursor_.at(position_);
      const Row stop = std::min(cursor_.stop(), end);
      out_.add(value, stop - position_);
      position_ = stop;
    }
  }

  void copy_rest(Row row_count) { copy_to(row_count); }

 private:
  BooleanCursor cursor_;
  BooleanWriter& out_;
  Row position_ = 0;
};

}  // namespace automerge

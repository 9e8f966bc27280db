// Cursors over encoded columns. They address rows by number and only move forward, so a column that nobody
// asks for is never decoded. Asking for a row before the current run gives a wrong answer, but a safe one.
#pragma once

#include "automerge/encoding/codecs.h"

namespace automerge {

template <class Codec>
class RleSplicer;

template <class Codec>
class RleCursor {
 public:
  using Item = Codec::Item;

  explicit RleCursor(ByteView column) : in_(column) {}

  // Moves to the run that holds `row`. Each item of a literal is a run.
  RleCursor& seek(Row row) {
    if (row >= stop_) advance(row);
    return *this;
  }

  // The current run. The item of a null is zero or empty.
  [[nodiscard]] Item item() const { return item_; }
  [[nodiscard]] bool null() const { return null_; }
  [[nodiscard]] Row start() const { return start_; }
  [[nodiscard]] Row stop() const { return stop_; }

  // The weight of all rows before `row`, which is in the current run or at its stop.
  [[nodiscard]] uint64_t total_before(Row row) const {
    return total_ + Codec::weight(item_) * (row - start_);
  }

  // Moves to the first run for which stops(total before it, item, length) holds, or else to the one with
  // `row`. The current run is not considered.
  template <class Predicate>
  [[gnu::always_inline]] void advance_until(Row row, Predicate stops) {
    // Locals, so that the loop stays in registers.
    Reader in = in_;
    uint64_t total = total_before(stop_);
    uint64_t literal_left = literal_left_;
    const char* segment = segment_;
    const char* previous_segment = previous_segment_;
    Row start = stop_;
    for (;;) {
      Item item{};
      Row length = 1;
      bool null = false;
      if (literal_left == 0) {
        previous_segment = std::exchange(segment, in.position());
        const int64_t header = in.done() ? 0 : in.any_signed();
        if (header < 0) {
          literal_left = ~static_cast<uint64_t>(header);
        } else if (header > 0) {
          length = static_cast<Row>(header);
        } else {
          null = true;
          length = segment == in.position() ? kEndless : std::min(in.any_unsigned(), kEndless);
        }
      } else {
        --literal_left;
      }
      if (!null) item = Codec::read(in);
      if (length > row - start || stops(total, item, length)) {
        in_ = in;
        total_ = total;
        literal_left_ = literal_left;
        segment_ = segment;
        previous_segment_ = previous_segment;
        start_ = start;
        stop_ = start + length;
        item_ = item;
        null_ = null;
        return;
      }
      total += Codec::weight(item) * length;
      start += length;
    }
  }

 private:
  friend class RleSplicer<Codec>;

  void advance(Row row) {
    advance_until(row, [](uint64_t /*total*/, Item /*item*/, Row /*length*/) { return false; });
  }

  Reader in_;
  Row start_ = 0;
  Row stop_ = 0;
  Item item_{};
  uint64_t total_ = 0;         // weight of the rows before start_
  uint64_t literal_left_ = 0;  // items after the current one in its literal
  const char* segment_ = nullptr;
  const char* previous_segment_ = nullptr;
  bool null_ = true;
};

using UintCursor = RleCursor<UintCodec>;
using StringCursor = RleCursor<StringCodec>;

class DeltaCursor : public RleCursor<DeltaCodec> {
 public:
  using RleCursor::RleCursor;

  // The absolute value. It means nothing where the row is null.
  uint64_t at(Row row) { return seek(row).total_before(row + 1); }

  // The first row of `rows` whose value is within [low, high], or rows.end. For columns without nulls.
  Row find(RowRange rows, uint64_t low, uint64_t high);
};

class GroupCursor : public RleCursor<GroupCodec> {
 public:
  using RleCursor::RleCursor;

  // The entries of a row.
  RowRange at(Row row) {
    const Row first = seek(row).total_before(row);
    expect(first < kEndless / 2 && item() < kEndless / 2, "group is too large");
    return {first, first + item()};
  }

  // Moves to the row that owns an entry, which must be before row `limit`.
  Row owner_of(Row entry, Row limit);
};

// A column of value metadata with the column of their bytes.
class ValueCursor : public RleCursor<MetaCodec> {
 public:
  ValueCursor(ByteView meta, ByteView data) : RleCursor(meta), data_(data) {}

  // The bytes of `count` values from `row` on, all in one run.
  ByteView bytes(Row row, Row count = 1) {
    const uint64_t offset = seek(row).total_before(row);
    const uint64_t size = total_before(row + count) - offset;
    expect(offset <= data_.size() && size <= data_.size() - offset && value_size() <= data_.size(),
           "value data ends early");
    return {data_.data() + offset, size};
  }

  [[nodiscard]] uint64_t value_size() const { return item() >> 4; }
  [[nodiscard]] uint8_t value_type() const { return item() & 15; }

 private:
  ByteView data_;
};

// Run lengths that alternate false, true, false... An endless run of false follows the last row.
class BooleanCursor {
 public:
  explicit BooleanCursor(ByteView column) : in_(column) {}

  bool at(Row row) {
    while (row >= stop_) {
      value_ = !value_ && !in_.done();
      stop_ += in_.done() ? kEndless : std::min(in_.any_unsigned(), kEndless);
    }
    return value_;
  }

  [[nodiscard]] Row stop() const { return stop_; }

 private:
  Reader in_;
  Row stop_ = 0;
  bool value_ = true;
};

}  // namespace automerge

// Writers of canonical columns. Counts are at least 1. finish() gives the column, which lies in the writer
// until that is used for another.
#pragma once

#include "automerge/encoding/codecs.h"

namespace automerge {

template <class Codec>
class RleWriter {
 public:
  using Item = Codec::Item;

  // A string must stay valid until the next different item is added.
  void add(Item item, Row count = 1) {
    if (count_ != 0 && (null_ || item != item_)) settle();
    item_ = item;
    null_ = false;
    count_ += count;
  }

  void add_nulls(Row count) {
    if (count_ != 0 && !null_) settle();
    null_ = true;
    count_ += count;
  }

  // Appends `count` encoded items, each different from its neighbours.
  void append_literal(ByteView items, Row count) {
    if (count == 0) return;
    settle();
    extend_literal(count);
    bytes_.append(items);
  }

  // Appends whole segments that cannot be joined with what precedes or follows them.
  void append_segments(ByteView segments) {
    if (segments.empty()) return;
    settle();
    close_literal();
    bytes_.append(segments);
  }

  void reserve(size_t size) { bytes_.reserve(size); }

  // A column of nulls alone has no bytes.
  ByteView finish() {
    if (!bytes_.empty()) {
      finish_segments();
    } else if (count_ != 0 && !null_) {
      write_segment();
    }
    count_ = 0;
    return bytes_.drain();
  }

 private:
  // Writes the open run as a segment of its own.
  void write_segment() {
    char* next = bytes_.prepare(kMaxLebSize + Codec::max_size(item_));
    if (null_) {
      bytes_.commit(write_unsigned(write_signed(next, 0), count_));
    } else {
      bytes_.commit(Codec::write(write_signed(next, count_ == 1 ? -1 : static_cast<int64_t>(count_)), item_));
    }
  }

  // Encodes the open run, which can grow no more.
  void settle() {
    if (count_ == 1 && !null_) {
      extend_literal(1);
      bytes_.commit(Codec::write(bytes_.prepare(Codec::max_size(item_)), item_));
    } else if (count_ != 0) {
      close_literal();
      write_segment();
    }
    count_ = 0;
  }

  void extend_literal(Row count) {
    if (literal_count_ == 0) {
      literal_start_ = bytes_.size();
      bytes_.push_back(0);  // room for the usual header
    }
    literal_count_ += count;
  }

  void close_literal() {
    if (literal_count_ == 0) return;
    const int64_t header = -static_cast<int64_t>(std::exchange(literal_count_, 0));
    if (const size_t growth = signed_size(header) - 1; growth != 0) {
      char* end = bytes_.prepare(growth);
      std::copy_backward(bytes_.data() + literal_start_ + 1, end, end + growth);
      bytes_.commit(end + growth);
    }
    write_signed(bytes_.data() + literal_start_, header);
  }

  [[gnu::noinline]] void finish_segments() {
    settle();
    close_literal();
  }

  Item item_{};  // the open run
  Row count_ = 0;
  bool null_ = false;
  Row literal_count_ = 0;  // the open literal
  size_t literal_start_ = 0;
  Bytes bytes_;
};

using UintWriter = RleWriter<UintCodec>;
using GroupWriter = RleWriter<GroupCodec>;
using StringWriter = RleWriter<StringCodec>;

class DeltaWriter {
 public:
  // Adds `count` values from `first` on, `step` apart.
  void add(uint64_t first, Row count = 1, int64_t step = 0) {
    deltas_.add(static_cast<int64_t>(first - last_));
    if (count > 1) deltas_.add(step, count - 1);
    last_ = first + static_cast<uint64_t>(step) * (count - 1);
  }

  void add_nulls(Row count) { deltas_.add_nulls(count); }

  ByteView finish() {
    last_ = 0;
    return deltas_.finish();
  }

 private:
  friend class DeltaSplicer;

  RleWriter<DeltaCodec> deltas_;
  uint64_t last_ = 0;
};

// Writes a column of value metadata and the column of their bytes.
struct ValueWriter {
  // Adds `count` values of one size, given back to back.
  void add(uint8_t type, uint64_t size, const char* bytes, Row count = 1) {
    meta.add(size << 4 | type, count);
    data.append({bytes, size * count});
  }

  RleWriter<MetaCodec> meta;
  Bytes data;
};

class BooleanWriter {
 public:
  void add(bool value, Row count = 1) {
    if (value != value_) append_unsigned(bytes_, std::exchange(count_, 0));
    value_ = value;
    count_ += count;
  }

  ByteView finish() {
    if (count_ != 0) append_unsigned(bytes_, std::exchange(count_, 0));
    value_ = false;
    return bytes_.drain();
  }

  // As finish, but a column of false alone has no bytes.
  ByteView finish_if_any() {
    if (bytes_.empty()) count_ = 0;
    return finish();
  }

 private:
  Row count_ = 0;
  bool value_ = false;
  Bytes bytes_;
};

}  // namespace automerge

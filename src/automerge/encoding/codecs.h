// The kinds of item that a run-length encoded column holds.
//
// A column is a series of segments, each opened by a signed number n:
//   n > 0   one item, repeated n times
//   n < 0   -n items (a literal)
//   n = 0   an unsigned count of nulls
// Its one canonical form has maximal runs, repeats for every run of two or more, and maximal literals.
//
// Cursors keep a running total of their items' weights, which gives offsets and absolute values.
#pragma once

#include "automerge/encoding/leb128.h"

namespace automerge {

using Row = uint64_t;

// Where the endless run of nulls after a column's last row stops.
inline constexpr Row kEndless = Row{1} << 62;

struct RowRange {
  Row begin = 0;
  Row end = 0;

  [[nodiscard]] bool empty() const { return begin >= end; }
};

struct UintCodec {
  using Item = uint64_t;
  static Item read(Reader& in) { return in.any_unsigned(); }
  static char* write(char* out, Item item) { return write_unsigned(out, item); }
  static size_t size(Item item) { return unsigned_size(item); }
  static size_t max_size(Item /*item*/) { return kMaxLebSize; }
  static uint64_t weight(Item /*item*/) { return 0; }
};

// How many entries a row owns in the columns of its group.
struct GroupCodec : UintCodec {
  static uint64_t weight(Item item) { return item; }
};

// A value's length times 16, plus its type.
struct MetaCodec : UintCodec {
  static uint64_t weight(Item item) { return item >> 4; }
};

// The difference from the previous value that is not null. Totals wrap.
struct DeltaCodec {
  using Item = int64_t;
  static Item read(Reader& in) { return in.any_signed(); }
  static char* write(char* out, Item item) { return write_signed(out, item); }
  static size_t size(Item item) { return signed_size(item); }
  static size_t max_size(Item /*item*/) { return kMaxLebSize; }
  static uint64_t weight(Item item) { return static_cast<uint64_t>(item); }
};

struct StringCodec {
  using Item = ByteView;
  static Item read(Reader& in) { return in.take(in.any_unsigned()); }
  static char* write(char* out, Item item) {
    return std::copy_n(item.data(), item.size(), write_unsigned(out, item.size()));
  }
  static size_t size(Item item) { return unsigned_size(item.size()) + item.size(); }
  static size_t max_size(Item item) { return kMaxLebSize + item.size(); }
  static uint64_t weight(Item item) { return item.size(); }
};

}  // namespace automerge

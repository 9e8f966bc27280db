// Tables of columns. A directory is a count and then (spec, byte length) pairs, ascending by spec; the
// columns' bytes follow later in the same order. A spec is id << 4 | deflated << 3 | type.
#pragma once

#include <array>

#include "automerge/encoding/leb128.h"

namespace automerge {

// Positions in a table of operations. Links are successors in a document, and predecessors elsewhere.
enum OpColumn {
  kObjectActor,
  kObjectCounter,
  kKeyActor,
  kKeyCounter,
  kKeyString,
  kIdActor,
  kIdCounter,
  kInsert,
  kAction,
  kValueMeta,
  kValueData,
  kLinkCount,
  kLinkActor,
  kLinkCounter,
  kExpand,
  kMarkName,
  kIdPermutation,
  kMaxColumns,
};

// Positions in a table of changes.
enum ChangeColumn {
  kChangeActor,
  kSeq,
  kStartOp,
  kMaxOp,
  kTime,
  kMessage,
  kDepCount,
  kDepRow,
  kExtraMeta,
  kExtraData,
};

// The spec at each position, or 0 where that kind of table has no such column.
using Layout = std::array<uint8_t, kMaxColumns>;

// clang-format off
inline constexpr Layout kDocumentOps = {0x01, 0x02, 0x11, 0x13, 0x15, 0x21, 0x23, 0x34, 0x42, 0x56, 0x57, 0x80, 0x81, 0x83, 0x94, 0xa5};
inline constexpr Layout kChangeOps   = {0x01, 0x02, 0x11, 0x13, 0x15, 0,    0,    0x34, 0x42, 0x56, 0x57, 0x70, 0x71, 0x73, 0x94, 0xa5};
inline constexpr Layout kBundleOps   = {0x01, 0x03, 0x11, 0x13, 0x15, 0x21, 0x23, 0x34, 0x42, 0x56, 0x57, 0x70, 0x71, 0x73, 0x94, 0xa5, 0xb3};
inline constexpr Layout kDocumentChanges = {0x01, 0x03, 0,    0x13, 0x23, 0x35, 0x40, 0x43, 0x56, 0x57};
inline constexpr Layout kBundleChanges   = {0x01, 0x03, 0x13, 0x23, 0x33, 0x45, 0x50, 0x53, 0x60, 0x67};
// clang-format on

inline constexpr uint8_t kDeflatedSpec = 8;

// An absent column is empty.
struct Columns : std::array<ByteView, kMaxColumns> {
  uint32_t deflated = 0;  // a bit for each position

  [[nodiscard]] size_t byte_size() const {
    size_t size = 0;
#pragma GCC unroll kMaxColumns
    for (const ByteView column : *this) size += column.size();
    return size;
  }
};

class Directory {
 public:
  Directory(Reader& in, const Layout& layout);

  // Columns that the layout lacks are left out.
  Columns take_columns(Reader& in) const;

  [[nodiscard]] bool has_unknown_column() const { return has_unknown_column_; }
  // Where a column ends, from the start of the table's bytes.
  [[nodiscard]] uint64_t end_of(size_t position) const { return offsets_[position] + sizes_[position]; }

 private:
  std::array<uint32_t, kMaxColumns> offsets_{};
  std::array<uint32_t, kMaxColumns> sizes_{};
  uint64_t total_size_ = 0;
  uint32_t deflated_ = 0;
  bool has_unknown_column_ = false;
};

// These two write the parts of a table, leaving out empty columns. They are unrolled because they run for
// each change of a history, which is mostly a keystroke.
inline void append_directory(Bytes& out, const Columns& columns, const Layout& layout) {
  constexpr size_t kMaxEntrySize = 2 + kMaxLebSize;
  char* const start = out.prepare(1 + kMaxColumns * kMaxEntrySize);
  char* next = start + 1;
  char count = 0;
#pragma GCC unroll kMaxColumns
  for (size_t i = 0; i < kMaxColumns; ++i) {
    if (columns[i].empty()) continue;
    next = write_unsigned(next, (columns.deflated >> i & 1) != 0 ? layout[i] | kDeflatedSpec : layout[i]);
    next = write_unsigned(next, columns[i].size());
    ++count;
  }
  *start = count;
  out.commit(next);
}

inline void append_columns(Bytes& out, const Columns& columns) {
  char* next = out.prepare(columns.byte_size());
#pragma GCC unroll kMaxColumns
  for (const ByteView column : columns) next = std::copy(column.begin(), column.end(), next);
  out.commit(next);
}

}  // namespace automerge

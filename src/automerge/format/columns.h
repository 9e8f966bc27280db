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

  [[nodiscard]] size_t byte_size() const;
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

// Collects the columns of one table, in order, as their writers finish.
class TableBuffer {
 public:
  void clear() {
    bytes_.clear();
    entries_.clear();
    column_start_ = 0;
    column_count_ = 0;
  }

  // Where the next column is to be written. end_column() then says which it was.
  Bytes& out() { return bytes_; }

  void end_column(uint8_t spec) {
    if (bytes_.size() == column_start_) return;
    char* entry = write_unsigned(entries_.prepare(2 * kMaxLebSize), spec);
    entries_.commit(write_unsigned(entry, bytes_.size() - column_start_));
    column_start_ = bytes_.size();
    ++column_count_;
  }

  template <class Writer>
  void add(uint8_t spec, Writer& writer) {
    writer.finish(bytes_);
    end_column(spec);
  }

  // Adds the columns of an existing table. A deflated one is marked so in the directory.
  void add_all(const Columns& columns, const Layout& layout);

  void append_directory(Bytes& out) const {
    out.push_back(column_count_);
    out.append(entries_.view());
  }

  [[nodiscard]] ByteView bytes() const { return bytes_.view(); }

 private:
  Bytes bytes_;
  Bytes entries_;
  size_t column_start_ = 0;
  uint8_t column_count_ = 0;
};

}  // namespace automerge

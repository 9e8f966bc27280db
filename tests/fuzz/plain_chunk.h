// Chunks taken apart for editing, and put together again with no check on what they say.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "automerge/format/chunk.h"
#include "automerge/format/columns.h"

namespace automerge::testing {

// Column bytes by spec.
using PlainTable = std::map<uint64_t, std::string>;

struct PlainChunk {
  // Columns come out inflated. Throws Error if the bytes cannot be taken apart.
  static PlainChunk parse(const Chunk& chunk);

  // With the right lengths and checksum.
  [[nodiscard]] std::string assemble() const;
  [[nodiscard]] const Layout& layout_of(size_t table) const;

  ChunkType type = ChunkType::kChange;
  std::string front;  // the fields before the first directory
  std::vector<PlainTable> tables;
  std::string back;
};

// An item of any column. A value has its type as the number.
struct Cell {
  bool null = true;
  uint64_t number = 0;
  std::string bytes;
};

// By spec: one cell, or any number in the columns of a group.
using PlainRow = std::map<uint64_t, std::vector<Cell>>;

// Throws Error if there are more than a few thousand.
std::vector<PlainRow> decode_rows(const PlainTable& table, const Layout& layout);
PlainTable encode_rows(const std::vector<PlainRow>& rows, const Layout& layout);

}  // namespace automerge::testing

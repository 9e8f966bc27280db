#include "plain_chunk.h"

#include "automerge/encoding/cursor.h"
#include "automerge/encoding/deflate.h"
#include "automerge/encoding/survey.h"
#include "automerge/encoding/writer.h"
#include "automerge/format/actors.h"

namespace automerge::testing {
namespace {

constexpr size_t kMaxRows = 4096;
constexpr size_t kMaxInflated = 1 << 16;

enum ColumnType : uint8_t { kGroup, kActor, kUint, kDelta, kBoolean, kString, kMeta, kData };

ColumnType type_of(uint64_t spec) { return static_cast<ColumnType>(spec & 7); }

using Sizes = std::vector<std::pair<uint64_t, uint64_t>>;

Sizes read_directory(Reader& in) {
  Sizes sizes;
  for (uint64_t left = in.any_unsigned(); left != 0; --left) {
    const uint64_t spec = in.any_unsigned();
    sizes.emplace_back(spec, in.any_unsigned());
  }
  return sizes;
}

PlainTable read_columns(Reader& in, const Sizes& sizes) {
  PlainTable table;
  for (const auto& [spec, size] : sizes) {
    std::string& column = table[spec & ~uint64_t{kDeflatedSpec}] = in.take(size);
    if ((spec & kDeflatedSpec) != 0) column = inflate(column, kMaxInflated).value_or(Bytes()).view();
  }
  return table;
}

void append_directory(Bytes& out, const PlainTable& table) {
  append_unsigned(out, table.size());
  for (const auto& [spec, column] : table) {
    append_unsigned(out, spec);
    append_unsigned(out, column.size());
  }
}

void append_columns(Bytes& out, const PlainTable& table) {
  for (const auto& [spec, column] : table) out.append(column);
}

ByteView column_at(const PlainTable& table, uint64_t spec) {
  return table.contains(spec) ? ByteView(table.at(spec)) : ByteView();
}

std::vector<Cell> decode_cells(const PlainTable& table, uint64_t spec, size_t count) {
  expect(count <= kMaxRows, "too many rows");
  const ByteView column = column_at(table, spec);
  UintCursor numbers(column);
  DeltaCursor deltas(column);
  BooleanCursor booleans(column);
  StringCursor strings(column);
  ValueCursor values(column, column_at(table, spec + 1));
  const auto cell_at = [&](Row row) -> Cell {
    switch (type_of(spec)) {
      case kDelta:
        return {deltas.seek(row).null(), deltas.at(row), {}};
      case kBoolean:
        return {false, static_cast<uint64_t>(booleans.at(row)), {}};
      case kString:
        return {strings.seek(row).null(), 0, std::string(strings.item())};
      case kMeta:
        return {values.seek(row).null(), values.value_type(), std::string(values.bytes(row))};
      default:
        return {numbers.seek(row).null(), numbers.item(), {}};
    }
  };
  std::vector<Cell> cells;
  cells.reserve(count);
  for (Row row = 0; row < count; ++row) cells.push_back(cell_at(row));
  return cells;
}

template <class Writer, class ItemOf>
void encode_with(Bytes& out, const std::vector<const Cell*>& cells, ItemOf item_of) {
  Writer writer;
  for (const Cell* cell : cells) cell->null ? writer.add_nulls(1) : writer.add(item_of(*cell));
  out.append(writer.finish());
}

Bytes encode_cells(uint64_t spec, const std::vector<const Cell*>& cells) {
  Bytes out;
  BooleanWriter booleans;
  const auto number = [](const Cell& cell) { return cell.number; };
  switch (type_of(spec)) {
    case kDelta:
      encode_with<DeltaWriter>(out, cells, number);
      break;
    case kBoolean:
      for (const Cell* cell : cells) booleans.add(cell->number % 2 != 0);
      out.append(spec == kChangeOps[kExpand] ? booleans.finish_if_any() : booleans.finish());
      break;
    case kString:
      encode_with<StringWriter>(out, cells, [](const Cell& cell) { return ByteView(cell.bytes); });
      break;
    case kMeta:
      encode_with<UintWriter>(out, cells,
                              [](const Cell& cell) { return cell.bytes.size() << 4 | cell.number % 16; });
      break;
    case kData:
      for (const Cell* cell : cells) out.append(cell->bytes);
      break;
    default:
      encode_with<UintWriter>(out, cells, number);
  }
  return out;
}

}  // namespace

PlainChunk PlainChunk::parse(const Chunk& chunk) {
  expect(chunk.type != ChunkType::kCompressedChange, "compressed");
  Reader in(chunk.body);
  if (chunk.type == ChunkType::kDocument) ActorList::read(in);
  read_hashes(in);
  if (chunk.type == ChunkType::kChange) {
    in.blob();
    for (int field = 0; field < 3; ++field) in.any_signed();
    in.blob();
  }
  if (chunk.type != ChunkType::kDocument) ActorList::read(in);

  PlainChunk plain{chunk.type, {chunk.body.begin(), in.position()}, {}, {}};
  const Sizes first = read_directory(in);
  const Sizes second = chunk.type == ChunkType::kDocument ? read_directory(in) : Sizes();
  plain.tables.push_back(read_columns(in, first));
  if (chunk.type == ChunkType::kDocument) plain.tables.push_back(read_columns(in, second));
  if (chunk.type == ChunkType::kBundle) plain.tables.push_back(read_columns(in, read_directory(in)));
  plain.back = in.rest();
  return plain;
}

std::string PlainChunk::assemble() const {
  Bytes body(front);
  for (const PlainTable& table : tables) {
    append_directory(body, table);
    if (type != ChunkType::kDocument) append_columns(body, table);
  }
  for (const PlainTable& table : tables) {
    if (type == ChunkType::kDocument) append_columns(body, table);
  }
  body.append(back);
  Bytes chunk;
  append_chunk_header(chunk, type, body.size());
  chunk.append(body.view());
  seal_chunk({chunk.data(), chunk.size()});
  return std::string(chunk.view());
}

const Layout& PlainChunk::layout_of(size_t table) const {
  if (type == ChunkType::kDocument) return table == 0 ? kDocumentChanges : kDocumentOps;
  if (type == ChunkType::kBundle) return table == 0 ? kBundleChanges : kBundleOps;
  return kChangeOps;
}

std::vector<PlainRow> decode_rows(const PlainTable& table, const Layout& layout) {
  const bool of_changes = layout == kDocumentChanges || layout == kBundleChanges;
  const size_t row_count = count_rows(column_at(table, of_changes ? layout[kChangeActor] : layout[kAction]));
  expect(row_count <= kMaxRows, "too many rows");
  std::vector<PlainRow> rows(row_count);
  for (const uint64_t spec : layout) {
    if (spec == 0 || type_of(spec) == kData) continue;
    const uint64_t group = spec & ~uint64_t{15};
    const bool grouped = spec != group && row_count != 0 && rows[0].contains(group);
    const auto size_in = [&](PlainRow& row) {
      return grouped ? std::min(row[group][0].number, kMaxRows + 1) : 1;
    };
    size_t total = 0;
    for (PlainRow& row : rows) total += size_in(row);
    const std::vector<Cell> cells = decode_cells(table, spec, total);
    auto next = cells.begin();
    for (PlainRow& row : rows) {
      row[spec].assign(next, next + size_in(row));
      next += size_in(row);
    }
  }
  return rows;
}

PlainTable encode_rows(const std::vector<PlainRow>& rows, const Layout& layout) {
  PlainTable table;
  for (const uint64_t spec : layout) {
    std::vector<const Cell*> cells;
    for (const PlainRow& row : rows) {
      const auto found = row.find(type_of(spec) == kData ? spec - 1 : spec);
      if (found == row.end()) continue;
      for (const Cell& cell : found->second) cells.push_back(&cell);
    }
    if (const Bytes column = encode_cells(spec, cells); !column.empty()) table[spec] = column.view();
  }
  return table;
}

}  // namespace automerge::testing

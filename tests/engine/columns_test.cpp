// Cursors, writers and splicers against a plain vector of rows.
#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <optional>

#include "automerge/encoding/splicer.h"
#include "automerge/encoding/survey.h"

namespace automerge {
namespace {

using Rows = std::vector<std::optional<uint64_t>>;

size_t below(size_t bound) { return *rc::gen::resize(100, rc::gen::inRange<size_t>(0, bound)); }

// Repeats, ramps, noise and nulls, some long enough for a header of two bytes.
Rows any_rows(bool with_nulls = true) {
  Rows rows;
  for (size_t stretches = below(8); stretches != 0; --stretches) {
    const size_t kind = below(with_nulls ? 5 : 4);
    const uint64_t base = below(2) == 0 ? below(3) + 200 : below(1 << 20) + 200;
    for (size_t i = 0, length = 1 + below(below(6) == 0 ? 150 : 3); i < length; ++i) {
      rows.push_back(std::array<std::optional<uint64_t>, 5>{base, base + i, base - i, base + i * i % 7,
                                                            std::nullopt}[kind]);
    }
  }
  return rows;
}

Rows deltas_of(Rows rows) {
  uint64_t last = 0;
  for (std::optional<uint64_t>& row : rows) {
    if (row) row = *row - std::exchange(last, *row);
  }
  return rows;
}

// The canonical form, straight from its definition.
template <class Codec>
std::string model_encoding(const Rows& rows) {
  Bytes out;
  const auto append_item = [&](size_t row) {
    out.commit(Codec::write(out.prepare(kMaxLebSize), static_cast<Codec::Item>(rows[row].value_or(0))));
  };
  const auto is_lone = [&](size_t row) {
    return rows[row] && (row + 1 == rows.size() || rows[row + 1] != rows[row]);
  };
  for (size_t row = 0, end = 0; row < rows.size(); row = end) {
    if (is_lone(row)) {
      while (end < rows.size() && is_lone(end)) ++end;
      append_signed(out, -static_cast<int64_t>(end - row));
      while (row < end) append_item(row++);
      continue;
    }
    while (end < rows.size() && rows[end] == rows[row]) ++end;
    if (!rows[row] && end - row == rows.size()) break;
    append_signed(out, rows[row] ? static_cast<int64_t>(end - row) : 0);
    rows[row] ? append_item(row) : append_unsigned(out, end - row);
  }
  return std::string(out.view());
}

template <class Writer>
void add_all(Writer& writer, const Rows& rows) {
  for (const std::optional<uint64_t>& row : rows) row ? writer.add(*row) : writer.add_nulls(1);
}

template <class Writer>
std::string finish(Writer& writer) {
  return std::string(writer.finish());
}

template <class Writer>
std::string encode(const Rows& rows) {
  Writer writer;
  add_all(writer, rows);
  return finish(writer);
}

template <class Writer, class Splicer>
void check_splice() {
  const Rows rows = any_rows();
  const std::string column = encode<Writer>(rows);
  Writer writer;
  Splicer splicer(column, writer);
  Rows expected;
  auto copied = rows.begin();
  for (size_t splices = below(5); splices != 0; --splices) {
    const auto end = copied + static_cast<ptrdiff_t>(below(rows.end() - copied + 1));
    splicer.copy_to(end - rows.begin());
    expected.insert(expected.end(), std::exchange(copied, end), end);
    // A neighbour's value makes runs join.
    const Rows added = below(2) == 0 && end != rows.end() ? Rows{*end} : any_rows();
    add_all(writer, added);
    expected.insert(expected.end(), added.begin(), added.end());
  }
  splicer.copy_rest(rows.size());
  expected.insert(expected.end(), copied, rows.end());
  RC_ASSERT(finish(writer) == encode<Writer>(expected));
}

RC_GTEST_PROP(Leb128, RoundTripsInItsShortestForm, (int64_t number)) {
  Bytes out;
  append_signed(out, number);
  append_unsigned(out, number);
  RC_ASSERT(out.size() == signed_size(number) + unsigned_size(number));
  Reader in(out.view());
  RC_ASSERT(in.exact_signed() == number);
  RC_ASSERT(in.exact_unsigned() == static_cast<uint64_t>(number));
}

TEST(Leb128, RefusesPaddingOverflowAndTruncation) {
  EXPECT_EQ(Reader(ByteView("\x81\x00", 2)).any_unsigned(), 1);
  EXPECT_THROW(Reader(ByteView("\x81\x00", 2)).exact_unsigned(), Error);
  EXPECT_THROW(Reader("\xff\x7f").exact_signed(), Error);
  EXPECT_THROW(Reader("\xff\xff\xff\xff\xff\xff\xff\xff\xff\x02").any_unsigned(), Error);
  EXPECT_THROW(Reader("\x80").any_unsigned(), Error);
}

RC_GTEST_PROP(Writer, IsCanonical, ()) {
  const Rows rows = any_rows();
  RC_ASSERT(encode<UintWriter>(rows) == model_encoding<UintCodec>(rows));
  RC_ASSERT(encode<DeltaWriter>(rows) == model_encoding<DeltaCodec>(deltas_of(rows)));
}

RC_GTEST_PROP(Survey, CountsWithoutExpanding, ()) {
  const Rows rows = any_rows(false);
  const std::string column = encode<UintWriter>(rows);
  uint64_t sum = 0;
  for (const std::optional<uint64_t>& row : rows) sum += row.value_or(0);
  const Survey found = survey<GroupCodec>(column);
  RC_ASSERT(found.canonical && found.rows == rows.size() && found.weight == sum);
  RC_ASSERT(count_rows(column) == rows.size());
}

RC_GTEST_PROP(Cursor, ReadsAnyAscendingRows, ()) {
  const Rows rows = any_rows();
  const std::string plain = encode<UintWriter>(rows);
  const std::string deltas = encode<DeltaWriter>(rows);
  UintCursor numbers(plain);
  DeltaCursor values(deltas);
  for (size_t row = below(4); row < rows.size(); row += below(below(5) == 0 ? 200 : 3)) {
    RC_ASSERT(numbers.seek(row).null() == !rows[row] && values.seek(row).null() == !rows[row]);
    if (rows[row]) RC_ASSERT(numbers.item() == rows[row] && values.at(row) == rows[row]);
  }
  RC_ASSERT(numbers.seek(rows.size()).null());
}

RC_GTEST_PROP(Cursor, FindsTheFirstValueInARange, ()) {
  const Rows rows = any_rows(false);
  RC_PRE(!rows.empty());
  const std::string column = encode<DeltaWriter>(rows);
  const uint64_t low = rows[below(rows.size())].value_or(0) + below(3) - 1;
  const uint64_t high = low + below(3);
  const RowRange range = {below(rows.size()), below(rows.size() + 1)};
  Row expected = range.begin;
  while (expected < range.end && (rows[expected] < low || rows[expected] > high)) ++expected;
  RC_ASSERT(DeltaCursor(column).find(range, low, high) == std::min(expected, range.end));
}

RC_GTEST_PROP(Cursor, FindsTheOwnerOfAGroupEntry, ()) {
  Rows sizes = any_rows(false);
  std::vector<Row> owners;
  for (Row row = 0; row < sizes.size(); ++row) {
    sizes[row] = sizes[row].value_or(0) % 3;
    owners.insert(owners.end(), sizes[row].value_or(0), row);
  }
  const std::string column = encode<GroupWriter>(sizes);
  GroupCursor groups(column);
  for (Row entry = below(3); entry < owners.size(); entry += 1 + below(20)) {
    RC_ASSERT(groups.owner_of(entry, sizes.size()) == owners[entry]);
  }
}

RC_GTEST_PROP(Splicer, GivesWhatWritingAfreshGives, ()) { check_splice<UintWriter, RleSplicer<UintCodec>>(); }

RC_GTEST_PROP(Splicer, KeepsDeltasRight, ()) { check_splice<DeltaWriter, DeltaSplicer>(); }

RC_GTEST_PROP(Splicer, InsertsBooleans, (std::vector<bool> rows, bool added)) {
  const auto encode_booleans = [](const std::vector<bool>& values) {
    BooleanWriter writer;
    for (const bool value : values) writer.add(value);
    return finish(writer);
  };
  const std::string column = encode_booleans(rows);
  const size_t place = below(rows.size() + 1);
  BooleanWriter writer;
  BooleanSplicer splicer(column, writer);
  splicer.copy_to(place);
  writer.add(added);
  splicer.copy_rest(rows.size());
  rows.insert(rows.begin() + static_cast<ptrdiff_t>(place), added);

  const std::string spliced = finish(writer);
  RC_ASSERT(spliced == encode_booleans(rows));
  BooleanCursor cursor(spliced);
  for (size_t row = 0; row < rows.size(); ++row) RC_ASSERT(cursor.at(row) == rows[row]);
}

}  // namespace
}  // namespace automerge

// Sizing up a column without expanding its runs.
#pragma once

#include "automerge/encoding/codecs.h"

namespace automerge {

// Sums and products of counts stop at kEndless, however much a few bytes claim.
inline uint64_t capped_sum(uint64_t left, uint64_t right) {
  return std::min(std::min(left, kEndless) + std::min(right, kEndless), kEndless);
}

inline uint64_t capped_product(uint64_t left, uint64_t right) {
  uint64_t product = 0;
  return __builtin_mul_overflow(left, right, &product) ? kEndless : std::min(product, kEndless);
}

struct Survey {
  Row rows = 0;
  Row nulls = 0;
  uint64_t weight = 0;  // meaningless for deltas
  bool canonical = true;
};

template <class Codec>
Survey survey(ByteView column) {
  Survey result;
  Reader in(column);
  size_t canonical_size = 0;
  typename Codec::Item previous{};
  enum { kNothing, kNulls, kRepeat, kLiteral } last = kNothing;
  while (!in.done()) {
    poll_interrupts();
    const int64_t header = in.any_signed();
    canonical_size += signed_size(header);
    if (header == 0) {
      const Row count = in.any_unsigned();
      canonical_size += unsigned_size(count);
      result.canonical &= count != 0 && last != kNulls;
      result.nulls = capped_sum(result.nulls, count);
      result.rows = capped_sum(result.rows, count);
      last = kNulls;
      continue;
    }
    const bool literal = header < 0;
    const Row count = literal ? -static_cast<Row>(header) : static_cast<Row>(header);
    result.canonical &= literal ? last != kLiteral : count > 1;
    result.rows = capped_sum(result.rows, count);
    for (Row left = literal ? count : 1; left != 0; --left) {
      const typename Codec::Item item = Codec::read(in);
      canonical_size += Codec::size(item);
      result.canonical &= last < kRepeat || item != previous;
      result.weight = capped_sum(result.weight, capped_product(Codec::weight(item), literal ? 1 : count));
      previous = item;
      last = literal ? kLiteral : kRepeat;
    }
  }
  result.canonical &= canonical_size == column.size();
  return result;
}

// The weight is the number of true rows.
inline Survey survey_booleans(ByteView column) {
  Survey result;
  Reader in(column);
  for (bool value = false; !in.done(); value = !value) {
    const char* start = in.position();
    const Row count = in.any_unsigned();
    result.canonical &= in.position() == start + unsigned_size(count);
    result.canonical &= count != 0 || (start == column.data() && !in.done());
    result.rows = capped_sum(result.rows, count);
    if (value) result.weight = capped_sum(result.weight, count);
  }
  return result;
}

// The number of rows in a column of a document that is known to fit: row numbers take 32 bits.
inline uint32_t count_rows(ByteView column) {
  Row rows = 0;
  for (Reader in(column); !in.done();) {
    const int64_t header = in.any_signed();
    const Row count = header == 0  ? in.any_unsigned()
                      : header < 0 ? -static_cast<Row>(header)
                                   : static_cast<Row>(header);
    expect(count < UINT32_MAX - rows, "column has too many rows");
    rows += count;
    for (Row items = header < 0 ? count : Row{header != 0}; items != 0; --items) in.any_unsigned();
  }
  return static_cast<uint32_t>(rows);
}

}  // namespace automerge

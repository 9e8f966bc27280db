// LEB128 integers: seven bits a byte, low bits first, the top bit set on all bytes but the last.
#pragma once

#include <bit>
#include <cstdint>
#include <optional>

#include "automerge/support/bytes.h"
#include "automerge/support/error.h"

namespace automerge {

inline constexpr size_t kMaxLebSize = 10;

inline size_t unsigned_size(uint64_t value) { return static_cast<size_t>(std::bit_width(value | 1) + 6) / 7; }

inline size_t signed_size(int64_t value) {
  return static_cast<size_t>(std::bit_width(static_cast<uint64_t>(value < 0 ? ~value : value)) + 7) / 7;
}

inline char* write_unsigned(char* out, uint64_t value) {
  for (; value >= 0x80; value >>= 7) *out++ = static_cast<char>(value | 0x80);
  *out++ = static_cast<char>(value);
  return out;
}

inline char* write_signed(char* out, int64_t value) {
  for (; value >= 0x40 || value < -0x40; value >>= 7) *out++ = static_cast<char>(value | 0x80);
  *out++ = static_cast<char>(value & 0x7F);
  return out;
}

inline void append_unsigned(Bytes& out, uint64_t value) {
  out.commit(write_unsigned(out.prepare(kMaxLebSize), value));
}

inline void append_signed(Bytes& out, int64_t value) {
  out.commit(write_signed(out.prepare(kMaxLebSize), value));
}

inline void append_blob(Bytes& out, ByteView bytes) {
  append_unsigned(out, bytes.size());
  out.append(bytes);
}

// Reads a byte string from the front. Running out of bytes is Fault::kCorrupt.
class Reader {
 public:
  Reader() = default;
  explicit Reader(ByteView bytes) : next_(bytes.data()), end_(bytes.data() + bytes.size()) {}

  [[nodiscard]] bool done() const { return next_ == end_; }
  [[nodiscard]] const char* position() const { return next_; }
  [[nodiscard]] ByteView rest() const { return {next_, static_cast<size_t>(end_ - next_)}; }

  uint8_t byte() {
    expect(!done(), "data ends early");
    return static_cast<uint8_t>(*next_++);
  }

  ByteView take(uint64_t size) {
    expect(size <= rest().size(), "data ends early");
    next_ += size;
    return {next_ - size, size};
  }

  // These two allow padding, as Automerge does inside columns.
  uint64_t any_unsigned() {
    const uint8_t first = byte();
    if (first < 0x80) [[likely]] {
      return first;
    }
    return continue_number<false>(first);
  }

  int64_t any_signed() {
    const uint8_t first = byte();
    if (first < 0x80) [[likely]] {
      return static_cast<int8_t>(first << 1) >> 1;
    }
    return static_cast<int64_t>(continue_number<true>(first));
  }

  // As any_unsigned(), but where that would throw, this gives nothing and stays in place.
  std::optional<uint64_t> try_unsigned() {
    const ByteView ahead = rest().substr(0, kMaxLebSize);
    const auto* last = std::ranges::find_if(ahead, [](uint8_t byte) { return byte < 0x80; });
    if (last == ahead.end() || (last - ahead.begin() == kMaxLebSize - 1 && *last > 1)) return std::nullopt;
    return any_unsigned();
  }

  // These two demand the shortest form.
  uint64_t exact_unsigned() {
    const char* start = next_;
    const uint64_t value = any_unsigned();
    expect(next_ == start + 1 || next_[-1] != 0, "number is not in its shortest form");
    return value;
  }

  int64_t exact_signed() {
    const char* start = next_;
    const int64_t value = any_signed();
    expect(next_ == start + signed_size(value), "number is not in its shortest form");
    return value;
  }

  ByteView blob() { return take(exact_unsigned()); }

 private:
  template <bool kSigned>
  [[gnu::always_inline]] uint64_t continue_number(uint8_t first) {
    uint64_t value = first & 0x7FU;
    for (unsigned shift = 7; shift < 63; shift += 7) {
      const uint8_t next = byte();
      value |= uint64_t{next & 0x7FU} << shift;
      if (next < 0x80) {
        const unsigned spare = 57 - shift;
        return kSigned ? static_cast<uint64_t>(static_cast<int64_t>(value << spare) >> spare) : value;
      }
    }
    const uint8_t last = byte();
    expect(last == 0 || last == (kSigned ? 0x7F : 1), "number has more than 64 bits");
    return value | uint64_t{last} << 63;
  }

  const char* next_ = nullptr;
  const char* end_ = nullptr;
};

}  // namespace automerge

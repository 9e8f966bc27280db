// Numbers in numeric's on-disk form, exactly as numeric_in would make them.
#pragma once

#include <array>

#include "postgres/server.h"

namespace pg_automerge {

class EncodedNumeric {
 public:
  explicit EncodedNumeric(int64_t number)
      : EncodedNumeric(number < 0, number < 0 ? -static_cast<uint64_t>(number) : number, 0, 0) {}
  explicit EncodedNumeric(uint64_t number) : EncodedNumeric(false, number, 0, 0) {}
  // The shortest decimal that reads back as this finite number.
  static EncodedNumeric of_float(double number);

  // With the varlena header.
  [[nodiscard]] ByteView view() const { return {reinterpret_cast<const char*>(words_.data()), size_}; }

 private:
  // significand * 10^exponent, shown with `scale` decimals.
  EncodedNumeric(bool negative, uint64_t significand, int exponent, int scale);

  alignas(uint32) std::array<uint16_t, 12> words_{};
  size_t size_ = 0;
};

}  // namespace pg_automerge

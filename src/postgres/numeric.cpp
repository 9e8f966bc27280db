// After the varlena header come 16-bit words: one or two of header, then base-10000 digits, the most
// significant first, with no zeros at either end. The weight is the power of 10000 of the first digit.
//
//   short   1 0 negative scale(6) weight(7, signed)
//   long    0 negative scale(14) | weight(16, signed)
//
// The layout is private to numeric.c, but it is stored on disk and so survives pg_upgrade.
#include "postgres/numeric.h"

namespace pg_automerge {

EncodedNumeric::EncodedNumeric(bool negative, uint64_t significand, int exponent, int scale) {
  constexpr uint64_t kBase = 10000;
  constexpr std::array<uint64_t, 4> kPowers = {1, 10, 100, 1000};
  std::array<uint16_t, 6> digits{};  // the least significant first
  int count = 0;
  int weight = (exponent >> 2) - 1;
  // The lowest digit takes the zeros that bring the exponent down to a multiple of four.
  const uint64_t shift = kPowers[exponent & 3];
  uint64_t digit = significand % (kBase / shift) * shift;
  for (uint64_t rest = significand / (kBase / shift); digit != 0 || rest != 0;
       digit = rest % kBase, rest /= kBase) {
    if (digit != 0 || count != 0) digits[count++] = static_cast<uint16_t>(digit);
    ++weight;
  }
  if (count == 0) {
    weight = 0;
    negative = false;
  }

  uint16_t* next = words_.data() + VARHDRSZ / sizeof(uint16_t);
  if (scale < 64 && weight >= -64 && weight < 64) {
    *next++ = static_cast<uint16_t>(0x8000 | (negative ? 0x2000 : 0) | scale << 7 | (weight & 0x7F));
  } else {
    *next++ = static_cast<uint16_t>((negative ? 0x4000 : 0) | scale);
    *next++ = static_cast<uint16_t>(weight);
  }
  next = std::reverse_copy(digits.begin(), digits.begin() + count, next);
  size_ = static_cast<size_t>(next - words_.data()) * sizeof(uint16_t);
  SET_VARSIZE(words_.data(), size_);
}

EncodedNumeric EncodedNumeric::of_float(double number) {
  // "d.ddde+dd"
  std::array<char, 32> text{};
  const char* end =
      std::to_chars(text.begin(), text.end(), std::abs(number), std::chars_format::scientific).ptr;
  uint64_t significand = 0;
  int digit_count = 0;
  const char* next = text.data();
  for (; *next != 'e'; ++next) {
    if (*next == '.') continue;
    significand = significand * 10 + static_cast<uint64_t>(*next - '0');
    ++digit_count;
  }
  int exponent = 0;
  std::from_chars(next + (next[1] == '+' ? 2 : 1), end, exponent);
  exponent -= digit_count - 1;

  // A whole float keeps one decimal for as long as its neighbours could be whole too.
  const int scale = exponent < 0 ? -exponent : static_cast<int>(std::abs(number) < 1e16);
  return {number < 0, significand, exponent, scale};
}

}  // namespace pg_automerge

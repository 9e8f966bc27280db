// The content of a document as a tree, for a caller to render.
#pragma once

#include <bit>
#include <span>

#include "automerge/support/bytes.h"

namespace automerge {

enum class Kind : uint8_t {
  kNull,
  kBoolean,
  kUnsigned,
  kInteger,
  kFloat,
  kString,
  kBytes,
  kCounter,
  kTimestamp,
  kUnknown,
  kText,
  kList,
  kMap,
  kTable,
};

struct Member;

// A value owns nothing: it points into a stored value and an Arena. Trees may be of any depth.
class Value {
 public:
  Value() = default;

  static Value of_integer(Kind kind, int64_t number) { return {kind, number}; }
  static Value of_float(double number) { return {Kind::kFloat, std::bit_cast<int64_t>(number)}; }
  static Value of_bytes(Kind kind, ByteView bytes) { return {kind, bytes.data(), bytes.size()}; }
  static Value of_items(std::span<const Value> items) { return {Kind::kList, items.data(), items.size()}; }
  static Value of_members(std::span<const Member> members, Kind kind = Kind::kMap);

  [[nodiscard]] Kind kind() const { return kind_; }

  [[nodiscard]] bool boolean() const { return integer_ != 0; }
  // kInteger, kCounter and kTimestamp (milliseconds since 1970).
  [[nodiscard]] int64_t integer() const { return integer_; }
  [[nodiscard]] uint64_t unsigned_integer() const { return static_cast<uint64_t>(integer_); }
  [[nodiscard]] double floating() const { return std::bit_cast<double>(integer_); }
  // kString and kText (UTF-8, which may hold NUL), kBytes and kUnknown.
  [[nodiscard]] ByteView bytes() const { return {static_cast<const char*>(data_), size_}; }
  // kList.
  [[nodiscard]] std::span<const Value> items() const { return {static_cast<const Value*>(data_), size_}; }
  // kMap and kTable. Keys are distinct and in byte order.
  [[nodiscard]] std::span<const Member> members() const;

 private:
  Value(Kind kind, int64_t number) : kind_(kind), integer_(number) {}
  Value(Kind kind, const void* data, size_t size)
      : kind_(kind), size_(static_cast<uint32_t>(size)), data_(data) {}

  Kind kind_ = Kind::kNull;
  uint32_t size_ = 0;
  union {
    int64_t integer_ = 0;
    const void* data_;
  };
};

struct Member {
  ByteView key;
  Value value;
};

inline Value Value::of_members(std::span<const Member> members, Kind kind) {
  return {kind, members.data(), members.size()};
}

inline std::span<const Member> Value::members() const { return {static_cast<const Member*>(data_), size_}; }

// "a map", "an integer", "bytes": for messages.
const char* describe(Kind kind);

}  // namespace automerge

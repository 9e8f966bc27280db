// Memory for many small things that die together.
#pragma once

#include <memory>
#include <span>
#include <type_traits>

#include "automerge/support/bytes.h"
#include "automerge/support/error.h"

namespace automerge {

class Arena {
 public:
  Arena() = default;
  // For a result: to allocate more than `limit` bytes is Fault::kTooLarge.
  explicit Arena(size_t limit) : room_(limit) {}

  template <class T>
  std::span<T> allocate(size_t count) {
    static_assert(std::is_trivially_destructible_v<T> && alignof(T) <= kAlignment);
    const size_t size = (count * sizeof(T) + kAlignment - 1) / kAlignment * kAlignment;
    if (size > free_.size()) add_block(size);
    T* items = reinterpret_cast<T*>(free_.data());
    free_ = free_.subspan(size);
    return {items, count};
  }

  template <class T>
  std::span<T> copy(std::span<const T> items) {
    const std::span<T> result = allocate<T>(items.size());
    std::uninitialized_copy(items.begin(), items.end(), result.begin());
    return result;
  }

  ByteView copy(ByteView bytes) { return {copy<char>(std::span(bytes)).data(), bytes.size()}; }

  // Takes over a buffer, to spare a copy.
  ByteView adopt(Bytes bytes) { return blocks_.emplace_back(std::move(bytes)).view(); }

 private:
  static constexpr size_t kAlignment = 8;
  static constexpr size_t kFirstBlock = 512;
  static constexpr size_t kMaxDoublings = 8;

  void add_block(size_t at_least) {
    const size_t size = std::max(at_least, kFirstBlock << std::min(blocks_.size(), kMaxDoublings));
    if (size > room_) throw Error(Fault::kTooLarge, "automerge result is too large");
    room_ -= size;
    Bytes& block = blocks_.emplace_back();
    block.reserve(size);
    free_ = {block.data(), size};
  }

  Vector<Bytes> blocks_;
  std::span<char> free_;
  size_t room_ = SIZE_MAX;
};

}  // namespace automerge

// Borrowed and owned byte strings.
#pragma once

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <span>
#include <string>
#include <string_view>
#include <utility>

#include "automerge/support/host.h"

namespace automerge {

// Compares as memcmp does, which is the format's order for actors, keys and names.
using ByteView = std::string_view;

// A growable buffer in host memory. Unlike a Vector it leaves new space uninitialized, and a move never
// changes the address of its bytes.
class Bytes {
 public:
  Bytes() = default;
  explicit Bytes(ByteView bytes) { append(bytes); }
  Bytes(const Bytes&) = delete;
  Bytes& operator=(const Bytes&) = delete;
  Bytes(Bytes&& other) noexcept { swap(other); }
  Bytes& operator=(Bytes&& other) noexcept {
    Bytes(std::move(other)).swap(*this);
    return *this;
  }
  ~Bytes() {
    if (begin_ != nullptr) host.memory->deallocate(begin_, capacity(), 1);
  }

  [[nodiscard]] char* data() { return begin_; }
  [[nodiscard]] size_t size() const { return static_cast<size_t>(end_ - begin_); }
  [[nodiscard]] size_t capacity() const { return static_cast<size_t>(limit_ - begin_); }
  [[nodiscard]] bool empty() const { return end_ == begin_; }
  [[nodiscard]] ByteView view() const { return {begin_, size()}; }

  void clear() { end_ = begin_; }
  // Clears the buffer, and gives what it held. That lasts until the next write.
  ByteView drain() { return {begin_, std::exchange(end_, begin_)}; }
  void reserve(size_t total);

  // Makes room for `count` more bytes and says where they go. commit() then marks the end of what was
  // written.
  char* prepare(size_t count) {
    if (count > static_cast<size_t>(limit_ - end_)) [[unlikely]] {
      reserve(std::max({size() + count, capacity() + capacity() / 2, kMinimumCapacity}));
    }
    return end_;
  }
  void commit(char* end) { end_ = end; }

  void push_back(uint8_t byte) {
    *prepare(1) = static_cast<char>(byte);
    ++end_;
  }
  void append(ByteView bytes) { end_ = std::copy_n(bytes.data(), bytes.size(), prepare(bytes.size())); }

 private:
  static constexpr size_t kMinimumCapacity = 64;

  void swap(Bytes& other) noexcept {
    std::swap(begin_, other.begin_);
    std::swap(end_, other.end_);
    std::swap(limit_, other.limit_);
  }

  char* begin_ = nullptr;
  char* end_ = nullptr;
  char* limit_ = nullptr;
};

// Lowercase hex, for messages.
std::string to_hex(ByteView bytes);

}  // namespace automerge

// What the engine needs from the program that embeds it: memory, a way to be interrupted, and statistics.
#pragma once

#include <chrono>
#include <csignal>
#include <cstddef>
#include <deque>
#include <map>
#include <memory_resource>
#include <vector>

namespace automerge {

inline constexpr std::sig_atomic_t kNeverInterrupted = 0;

// The engine is single-threaded and has one host per process.
struct Host {
  // Source of every allocation. It may throw, and must not change while engine objects are alive.
  std::pmr::memory_resource* memory = std::pmr::new_delete_resource();
  // While this flag is set, long loops call check_interrupts, which throws to abandon the work.
  const volatile std::sig_atomic_t* interrupt_pending = &kNeverInterrupted;
  void (*check_interrupts)() = [] {};
  // Told of each load (a whole history rebuilt and hashed), failed ones too. Must not throw.
  void (*on_load)(std::chrono::nanoseconds elapsed) = [](std::chrono::nanoseconds) {};
};

inline Host host;

inline void poll_interrupts() {
  if (*host.interrupt_pending != 0) [[unlikely]] {
    host.check_interrupts();
  }
}

template <class T>
struct Allocator {
  using value_type = T;

  Allocator() = default;
  template <class U>
  Allocator(const Allocator<U>& /*other*/) {}  // NOLINT(google-explicit-constructor): containers rebind

  // NOLINTBEGIN(bugprone-sizeof-expression): T may be a pointer
  T* allocate(size_t count) { return static_cast<T*>(host.memory->allocate(count * sizeof(T), alignof(T))); }
  void deallocate(T* items, size_t count) {
    host.memory->deallocate(static_cast<void*>(items), count * sizeof(T), alignof(T));
  }
  // NOLINTEND(bugprone-sizeof-expression)
  bool operator==(const Allocator&) const = default;
};

template <class T>
using Vector = std::vector<T, Allocator<T>>;

// For lists of unknown and possibly huge length: it never holds twice its content, as a growing Vector does.
template <class T>
using Deque = std::deque<T, Allocator<T>>;

template <class Key, class Mapped>
using Map = std::map<Key, Mapped, std::less<>, Allocator<std::pair<const Key, Mapped>>>;

}  // namespace automerge

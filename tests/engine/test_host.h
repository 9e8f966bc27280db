// A host that counts the engine's memory and work, and can fail either at a chosen point.
#pragma once

#include <algorithm>
#include <cstdint>

#include "automerge/support/host.h"

namespace automerge::testing {

struct Cancelled {};

// It is the host for as long as it lives, so it must outlive every engine object.
class TestHost final : std::pmr::memory_resource {
 public:
  TestHost() {
    current = this;
    host.memory = this;
    host.interrupt_pending = &kAlwaysPending;
    host.check_interrupts = [] {
      if (++current->polls >= current->cancel_at) throw Cancelled();
    };
    host.on_load = [](std::chrono::nanoseconds) { ++current->loads; };
  }
  TestHost(const TestHost&) = delete;
  TestHost& operator=(const TestHost&) = delete;
  ~TestHost() override {
    host = {};
    current = nullptr;
  }

  size_t allocated = 0;
  size_t peak = 0;
  uint64_t allocations = 0;
  uint64_t polls = 0;
  uint64_t loads = 0;

  size_t memory_limit = SIZE_MAX;
  uint64_t fail_allocation_at = UINT64_MAX;
  uint64_t cancel_at = UINT64_MAX;

 private:
  static constexpr std::sig_atomic_t kAlwaysPending = 1;
  static inline TestHost* current = nullptr;

  void* do_allocate(size_t size, size_t /*alignment*/) override {
    if (++allocations == fail_allocation_at || size > memory_limit - allocated) throw std::bad_alloc();
    peak = std::max(peak, allocated += size);
    return ::operator new(size);
  }

  void do_deallocate(void* block, size_t size, size_t /*alignment*/) override {
    allocated -= size;
    ::operator delete(block);
  }

  [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override {
    return this == &other;
  }
};

}  // namespace automerge::testing

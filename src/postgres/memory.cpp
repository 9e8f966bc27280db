#include "postgres/memory.h"

#include <malloc.h>

#include "postgres/guard.h"
#include "postgres/rows.h"
#include "postgres/settings.h"

extern "C" {
#include "access/xact.h"
}

namespace pg_automerge {
namespace {

// Small documents are handled within this block, which is never freed.
constexpr size_t kKeptBlockSize = 128 << 10;

struct Usage {
  void add(size_t bytes) {
    allocated += bytes;
    peak = std::max(peak, allocated);
    peak_since_trim = std::max(peak_since_trim, allocated);
  }

  size_t allocated = 0;
  size_t peak = 0;
  size_t peak_since_trim = 0;
  int64 documents = 0;
  int64 loads = 0;
  std::chrono::duration<double, std::milli> load_time{};
} usage;

// No longjmp can skip the destructor of an engine object: it lives under a guard, or in an expanded value.
class EngineMemory final : public std::pmr::memory_resource {
 public:
  void create() {
    context_ = AllocSetContextCreate(TopMemoryContext, "automerge engine", kKeptBlockSize, kKeptBlockSize,
                                     ALLOCSET_DEFAULT_MAXSIZE);
  }

  void release_if_idle() {
    if (chunks_ == 0 && context_->mem_allocated > kKeptBlockSize) MemoryContextReset(context_);
  }

 private:
#ifdef __SANITIZE_ADDRESS__
  // The sanitizer cannot tell the chunks of a memory context apart.
  static void* get_chunk(size_t size) { return std::malloc(size); }
  static void free_chunk(void* chunk) { std::free(chunk); }
#else
  void* get_chunk(size_t size) {
    return MemoryContextAllocExtended(context_, size, MCXT_ALLOC_HUGE | MCXT_ALLOC_NO_OOM);
  }
  static void free_chunk(void* chunk) { pfree(chunk); }
#endif

  void* do_allocate(size_t size, size_t /*alignment*/) override {
    void* chunk = AllocHugeSizeIsValid(size) ? get_chunk(size) : nullptr;
    if (chunk == nullptr) throw std::bad_alloc();
    ++chunks_;
    usage.add(size);
    return chunk;
  }

  void do_deallocate(void* chunk, size_t size, size_t /*alignment*/) override {
    free_chunk(chunk);
    --chunks_;
    usage.allocated -= size;
  }

  [[nodiscard]] bool do_is_equal(const memory_resource& other) const noexcept override {
    return this == &other;
  }

  MemoryContext context_ = nullptr;
  size_t chunks_ = 0;
} engine_memory;

// glibc returns the top of its heap to the system once that is twice the largest block it has unmapped. A
// merge has several copies of a document alive at once, so each statement would fault them all in again, at
// up to half of its time. Freeing one larger block, never touched, moves that mark, as any large query does.
void keep_heap_for_next_call() {
  constexpr size_t kLargestThatCounts = 31 << 20;
  static size_t largest_freed = kKeptBlockSize;
  if (usage.peak_since_trim <= largest_freed / 2) return;
  const size_t size =
      std::min({3 * usage.peak_since_trim, kLargestThatCounts, trim_threshold().value_or(SIZE_MAX) / 2});
  if (size <= largest_freed) return;
  largest_freed = size;
  void* volatile block = std::malloc(size);
  std::free(block);
}

void trim_after_transaction(XactEvent event, void* /*argument*/) {
  if (event != XACT_EVENT_COMMIT && event != XACT_EVENT_ABORT && event != XACT_EVENT_PREPARE) return;
  const std::optional<size_t> threshold = trim_threshold();
  if (!threshold || usage.peak_since_trim - usage.allocated < std::max<size_t>(*threshold, 1)) return;
#ifdef __GLIBC__
  malloc_trim(0);
#endif
  usage.peak_since_trim = usage.allocated;
}

}  // namespace

void set_up_memory() {
  engine_memory.create();
  automerge::host.memory = &engine_memory;
  automerge::host.on_load = [](std::chrono::nanoseconds elapsed) {
    ++usage.loads;
    usage.load_time += elapsed;
  };
  RegisterXactCallback(trim_after_transaction, nullptr);
}

void release_idle_memory() {
  engine_memory.release_if_idle();
  keep_heap_for_next_call();
}

void count_document(size_t bytes) {
  ++usage.documents;
  usage.add(bytes);
}

void uncount_document(size_t bytes) {
  --usage.documents;
  usage.allocated -= bytes;
}

SQL_FUNCTION(automerge_memory_usage) {
  const Usage now = usage;
  RowSet rows(fcinfo, {INT8OID, INT8OID, INT8OID, INT8OID, FLOAT8OID});
  rows.add([&](Row& row) {
    row << UInt64GetDatum(now.allocated) << UInt64GetDatum(now.peak) << Int64GetDatum(now.documents)
        << Int64GetDatum(now.loads) << Float8GetDatum(now.load_time.count());
  });
  PG_RETURN_VOID();
}

SQL_FUNCTION(automerge_memory_reset) {
  usage.peak = usage.allocated;
  usage.loads = 0;
  usage.load_time = {};
  PG_RETURN_VOID();
}

}  // namespace pg_automerge

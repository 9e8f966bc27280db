// Turning rows of a document back into change chunks.
#pragma once

#include <chrono>

#include "automerge/format/change_table.h"
#include "automerge/history/changes.h"
#include "automerge/history/known_hashes.h"
#include "automerge/history/timeline.h"

namespace automerge {

struct RebuiltChange : Change {
  uint32_t row;
  uint32_t actor_index;
  std::span<const uint32_t> dep_rows;
};

// Rebuilds the wanted changes and, silently, their ancestors as far back as the known hashes. One pass
// gathers all their operations. A rebuilt hash that differs from a known one is Fault::kCorrupt.
class Rebuild {
 public:
  // `wanted` ascends. All arguments must outlive this object.
  Rebuild(const Timeline& timeline, const KnownHashes& known, std::span<const uint32_t> wanted);
  Rebuild(const Rebuild&) = delete;
  Rebuild& operator=(const Rebuild&) = delete;

  // See gather_ops.
  [[nodiscard]] const OpRuns& runs() const { return runs_; }

  // Reports the wanted changes in row order. Call it once.
  void run(const std::function<void(const RebuiltChange&)>& report);

  // After run(), for a wanted row.
  [[nodiscard]] const Hash& hash_at(uint32_t row) const { return hashes_[row - first_row_]; }

 private:
  // Tells the host how long a whole history took, however the work ends.
  struct LoadTimer {
    LoadTimer() : start(std::chrono::steady_clock::now()) {}
    LoadTimer(const LoadTimer&) = delete;
    LoadTimer& operator=(const LoadTimer&) = delete;
    ~LoadTimer() { host.on_load(std::chrono::steady_clock::now() - start); }

    std::chrono::steady_clock::time_point start;
  };

  struct Task {
    uint32_t row;
    uint32_t floor;  // the max_op of its actor's previous change
  };

  void plan();
  void gather();
  const Hash& hash_of_dep(uint32_t row) const;

  const Timeline& timeline_;
  const KnownHashes& known_;
  std::span<const uint32_t> wanted_;
  std::optional<LoadTimer> load_;  // set if every change is rebuilt
  Vector<Task> tasks_;
  uint32_t first_row_ = 0;
  Vector<uint8_t> rebuilt_;  // these two by row, from first_row_
  Vector<Hash> hashes_;
  OpRuns runs_;
};

}  // namespace automerge

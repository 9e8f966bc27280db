// The changes of a document that a summary knows by hash: its heads, and the last few hundred.
//
//   on the head page    heads | how many were ever added | the latest
//   'h' slot            older ones, on a ring of pages
//   change              hash (32) | max_op
#pragma once

#include "automerge/history/history.h"
#include "automerge/log/pages.h"

namespace automerge {

struct RecentChange {
  Hash hash;
  uint32_t max_op;
};

class RecentChanges {
 public:
  // Reads its part of the head page.
  RecentChanges(Pages& pages, Reader& head_page);
  // Hashes the end of a history.
  RecentChanges(Pages& pages, History& history);

  // Ascending.
  [[nodiscard]] Vector<Hash> heads() const;
  [[nodiscard]] uint32_t change_count() const { return change_count_; }
  // Whether a hash that max_op_of() does not find is sure to be absent.
  [[nodiscard]] bool knows_all() const;

  std::optional<uint32_t> max_op_of(const Hash& hash);

  // A new change, after those that it depends on.
  void add(const RecentChange& change, Hashes deps);

  // Writes its own pages, and appends its part of the head page.
  void flush(Bytes& head_page);

 private:
  [[nodiscard]] uint64_t full_pages() const;

  Pages& pages_;
  uint32_t change_count_ = 0;
  uint64_t added_ = 0;
  Map<Hash, uint32_t> heads_;
  Vector<RecentChange> latest_;
  Vector<RecentChange> older_;  // from the pages read so far, which are the last ones
  uint64_t pages_read_ = 0;
};

}  // namespace automerge

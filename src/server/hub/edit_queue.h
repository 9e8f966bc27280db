#pragma once

#include "server/support/base.h"

namespace pg_automerge::server {

// One client's edits to one document that are not stored yet.
//
// A client never sends a change twice, and its later ones depend on any that was refused. So those are kept,
// and tried again with what follows, which may repair the content.
class EditQueue {
 public:
  void add(Bytes changes, Heads heads);

  [[nodiscard]] bool has_work() const { return !waiting_.empty(); }
  [[nodiscard]] bool has_refused() const { return !refused_.changes.empty(); }
  [[nodiscard]] bool is_empty() const { return !has_work() && !has_refused(); }
  [[nodiscard]] size_t waiting_bytes() const { return waiting_bytes_; }
  [[nodiscard]] size_t refused_bytes() const { return refused_.size(); }

  // The bytes for the next save, after which the queue must not change until it hears the outcome.
  std::string attempt();
  // The client's heads with those bytes.
  [[nodiscard]] const Heads& attempted_heads() const { return waiting_[attempted_ - 1].heads; }
  void note_stored();
  // False if the earlier ones among them will now be tried by themselves.
  bool note_refused();

  void retry_refused();
  void drop_refused() { refused_ = {}; }
  void clear() { *this = {}; }

 private:
  struct Edit {
    [[nodiscard]] size_t size() const { return changes.size() + heads.size() * sizeof(Hash); }

    Bytes changes;
    Heads heads;
  };

  void pop_attempted();

  std::vector<Edit> waiting_;
  size_t waiting_bytes_ = 0;
  Edit refused_;
  size_t most_at_once_ = SIZE_MAX;
  size_t attempted_ = 0;
  bool has_attempted_refused_ = false;
};

}  // namespace pg_automerge::server

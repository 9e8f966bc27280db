#include "server/hub/edit_queue.h"

#include "automerge/sync/answer.h"

namespace pg_automerge::server {

void EditQueue::add(Bytes changes, Heads heads) {
  waiting_.push_back({std::move(changes), std::move(heads)});
  waiting_bytes_ += waiting_.back().size();
}

std::string EditQueue::attempt() {
  assert(has_work());
  attempted_ = std::min(waiting_.size(), most_at_once_);
  std::string changes;
  for (const Edit& edit : std::span(waiting_).first(attempted_)) changes.append(edit.changes.view());
  has_attempted_refused_ = has_refused() && automerge::sync::may_depend_on(changes, refused_.changes.view());
  if (has_attempted_refused_) changes.insert(0, refused_.changes.view());
  return changes;
}

void EditQueue::note_stored() {
  if (has_attempted_refused_) drop_refused();
  pop_attempted();
}

bool EditQueue::note_refused() {
  if (attempted_ > 1 && !has_attempted_refused_) {
    most_at_once_ = attempted_ / 2;
    return false;
  }
  for (const Edit& edit : std::span(waiting_).first(attempted_)) refused_.changes.append(edit.changes.view());
  refused_.heads = attempted_heads();
  pop_attempted();
  return true;
}

void EditQueue::retry_refused() {
  if (!has_refused()) return;
  waiting_bytes_ += refused_.size();
  waiting_.insert(waiting_.begin(), std::exchange(refused_, {}));
}

void EditQueue::pop_attempted() {
  for (const Edit& edit : std::span(waiting_).first(attempted_)) waiting_bytes_ -= edit.size();
  waiting_.erase(waiting_.begin(), waiting_.begin() + static_cast<ptrdiff_t>(attempted_));
  attempted_ = 0;
  most_at_once_ = SIZE_MAX;
}

}  // namespace pg_automerge::server

// One connection's view of one peer's copy of a document. It needs no document itself: the caller stores what
// it receives, and fetches an answer to its question when that is due.
//
// Automerge replies to every message while its heads differ from ours, which is for ever if we refuse its
// edits. So a message that tells nothing new is never answered.
#pragma once

#include "automerge/encoding/leb128.h"
#include "automerge/sync/answer.h"

namespace automerge::sync {

class Peer {
 public:
  struct Received {
    Bytes changes;       // unchecked
    Heads heads;         // the peer's, with those changes
    bool has_only_ours;  // it holds nothing that we lack
  };

  // A malformed message is Fault::kCorrupt, and changes nothing.
  Received receive(ByteView bytes);

  // What has become of received changes: all up to these heads are stored, or some lack their dependencies.
  void note_stored(Hashes heads);
  void note_gap() { request_ = Request::kUnfiltered; }

  // Whether it is owed a message, if these are our heads.
  [[nodiscard]] bool is_due(Hashes heads) const {
    return is_asking() || !was_told(heads) || !stored_.empty();
  }
  [[nodiscard]] bool is_asking() const { return request_ != Request::kNone; }
  [[nodiscard]] bool has_nothing() const { return heads_.empty(); }

  // The three ways to the message that is due, cheapest first. The first works if the peer has all of
  // `heads`.
  [[nodiscard]] std::optional<Bytes> acknowledgement(Hashes heads) const;
  [[nodiscard]] bool takes_relay_from(Hashes before) const { return is_in_step() && was_told(before); }
  // It lasts until the next call of anything that is not const.
  [[nodiscard]] Question question() const;

  // Any of them was sent, with these heads.
  void note_sent(Hashes heads);

  // A peer sends each change only once, but we may have lost it since, as by a restore. This message makes it
  // send them again, if it is keeping any back. For when nothing is due, and all that it has sent has been
  // dealt with.
  std::optional<Bytes> remind();

  // The bytes that it keeps of the peer's choosing: until the next answer, and for good.
  [[nodiscard]] size_t filter_size() const { return filter_.size(); }
  [[nodiscard]] size_t hashes_size() const {
    return (heads_.size() + last_sync_.size() + stored_.size()) * sizeof(Hash);
  }

  void encode(Bytes& out) const;
  static Peer decode(Reader& in);

 private:
  // A filter is believed once. Whatever it has wrongly held back, the peer then gets without one.
  enum class Request : uint8_t { kNone, kFiltered, kUnfiltered };
  enum class Acknowledges { kNothingKnown, kNothingNew, kMore };
  // Stands for a set of hashes. A peer that makes two alike confuses only itself.
  using Mark = uint64_t;

  [[nodiscard]] bool was_told(Hashes heads) const { return has_told_ && std::ranges::equal(told_, heads); }
  [[nodiscard]] bool is_in_step() const { return has_heard_ && !is_asking() && !ignores_changes_; }
  Acknowledges acknowledge(Mark heads, Mark last_sync);
  [[nodiscard]] Request request_in(const Message& message, Hashes heads, Acknowledges acknowledges) const;

  // As it last said.
  Heads heads_;
  Heads last_sync_;
  Bytes filter_;
  Mark last_message_ = 0;
  Request request_ = Request::kNone;
  bool has_heard_ = false;
  bool takes_saves_ = false;
  bool can_start_over_ = false;
  bool ignores_changes_ = false;
  bool has_sent_changes_ = false;
  bool has_last_word_ = false;
  Mark reminded_at_ = 0;  // its heads then

  bool has_told_ = false;
  Heads told_;
  Heads stored_;          // its own heads that we have stored since
  mutable Heads common_;  // those two together, for question()
  // The heads that it has last acknowledged, and then those that are on their way to it.
  Vector<Mark> in_flight_;
  bool has_lost_count_ = false;  // too many were on their way to list
};

}  // namespace automerge::sync

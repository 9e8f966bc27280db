#include "automerge/sync/peer.h"

#include "automerge/format/chunk.h"
#include "automerge/history/history.h"
#include "automerge/sync/bloom.h"

namespace automerge::sync {
namespace {

constexpr size_t kMostInFlight = 256;

uint64_t mark_of(Hashes hashes) {
  uint64_t mark = 0;
  for (const Hash& hash : hashes) {
    uint64_t word = 0;
    std::memcpy(&word, hash.bytes.data(), sizeof word);
    mark += word;
  }
  return mark;
}

Heads union_of(Hashes first, Hashes second) {
  Heads both;
  std::ranges::set_union(first, second, std::back_inserter(both));
  return both;
}

// So Automerge says that it lacks the heads which we took it to have.
bool is_reset(const Message& message) {
  return message.have && message.have->last_sync.empty() && message.have->filter.empty() &&
         !message.heads.empty();
}

}  // namespace

Peer::Received Peer::receive(ByteView bytes) {
  Bytes changes;
  const Message message = Message::parse(bytes, &changes);
  const Have have = message.have.value_or(Have());
  Heads heads = sorted_heads(message.heads);

  const Mark heads_mark = mark_of(heads);
  const bool has_only_ours = heads.empty() || std::ranges::count(in_flight_, heads_mark) != 0;
  const Acknowledges acknowledges = acknowledge(heads_mark, mark_of(have.last_sync));
  const Mark mark = heads_mark + std::rotl(mark_of(message.need), 1) + std::rotl(mark_of(have.last_sync), 2) +
                    (is_reset(message) ? 1 : 0);

  Request request = Request::kNone;
  if (message.starts_over || message.ignores_changes != ignores_changes_ ||
      (!has_heard_ && !was_told(heads))) {
    request = message.need.empty() ? Request::kFiltered : Request::kUnfiltered;
  } else if (mark != last_message_ && !was_told(heads)) {
    if (!message.need.empty()) request = Request::kUnfiltered;
    if (message.need.empty() && changes.empty()) request = request_in(message, heads, acknowledges);
  }
  request_ = std::max(request_, request);

  if (heads.empty() || (message.have && !is_reset(message))) last_sync_ = sorted_heads(have.last_sync);
  filter_ = request_ == Request::kFiltered ? Bytes(have.filter) : Bytes();
  heads_ = heads;
  last_message_ = mark;
  has_heard_ = has_last_word_ = true;
  has_sent_changes_ |= !changes.empty();
  takes_saves_ |= message.takes_saves;
  can_start_over_ |= message.can_start_over;
  ignores_changes_ = message.ignores_changes;
  return {std::move(changes), std::move(heads), has_only_ours};
}

Peer::Acknowledges Peer::acknowledge(Mark heads, Mark last_sync) {
  const auto found = std::find_if(in_flight_.rbegin(), in_flight_.rend(),
                                  [=](Mark told) { return told == heads || told == last_sync; });
  if (found == in_flight_.rend()) return has_lost_count_ ? Acknowledges::kMore : Acknowledges::kNothingKnown;
  if (*found == mark_of(told_)) has_lost_count_ = false;
  if (std::next(found) == in_flight_.rend()) return Acknowledges::kNothingNew;
  in_flight_.erase(in_flight_.begin(), std::next(found).base());
  return Acknowledges::kMore;
}

// For a new message that has no changes and needs none by name.
Peer::Request Peer::request_in(const Message& message, Hashes heads, Acknowledges acknowledges) const {
  if (is_reset(message)) return Request::kUnfiltered;
  // What is on its way will do.
  if (acknowledges == Acknowledges::kNothingNew && in_flight_.size() > 1) return Request::kNone;
  if (acknowledges == Acknowledges::kNothingKnown || heads.empty()) return Request::kFiltered;
  // A new head that comes without its change shows that the peer no longer knows what we have.
  const Heads last_sync = sorted_heads(message.have.value_or(Have()).last_sync);
  const bool is_explained = has_lost_count_ || mark_of(heads) == in_flight_.front() ||
                            all_among(heads, union_of(heads_, last_sync));
  return is_explained ? Request::kNone : Request::kFiltered;
}

void Peer::note_stored(Hashes heads) {
  if (!was_told(heads)) stored_.assign_range(heads);
}

std::optional<Bytes> Peer::acknowledgement(Hashes heads) const {
  const auto is_common = [&](const Hash& hash) {
    return std::ranges::binary_search(told_, hash) || std::ranges::binary_search(stored_, hash);
  };
  if (!is_in_step() || !std::ranges::all_of(heads, is_common)) return std::nullopt;
  return Message{.heads = heads, .have = Have{heads}}.encode();
}

Question Peer::question() const {
  if (!has_heard_) return {Question::Kind::kUnheard};
  if (is_in_step() && !told_.empty()) {
    common_ = union_of(told_, stored_);
    return {Question::Kind::kPresumed, {.have = Have{common_}, .takes_saves = takes_saves_}};
  }
  return {Question::Kind::kStated,
          {.heads = heads_,
           .have = Have{last_sync_, request_ == Request::kFiltered ? filter_.view() : ByteView()},
           .takes_saves = takes_saves_,
           .ignores_changes = ignores_changes_}};
}

void Peer::note_sent(Hashes heads) {
  if (in_flight_.empty()) in_flight_.push_back(0);
  if (is_asking()) in_flight_.front() = mark_of(last_sync_);
  if (in_flight_.size() == kMostInFlight) {
    has_lost_count_ = true;
    in_flight_.pop_back();
  }
  in_flight_.push_back(mark_of(heads));
  told_.assign_range(heads);
  has_told_ = true;
  has_last_word_ = false;
  stored_.clear();
  request_ = Request::kNone;
  filter_ = Bytes();
}

std::optional<Bytes> Peer::remind() {
  const bool is_ahead = has_last_word_ && was_told(last_sync_) && !was_told(heads_);
  if (!is_ahead || !has_sent_changes_ || std::exchange(reminded_at_, mark_of(heads_)) == mark_of(heads_))
    return std::nullopt;
  // An older Automerge starts over only for a peer that has no heads.
  return Message{.heads = can_start_over_ ? told_ : Hashes(), .have = Have{told_}, .starts_over = true}
      .encode();
}

void Peer::encode(Bytes& out) const {
  for (const Heads* hashes : {&heads_, &last_sync_, &told_, &stored_}) append_hashes(out, *hashes);
  for (const bool flag : {has_heard_, takes_saves_, can_start_over_, ignores_changes_, has_sent_changes_,
                          has_last_word_, has_told_, has_lost_count_})
    out.push_back(flag ? 1 : 0);
  out.push_back(std::to_underlying(request_));
  append_blob(out, filter_.view());
  for (const Mark mark : {last_message_, reminded_at_}) append_unsigned(out, mark);
  append_unsigned(out, in_flight_.size());
  for (const Mark mark : in_flight_) append_unsigned(out, mark);
}

Peer Peer::decode(Reader& in) {
  Peer peer;
  for (Heads* hashes : {&peer.heads_, &peer.last_sync_, &peer.told_, &peer.stored_})
    *hashes = sorted_heads(read_hashes(in));
  for (bool* flag : {&peer.has_heard_, &peer.takes_saves_, &peer.can_start_over_, &peer.ignores_changes_,
                     &peer.has_sent_changes_, &peer.has_last_word_, &peer.has_told_, &peer.has_lost_count_})
    *flag = in.byte() != 0;
  peer.request_ = static_cast<Request>(in.byte());
  peer.filter_.append(in.blob());
  for (Mark* mark : {&peer.last_message_, &peer.reminded_at_}) *mark = in.exact_unsigned();
  const uint64_t count = in.exact_unsigned();
  expect(peer.request_ <= Request::kUnfiltered && count <= kMostInFlight, "a number is out of range");
  [[maybe_unused]] const BloomFilter checked(peer.filter_.view());
  while (peer.in_flight_.size() < count) peer.in_flight_.push_back(in.exact_unsigned());
  return peer;
}

}  // namespace automerge::sync

#include "automerge/sync/answer.h"

#include <set>

#include "automerge/format/document.h"
#include "automerge/history/changes.h"
#include "automerge/history/history.h"
#include "automerge/log/log.h"
#include "automerge/support/sort.h"
#include "automerge/sync/bloom.h"

namespace automerge::sync {
namespace {

// relay() and may_depend_on() only save work, and must not take their caller long.
constexpr size_t kMostBytesSearched = 256 << 10;

using HashSet = std::set<Hash, std::less<>, Allocator<Hash>>;

Heads hashes_of(ByteView chunks) {
  Heads hashes;
  for (const IncomingChange& change : split_changes(chunks)) hashes.push_back(change.hash);
  sort(hashes);
  return hashes;
}

// The changes that the filter lacks, and those that depend on them.
Bytes lacking_from(const BloomFilter& filter, const Vector<IncomingChange>& changes) {
  HashSet lacked;
  Bytes chunks;
  const auto is_lacked = [&](const Hash& hash) { return lacked.contains(hash); };
  for (const IncomingChange& change : changes) {
    poll_interrupts();
    if (filter.may_contain(change.hash) && std::ranges::none_of(change.header().deps, is_lacked)) continue;
    lacked.insert(change.hash);
    chunks.append(change.chunk);
  }
  return chunks;
}

// If we have a head of the peer, it is a head of ours, or a change since the last sync depends on it.
Heads unknown_heads(Hashes theirs, Hashes ours, const Vector<IncomingChange>& since_last_sync) {
  HashSet unknown(theirs.begin(), theirs.end());
  for (const Hash& hash : ours) unknown.erase(hash);
  for (auto change = since_last_sync.begin(); change != since_last_sync.end() && !unknown.empty(); ++change) {
    poll_interrupts();
    for (const Hash& hash : change->header().deps) unknown.erase(hash);
  }
  return {unknown.begin(), unknown.end()};
}

// To load a save into a document costs a peer its whole history, so a few changes are better.
Bytes with_changes_or_save(const Message& reply, ByteView changes, bool takes_saves, Replica& replica) {
  constexpr size_t kFewChanges = 256 << 10;
  const bool prefers_save =
      takes_saves && changes.size() > kFewChanges && changes.size() > replica.save().size();
  return reply.encode(prefers_save ? replica.save() : changes);
}

}  // namespace

Bytes StoredReplica::changes_since(Hashes since) { return chunks_since(value_, since); }

ByteView StoredReplica::save() {
  if (is_sealed(value_.all())) return canonical_bytes(value_.all());
  if (sealed_.empty()) {
    sealed_.append(value_.all());
    seal({sealed_.data(), sealed_.size()});
  }
  return canonical_bytes(sealed_.view());
}

Question Question::parse(ByteView bytes) {
  Reader in(bytes);
  const uint8_t kind = in.byte();
  expect(kind <= static_cast<uint8_t>(Kind::kPresumed), "question is of an unknown kind");
  return {static_cast<Kind>(kind), Message::parse(in.rest())};
}

Bytes Question::encode() const {
  Bytes out;
  out.push_back(std::to_underlying(kind));
  out.append(message.encode().view());
  return out;
}

Bytes answer(const Question& question, Replica& replica) {
  const Message& asked = question.message;
  const Have have = asked.have.value_or(Have());
  const Hashes heads = replica.heads();
  // These two will not be at our heads.
  if (question.kind == Question::Kind::kUnheard) {
    const Bytes filter = BloomFilter::encode(hashes_of(replica.changes_since({}).view()));
    return Message{.heads = heads, .have = Have{{}, filter.view()}}.encode();
  }
  if (asked.ignores_changes) return Message{.heads = heads, .have = Have{have.last_sync}}.encode();

  Message reply{.heads = heads, .have = Have{heads}};
  const Hashes since = have.last_sync.empty() ? asked.heads : have.last_sync;
  const BloomFilter filter(have.filter);
  // A peer that comes back is usually ahead, and to prove its heads unknown would take a load.
  if (have.last_sync.empty() && !have.filter.empty() &&
      std::ranges::all_of(heads, [&](const Hash& head) { return filter.may_contain(head); })) {
    return reply.encode();
  }
  if (since.empty() && asked.takes_saves && !heads.empty()) return reply.encode(replica.save());

  Bytes chunks = all_among(heads, sorted_heads(asked.heads)) ? Bytes() : replica.changes_since(since);
  Heads need;
  if (!asked.heads.empty()) {
    const Vector<IncomingChange> changes = split_changes(chunks.view());
    reply.need = need = unknown_heads(asked.heads, heads, changes);
    if (!have.filter.empty()) chunks = lacking_from(filter, changes);
  }
  return with_changes_or_save(reply, chunks.view(), asked.takes_saves, replica);
}

Bytes answer_without_document(const Question& question) {
  ValueInMemory empty(kEmptyDocument);
  StoredReplica replica(empty);
  return answer(question, replica);
}

std::optional<Bytes> relay(Hashes before, ByteView saved, Hashes after) {
  if (saved.size() > kMostBytesSearched || !count_plain_changes(saved)) return std::nullopt;
  const Vector<IncomingChange> changes = split_changes(saved);
  HashSet sought(after.begin(), after.end());
  Vector<ByteView> found;
  for (auto change = changes.rbegin(); change != changes.rend(); ++change) {
    if (std::ranges::binary_search(before, change->hash) || sought.erase(change->hash) == 0) continue;
    found.push_back(change->chunk);
    const Hashes deps = change->header().deps;
    sought.insert(deps.begin(), deps.end());
  }
  // Any other dependency is nearly always an ancestor of `before`. If not, the peer will say so.
  for (const Hash& head : after) {
    if (sought.contains(head) && !std::ranges::binary_search(before, head)) return std::nullopt;
  }
  Bytes chunks;
  std::for_each(found.rbegin(), found.rend(), [&](ByteView chunk) { chunks.append(chunk); });
  return Message{.heads = after, .have = Have{after}}.encode(chunks.view());
}

bool may_depend_on(ByteView changes, ByteView earlier) {
  if (changes.size() + earlier.size() > kMostBytesSearched) return true;
  try {
    const Heads hashes = hashes_of(earlier);
    return std::ranges::any_of(split_changes(changes), [&](const IncomingChange& change) {
      return std::ranges::any_of(change.header().deps,
                                 [&](const Hash& dep) { return std::ranges::binary_search(hashes, dep); });
    });
  } catch (const Error&) {
    // They are not plain changes.
    return true;
  }
}

}  // namespace automerge::sync

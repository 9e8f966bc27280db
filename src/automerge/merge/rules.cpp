#include "automerge/merge/rules.h"

#include <tuple>

#include "automerge/format/change.h"
#include "automerge/support/sort.h"

namespace automerge {
namespace {

// A change made at older heads skips the counters used since. JavaScript clients allocate room for each
// skipped counter, so one tiny change could otherwise lock them out of a document.
constexpr uint32_t kMaxSkippedCounters = 1U << 22;

[[noreturn]] void throw_conflict(ByteView actor, const std::string& problem, SourceLine where) {
  constexpr size_t kLongestShown = 128;
  throw Error(Fault::kConflict,
              "conflicting automerge changes: actor " + to_hex(actor.substr(0, kLongestShown)) + problem,
              "An actor's history is linear, so these changes cannot be combined.",
              "Give each writer its own actor id. Automerge's default is a random one.", where);
}

}  // namespace

void check_counters(const CounterFacts& counters) {
  expect(counters.deps_max_op < counters.start_op, "change reuses operation counters of its dependencies");
  expect(counters.previous_max_op <= counters.deps_max_op,
         "change does not follow from its actor's previous one");
  const uint32_t skipped = counters.start_op - 1 - counters.deps_max_op;
  expect(skipped <= (counters.max_op < counters.start_op ? 0 : kMaxSkippedCounters),
         "change skips too many operation counters");
}

void check_author(ByteView actor, const ChangeMeta& meta, bool was_stored) {
  const std::optional<ByteView> author = meta.seq > 1 ? author_in(meta.extra) : std::nullopt;
  if (!author || (was_stored && meta.extra.size() > 1 + unsigned_size(author->size()) + author->size()))
    return;
  throw_conflict(actor, " is assigned an author again at seq " + std::to_string(meta.seq), SourceLine());
}

void throw_reused_actor(ByteView actor, uint64_t seq, SourceLine where) {
  throw_conflict(actor, " has two different changes with seq " + std::to_string(seq), where);
}

std::optional<bool> ObjectKinds::is_sequence(OpId object) {
  if (object.none()) return false;
  if (!std::exchange(sorted_, true)) {
    sort(objects_, [](const Object& left, const Object& right) { return left.id < right.id; });
  }
  const auto is_next = [&] { return next_ < objects_.size() && objects_[next_].id == object; };
  if (!is_next()) {
    const auto found = std::partition_point(objects_.begin(), objects_.end(),
                                            [=](const Object& other) { return other.id < object; });
    next_ = static_cast<size_t>(found - objects_.begin());
  }
  return is_next() ? std::optional(objects_[next_++].sequence) : std::nullopt;
}

bool MarkOrder::holds() {
  sort(marks_, [](const Mark& left, const Mark& right) {
    return std::tie(left.begin, left.position_and_end) < std::tie(right.begin, right.position_and_end);
  });
  OpId previous;
  for (const Mark& mark : marks_) {
    if ((mark.position_and_end & 1) != 0 && mark.begin != previous) return false;
    previous = mark.begin;
  }
  return true;
}

}  // namespace automerge

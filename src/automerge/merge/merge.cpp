#include "automerge/merge/merge.h"

#include "automerge/merge/apply.h"
#include "automerge/merge/difference.h"
#include "automerge/merge/intake.h"

namespace automerge {
namespace {

[[noreturn]] void throw_seq_gap(const Schedule& schedule) {
  const IncomingChange& first =
      **std::min_element(schedule.pending.begin(), schedule.pending.end(),
                         [](const IncomingChange* left, const IncomingChange* right) {
                           return left->header().seq < right->header().seq;
                         });
  throw Error(Fault::kInvalidInput, "an earlier change by the same actor is missing",
              "Change " + to_hex(first.hash.view()) + " cannot be applied without it.");
}

[[noreturn]] void throw_incomplete_document(const Schedule& schedule, bool starts_with_save) {
  if (schedule.missing.empty()) throw_seq_gap(schedule);
  if (starts_with_save) {
    throw Error(Fault::kInvalidInput, "changes are missing " + std::to_string(schedule.missing.size()) +
                                          " dependencies (e.g. " + to_hex(schedule.missing.front().view()) +
                                          ")");
  }
  throw Error(Fault::kInvalidInput, "changes are missing dependencies", {},
              "To apply changes to a document, give them their type: merge(doc, $1::bytea).");
}

[[noreturn]] void throw_incomplete_changes(const Schedule& schedule) {
  constexpr size_t kMostListed = 5;
  const size_t count = schedule.missing.size();
  if (count == 0) throw_seq_gap(schedule);
  std::string listed;
  for (size_t i = 0; i < std::min(count, kMostListed); ++i) {
    listed += (i == 0 ? "" : ", ") + to_hex(schedule.missing[i].view());
  }
  if (count > kMostListed) listed += " and " + std::to_string(count - kMostListed) + " more";
  throw Error(Fault::kInvalidInput,
              "missing " + std::to_string(count) + (count == 1 ? " dependency" : " dependencies") +
                  " that neither the document nor the input contains",
              "Missing changes: " + listed + ".");
}

// Reads do not verify a stored value's checksum, so damage could pass for a fault of what is merged into it.
template <class Work>
auto suspecting(std::initializer_list<StoredValue*> documents, Work work) {
  try {
    return work();
  } catch (const Error& error) {
    if (error.fault == Fault::kCorrupt) throw;
    for (StoredValue* document : documents) check_seal(document->all());
    throw;
  }
}

// Rebuilds the changes of `other` that `base` lacks, and proves that the two agree on all the rest.
Incoming difference(History& base, const History& other) {
  Incoming incoming;
  if (take_difference(base, other.timeline(), false, incoming)) return incoming;
  take_all(other, incoming);
  schedule(base, incoming);  // names the reused actor id
  throw_corrupt("heads do not match the changes");
}

Union unite(ByteView first, ByteView second, WriteOptions options) {
  History base(Document::parse_stored(first));
  History other(Document::parse_stored(second));
  if (base.timeline().covers(other.timeline())) {
    difference(base, other);
    return {Union::Is::kFirst, {}};
  }
  if (other.timeline().covers(base.timeline())) {
    difference(other, base);
    return {Union::Is::kSecond, {}};
  }

  const Incoming incoming = difference(base, other);
  const Schedule plan = schedule(base, incoming);
  expect(plan.pending.empty() && !plan.batch.changes.empty(), "changes are missing dependencies");
  // The changes were just rebuilt from a stored value and hashed, so none needs verifying.
  options.verify = false;
  options.was_stored = true;
  return {Union::Is::kNew, apply(base, plan.batch, {options, Budget::For::kApplying, Budget::For::kResult})};
}

}  // namespace

void check_input_size(uint64_t size, const WriteOptions& options) {
  Budget(options.memory_limit, Budget::For::kInput).charge({.bytes = size});
}

Bytes load(ByteView input, const WriteOptions& options) {
  if (input.empty()) return Bytes(kEmptyDocument);
  ValueInMemory empty(kEmptyDocument);
  Intake intake(empty, input, options);
  const Schedule& schedule = intake.plan();
  if (!schedule.pending.empty()) throw_incomplete_document(schedule, intake.starts_with_save());
  std::optional<Bytes> stored = intake.apply(Budget::For::kNormalizedInput);
  return stored ? std::move(*stored) : Bytes(kEmptyDocument);
}

std::optional<Bytes> merge_input(StoredValue& document, ByteView input, const WriteOptions& options) {
  Intake intake(document, input, options);
  if (intake.plainly_contained()) return std::nullopt;
  return suspecting({&document}, [&] {
    const Schedule& schedule = intake.plan();
    if (!schedule.pending.empty()) throw_incomplete_changes(schedule);
    return intake.apply(Budget::For::kResult);
  });
}

PartialMerge merge_partial(StoredValue& document, ByteView input, const WriteOptions& options, Bytes* added) {
  PartialMerge result;
  Intake intake(document, input, options);
  if (intake.plainly_contained()) return result;
  suspecting({&document}, [&] {
    const Schedule& schedule = intake.plan();
    for (const IncomingChange* change : schedule.pending) result.pending.append(change->chunk);
    result.missing = schedule.missing;
    result.merged = intake.apply(Budget::For::kResult);
    if (added == nullptr || document.heads().empty()) return;
    for (const IncomingChange* change : schedule.batch.changes) added->append(change->chunk);
  });
  return result;
}

bool contains_input(StoredValue& document, ByteView input, const WriteOptions& options) {
  Intake intake(document, input, options);
  if (intake.plainly_contained()) return true;
  if (intake.plainly_not_contained()) return false;
  return intake.plan().pending.empty() && !intake.adds_changes();
}

Union merge_documents(StoredValue& first, StoredValue& second, const WriteOptions& options) {
  if (all_among(second.heads(), first.heads())) return {Union::Is::kFirst, {}};
  if (all_among(first.heads(), second.heads())) return {Union::Is::kSecond, {}};

  return suspecting({&first, &second}, [&] { return unite(first.all(), second.all(), options); });
}

bool contains(StoredValue& document, StoredValue& other) {
  if (all_among(other.heads(), document.heads())) return true;
  if (all_among(document.heads(), other.heads()) || other.change_count() >= document.change_count())
    return false;

  History base(Document::parse_stored(document.all()));
  const History candidate(Document::parse_stored(other.all()));
  if (!base.timeline().covers(candidate.timeline())) return false;
  difference(base, candidate);
  return true;
}

}  // namespace automerge

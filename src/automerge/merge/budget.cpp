#include "automerge/merge/budget.h"

#include <array>

#include "automerge/encoding/deflate.h"
#include "automerge/encoding/survey.h"

namespace automerge {
namespace {

// The worst case for each is a batch that forms no runs, where an operation is a run (48), an event (24), a
// place on the stack of inserts (8) and an entry in the list of objects or marks (12).
constexpr uint64_t kFixedCost = 32 << 10;
constexpr uint64_t kCostOfByte = 8;
constexpr uint64_t kCostOfRepeatedByte = 2;
constexpr uint64_t kCostOfOperation = 96;
constexpr uint64_t kCostOfChange = 512;
constexpr uint64_t kCostOfDep = 128;
constexpr uint64_t kCostOfActor = 256;

// The other costs cover actor ids up to this size.
constexpr uint64_t kUsualActorSize = 32;

constexpr uint64_t kInflationShare = 10;
constexpr uint64_t kMaxInflatedSize = uint64_t{1} << 30;

std::string kilobytes(uint64_t bytes) { return std::to_string((bytes + 1023) / 1024) + " kB"; }

}  // namespace

Workload& Workload::operator+=(const Workload& other) {
  for (const auto field : {&Workload::bytes, &Workload::repeated_bytes, &Workload::operations,
                           &Workload::changes, &Workload::deps, &Workload::actors}) {
    this->*field = capped_sum(this->*field, other.*field);
  }
  return *this;
}

uint64_t Workload::estimate() const {
  uint64_t total = kFixedCost;
  for (const auto& [count, cost] : {std::pair{bytes, kCostOfByte},
                                    {repeated_bytes, kCostOfRepeatedByte},
                                    {operations, kCostOfOperation},
                                    {changes, kCostOfChange},
                                    {deps, kCostOfDep},
                                    {actors, kCostOfActor}}) {
    total = capped_sum(total, capped_product(count, cost));
  }
  return total;
}

Workload measure_ops(const Columns& ops) {
  const uint64_t links = survey<GroupCodec>(ops[kLinkCount]).weight;
  return {.repeated_bytes = capped_sum(survey<StringCodec>(ops[kKeyString]).weight,
                                       survey<StringCodec>(ops[kMarkName]).weight),
          .operations = capped_sum(survey<UintCodec>(ops[kAction]).rows, links)};
}

Workload measure_tables(const ActorList& actors, const Columns& changes, const Columns& ops) {
  Workload workload = measure_ops(ops);
  workload += {.repeated_bytes = survey<StringCodec>(changes[kMessage]).weight,
               .changes = survey<UintCodec>(changes[kChangeActor]).rows,
               .deps = survey<GroupCodec>(changes[kDepCount]).weight,
               .actors = actors.count};

  // At worst, each change spells out every actor.
  uint64_t excess = 0;
  for (Reader in(actors.entries); !in.done();) {
    excess = capped_sum(excess, std::max<uint64_t>(in.blob().size(), kUsualActorSize) - kUsualActorSize);
  }
  workload += {.repeated_bytes = capped_product(excess, workload.changes)};
  return workload;
}

Bytes Budget::inflate(ByteView deflated) {
  const uint64_t allowance = std::min(limit_ / kInflationShare, kMaxInflatedSize);
  std::optional<Bytes> inflated = automerge::inflate(deflated, allowance - inflated_);
  if (!inflated && allowance == kMaxInflatedSize) {
    throw Error(Fault::kTooLarge, "automerge input inflates to more than 1 GB");
  }
  if (!inflated) {
    inflated_ = allowance;
    refuse(limit_ + 1, true);
  }
  inflated_ += inflated->size();
  note({.bytes = inflated->size() - std::min(inflated->size(), deflated.size())});
  return std::move(*inflated);
}

void Budget::inflate(Columns& columns, Arena& arena) {
  for (size_t i = 0; i < columns.size(); ++i) {
    if ((columns.deflated >> i & 1) != 0) columns[i] = arena.adopt(inflate(columns[i]));
  }
  columns.deflated = 0;
}

void Budget::refuse(uint64_t estimate, bool lower_bound) const {
  static constexpr std::array kMessages = {"estimated memory to load automerge input",
                                           "estimated memory to load automerge input",
                                           "estimated memory for applying automerge changes",
                                           "estimated memory to load merged automerge document"};
  std::string detail = "The estimate";
  if (work_ == For::kNormalizedInput) detail += " for its normalized form";
  detail += (lower_bound ? " is at least " : " is ") + kilobytes(estimate);
  if (total_.changes != 0 || total_.operations != 0) {
    detail += " (operations: " + std::to_string(total_.operations) +
              ", changes: " + std::to_string(total_.changes) + ", actors: " + std::to_string(total_.actors) +
              ")";
  }
  if (inflated_ != 0) detail += ", with " + std::to_string(inflated_) + " bytes inflated";
  throw Error(Fault::kOverBudget, kMessages.at(static_cast<size_t>(work_)), detail + ".");
}

}  // namespace automerge

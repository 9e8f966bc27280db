// A summary beside the document that it describes, for holding admit() to what a merge does.
#pragma once

#include <map>
#include <stdexcept>
#include <string>

#include "automerge/log/admit.h"
#include "automerge/log/excerpt.h"
#include "automerge/log/log.h"
#include "automerge/read/read.h"
#include "typist.h"

namespace automerge::testing {

class PagesInMemory final : public Pages {
 public:
  std::optional<Page> first_between(ByteView first, ByteView last, Arena& arena) override {
    ++reads;
    const auto found = pages.lower_bound(first);
    if (found == pages.end() || found->first > last) return std::nullopt;
    return Page{arena.copy(ByteView(found->first)), arena.copy(ByteView(found->second))};
  }

  void put(ByteView key, ByteView content) override { pages[std::string(key)] = content; }

  void erase(ByteView prefix) override {
    std::erase_if(pages, [=](const auto& page) { return page.first.starts_with(prefix); });
  }

  std::map<std::string, std::string, std::less<>> pages;
  size_t reads = 0;
};

// Each disagreement is a std::logic_error.
class SummaryModel {
 public:
  enum class Outcome { kAdmitted, kMerged, kRefused };

  SummaryModel(std::string stored, const WriteOptions& options)
      : folded_(stored), document_(std::move(stored)), options_(options) {
    Summary summary = Summary::build(pages, document_);
    Arena arena;
    for (const ByteView key : root_keys_of(arena, Document::parse_stored(document_))) {
      if (key.size() <= kLongestKey && keys_.size() < kMostKeys)
        summary.add_excerpt(keys_.emplace_back(key), document_);
    }
    summary.flush();
  }

  Outcome save(ByteView input) {
    Bytes added;
    std::optional<PartialMerge> merge;
    std::optional<std::variant<Admission, Doubt>> verdict;
    ValueInMemory value(document_);
    const std::optional<Fault> refusal =
        fault_of([&] { merge = merge_partial(value, input, options_, &added); });
    Summary summary = Summary::open(pages).value();
    const std::optional<Fault> objection = fault_of([&] { verdict = admit(summary, input, options_); });
    const Admission* admission = verdict ? std::get_if<Admission>(&*verdict) : nullptr;

    if (!merge) {
      // The limit on the result is the caller's to check.
      hold(admission == nullptr || refusal == Fault::kOverBudget, "what is admitted merges");
      return Outcome::kRefused;
    }
    // A merge skips all checks for what it plainly has.
    if (objection == Fault::kOverBudget && !merge->merged) return Outcome::kRefused;
    hold(verdict.has_value(), "what merges is not refused");
    if (admission != nullptr) {
      hold(admission->added.view() == added.view() || value.heads().empty(), "the same changes are added");
      hold(admission->pending.view() == merge->pending.view(), "the same changes wait");
      hold(std::ranges::includes(admission->missing, merge->missing), "all that is missing is listed");
      log_ += admission->added.view();
      gain(summary, merge->merged);
      return Outcome::kAdmitted;
    }
    hold(std::get<Doubt>(*verdict) != Doubt::kMisplaced, "what merges has its place");
    if (value.heads().empty() && merge->merged) {
      folded_ = document_ = sealed(std::move(*merge->merged));
      keys_.clear();
      Summary::build(pages, document_).flush();
    } else {
      Summary untouched = Summary::open(pages).value();
      record(untouched, added.view());
      log_ += added.view();
      gain(untouched, merge->merged);
    }
    return Outcome::kMerged;
  }

  void check_log_folds() const {
    ValueInMemory folded(folded_);
    const std::optional<Bytes> result = fold(folded, log_, true);
    hold(std::ranges::equal(ValueInMemory(result ? result->view() : folded_).heads(),
                            ValueInMemory(document_).heads()),
         "the log folds to the document");
  }

  PagesInMemory pages;

 private:
  static constexpr size_t kLongestKey = 64;
  static constexpr size_t kMostKeys = 4;

  static void hold(bool condition, const char* property) {
    if (!condition) throw std::logic_error(property);
  }

  template <class Work>
  static std::optional<Fault> fault_of(Work work) {
    try {
      work();
      return std::nullopt;
    } catch (const Error& error) {
      hold(error.fault != Fault::kCorrupt, error.what());
      return error.fault;
    }
  }

  void gain(Summary& summary, std::optional<Bytes>& merged) {
    if (merged) document_ = sealed(std::move(*merged));
    summary.flush();
    Summary stored = Summary::open(pages).value();
    hold(std::ranges::equal(stored.changes.heads(), ValueInMemory(document_).heads()),
         "the heads are the document's");
    if (!merged) return;
    const Document document = Document::parse_stored(document_);
    for (const std::string& key : keys_) {
      const Document kept = Document::parse_stored(stored.excerpt_of(key).value());
      const Bytes fresh = make_excerpt(document, key);
      hold(kept.ops == Document::parse_stored(fresh.view()).ops, "an excerpt stays current");
    }
    const Workload bound = stored.load;
    stored.measure(document_);
    hold(stored.load.bytes <= bound.bytes && stored.load.operations <= bound.operations, "the bounds hold");
  }

  std::string folded_;
  std::string document_;
  std::string log_;
  WriteOptions options_;
  std::vector<std::string> keys_;
};

}  // namespace automerge::testing

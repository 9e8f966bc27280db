// The search for splices, against plain models.
#include "automerge/edit/text_diff.h"

#include <gtest/gtest.h>
#include <rapidcheck/gtest.h>

#include <numeric>

#include "automerge/encoding/characters.h"

namespace automerge::testing {
namespace {

using Characters = std::vector<std::string>;

// Some share their first or last bytes.
rc::Gen<Characters> characters(int longest, const std::string& extra = "c") {
  return rc::gen::resize(longest, rc::gen::container<Characters>(
                                      rc::gen::elementOf(Characters{"a", "b", "é", "è", "©", "😀", extra})));
}

std::string joined(const Characters& text) {
  return std::accumulate(text.begin(), text.end(), std::string());
}

struct Outcome {
  std::string text;
  std::string deleted;
  std::string inserted;
};

Outcome splice_towards(ByteView before, ByteView after) {
  Outcome outcome;
  uint64_t passed = 0;
  for (const Splice& splice : diff_text(before, after)) {
    RC_ASSERT(splice.position >= passed);
    outcome.text.append(take_characters(before, splice.position - passed)).append(splice.inserted);
    outcome.deleted += take_characters(before, splice.deleted);
    outcome.inserted += splice.inserted;
    passed = splice.position + splice.deleted;
  }
  outcome.text += before;
  return outcome;
}

size_t longest_common_subsequence(const Characters& left, const Characters& right) {
  std::vector<size_t> lengths(right.size() + 1);
  for (const std::string& character : left) {
    const std::vector<size_t> previous = lengths;
    for (size_t i = 0; i < right.size(); ++i) {
      lengths[i + 1] = character == right[i] ? previous[i] + 1 : std::max(lengths[i], previous[i + 1]);
    }
  }
  return lengths.back();
}

RC_GTEST_PROP(TextDiff, IsShortestForSmallTexts, ()) {
  const Characters before = *characters(40);
  const Characters after = *characters(40);
  const Outcome outcome = splice_towards(joined(before), joined(after));
  RC_ASSERT(outcome.text == joined(after));
  RC_ASSERT(count_characters(outcome.deleted) == before.size() - longest_common_subsequence(before, after));
}

RC_GTEST_PROP(TextDiff, ArrivesWhereTheSearchIsCutShort, ()) {
  const std::string shared = joined(*characters(50));
  const std::string before = joined(*characters(400)) + shared + joined(*characters(100));
  const std::string after = joined(*characters(100)) + shared + joined(*characters(400));
  RC_ASSERT(splice_towards(before, after).text == after);
}

RC_GTEST_PROP(TextDiff, NeverTradesABlockForACharacter, ()) {
  const std::string block(kObjectReplacement);
  const std::string after = joined(*characters(40, block));
  const Outcome outcome = splice_towards(joined(*characters(40, block)), after);
  RC_ASSERT(outcome.text == after);
  RC_ASSERT(outcome.deleted.find(block) == std::string::npos || !outcome.inserted.contains(block));
}

}  // namespace
}  // namespace automerge::testing

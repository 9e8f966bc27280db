#include <gtest/gtest.h>
#include <rapidcheck.h>

#include <random>
#include <set>

#include "automerge/edit/edit.h"
#include "automerge/format/document.h"
#include "automerge/history/changes.h"
#include "test_host.h"
#include "typist.h"

namespace automerge::testing {
namespace {

OwnActors::Id seeded_id() {
  static std::mt19937 random(1);
  OwnActors::Id id;
  for (char& byte : id) byte = static_cast<char>(random());
  return id;
}

std::string set_number(ByteView stored, int64_t number, OwnActors& actors) {
  ValueInMemory document(stored);
  const PathStep step{"n", std::nullopt};
  const Target target{{&step, 1}, [] { return std::string(); }};
  return sealed(
      edit_set(document, target, {Value::of_integer(Kind::kInteger, number)}, keep_kind, {.actors = actors})
          .value());
}

TEST(OwnActors, EachDocumentKeepsItsActorWhileThereIsRoom) {
  TestHost test_host;
  std::array<OwnActors::Entry, 3> entries{};
  OwnActors actors(entries, seeded_id);
  std::vector<std::string> documents(entries.size(), std::string(kEmptyDocument));
  for (int round = 0; round < 10; ++round) {
    for (std::string& document : documents) document = set_number(document, round, actors);
  }
  for (const std::string& document : documents) EXPECT_EQ(Document::parse_stored(document).actors.count, 1U);
}

TEST(OwnActors, NoActorAndSeqIsIssuedTwiceWhateverIsEditedOrForgotten) {
  EXPECT_TRUE(rc::check([](const std::vector<uint8_t>& choices) {
    TestHost test_host;
    std::array<OwnActors::Entry, 2> entries{};
    OwnActors actors(entries, seeded_id);
    std::vector<std::string> versions = {std::string(kEmptyDocument)};
    std::set<std::pair<std::string, uint64_t>> issued;
    for (const uint8_t choice : choices) {
      const std::string base = versions[versions.size() - 1 - choice % std::min<size_t>(versions.size(), 4)];
      versions.push_back(set_number(base, std::ssize(versions), actors));
      ValueInMemory edited(versions.back());
      for_each_change_since(edited, ValueInMemory(base).heads(), [&](const Change& change) {
        RC_ASSERT(issued.emplace(change.actor, change.seq).second);
      });
    }
    RC_ASSERT(issued.size() == choices.size());
  }));
}

}  // namespace
}  // namespace automerge::testing

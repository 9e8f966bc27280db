#include <gtest/gtest.h>

#include "summary_model.h"
#include "test_host.h"

namespace automerge::testing {
namespace {

using Outcome = SummaryModel::Outcome;

// A text with a history longer than a summary remembers.
struct Admit : ::testing::Test {
  TestHost host;
  Typist typist;
  std::string oldest = typist.type(2);
  Typist long_ago = typist.fork(1);
  SummaryModel model{sealed(load(oldest + typist.type(1000), {})), {}};

  ~Admit() override { EXPECT_NO_THROW(model.check_log_folds()); }

  // Without storing it.
  std::variant<Admission, Doubt> verdict(ByteView input) {
    Summary summary = Summary::open(model.pages).value();
    return admit(summary, input, {});
  }
};

TEST_F(Admit, AKeystrokeReadsAFewPagesHoweverLongTheLog) {
  for (int i = 0; i < 700; ++i) ASSERT_EQ(model.save(typist.type()), Outcome::kAdmitted);
  model.pages.reads = 0;
  const Admission admission = std::get<Admission>(verdict(typist.type()));
  EXPECT_LE(model.pages.reads, 3);
  EXPECT_EQ(admission.gain.root_keys, Vector<ByteView>{"text"});
}

TEST_F(Admit, AConcurrentWriterAndARepeatNeedNoMerge) {
  Typist behind = typist.fork(2);
  const std::string repeated = typist.type();
  ASSERT_EQ(model.save(repeated + typist.type(400)), Outcome::kAdmitted);
  EXPECT_EQ(model.save(behind.type()), Outcome::kAdmitted);
  EXPECT_TRUE(std::get<Admission>(verdict(repeated)).added.empty());
}

TEST_F(Admit, WhatReachesFarBackTakesTheMergeAndCallsForAFold) {
  EXPECT_EQ(std::get<Doubt>(verdict(oldest)), Doubt::kOldHash);
  EXPECT_EQ(model.save(long_ago.type()), Outcome::kMerged);
  EXPECT_GT(Summary::open(model.pages).value().backlog.log_work, kMaxDocumentSize);
  EXPECT_EQ(model.save(long_ago.type()), Outcome::kAdmitted);
}

TEST_F(Admit, AGapInSeqShowsAnOrphanButANewActorDoesNot) {
  typist.type();
  const Hash withheld = typist.heads().front();
  EXPECT_EQ(std::get<Doubt>(verdict(typist.fork(2).type())), Doubt::kOldHash);
  const std::string orphans = typist.type(2);
  const Admission admission = std::get<Admission>(verdict(orphans));
  EXPECT_EQ(admission.pending.view(), orphans);
  EXPECT_EQ(admission.missing, Vector<Hash>{withheld});
}

TEST_F(Admit, AReusedActorIsRefused) {
  ASSERT_EQ(model.save(typist.fork(2).type()), Outcome::kAdmitted);
  ASSERT_EQ(model.save(typist.type()), Outcome::kAdmitted);
  EXPECT_EQ(model.save(typist.fork(2).type()), Outcome::kRefused);
}

TEST(Log, GivesWhatAReplicaLacksIfItsEndShowsThat) {
  const TestHost host;
  Typist typist;
  typist.type(3);
  const std::vector<Hash> folded = typist.heads();
  Typist other = typist.fork(1);
  const std::string ours = typist.type(2);
  const std::string theirs = other.type();
  const std::array heads = {typist.heads().front(), other.heads().front()};
  EXPECT_EQ(changes_since_in(ours + theirs, heads, folded).value().view(), ours + theirs);
  EXPECT_EQ(changes_since_in(ours + theirs, heads, typist.heads()).value().view(), theirs);
  EXPECT_FALSE(changes_since_in(theirs, heads, folded));
  EXPECT_FALSE(changes_since_in(ours + theirs, heads, {}));
}

}  // namespace
}  // namespace automerge::testing

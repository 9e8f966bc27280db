#include <gtest/gtest.h>

#include "automerge/history/changes.h"
#include "test_host.h"
#include "typist.h"

namespace automerge::testing {
namespace {

std::string changes_since(ByteView stored, Hashes heads) {
  ValueInMemory document(stored);
  std::string changes;
  for_each_change_since(document, heads, [&](const Change& change) { changes += change.chunk; });
  return changes;
}

TEST(KnownHashes, TenThousandMergesNeedNoLoad) {
  TestHost host;
  Typist typist;
  std::string stored = sealed(load(typist.type(100), {}));
  host.loads = 0;
  const Typist long_ago = typist;
  for (int i = 0; i < 9700; ++i) stored = merged(stored, typist.type());
  Typist behind = typist.fork(1);
  std::string missed;
  for (int i = 0; i < 300; ++i) {
    const std::string change = typist.type();
    stored = merged(stored, change);
    missed += change;
  }
  EXPECT_EQ(changes_since(stored, behind.heads()), missed);
  stored = merged(stored, behind.type());
  EXPECT_EQ(host.loads, 0);

  const size_t size = canonical_bytes(stored).size();
  EXPECT_GT(stored.size(), size);
  EXPECT_LE(stored.size() - size, std::max<size_t>(256, size * 3 / 100));
  EXPECT_TRUE(changes_since(stored, long_ago.heads()).contains(missed));
}

TEST(KnownHashes, AreOnlyAnAccelerator) {
  Typist typist;
  std::string changes = typist.type(500);
  Typist behind = typist.fork(1);
  const std::string missed = typist.type(40);
  const std::string stored = sealed(load(changes + missed, {}));
  const std::string bare(canonical_bytes(stored));
  ASSERT_LT(bare.size(), stored.size());

  const std::vector<Hash> heads = behind.heads();
  const std::string concurrent = behind.type();
  const std::string expected(canonical_bytes(merged(stored, concurrent)));
  for (const std::string& value : {stored, bare, bare + "\x7f of a later version"}) {
    EXPECT_EQ(changes_since(value, heads), missed);
    EXPECT_EQ(canonical_bytes(merged(value, concurrent)), expected);
  }
}

TEST(KnownHashes, CannotComeFromAClient) {
  const std::string stored = sealed(load(Typist().type(500), {}));
  EXPECT_THROW(load(stored, {}), Error);
}

TEST(KnownHashes, ThatAreDamagedNeverGiveAWrongChange) {
  Typist typist;
  std::string changes = typist.type(500);
  const std::vector<Hash> heads = typist.heads();
  const std::string missed = typist.type(40);
  const std::string stored = sealed(load(changes + missed, {}));
  for (size_t place = canonical_bytes(stored).size(); place < stored.size(); ++place) {
    std::string damaged = stored;
    damaged[place] ^= 1;
    try {
      EXPECT_TRUE(changes_since(damaged, heads).ends_with(missed)) << place;
    } catch (const Error& error) {
      EXPECT_EQ(error.fault, Fault::kCorrupt);
    }
  }
}

}  // namespace
}  // namespace automerge::testing

// Running out of memory, or being cancelled, at each point where that can happen.
#include <gtest/gtest.h>

#include <functional>

#include "automerge/read/read.h"
#include "test_host.h"
#include "typist.h"

namespace automerge::testing {
namespace {

class Failure : public ::testing::Test {
 protected:
  Failure() {
    Typist typist;
    const std::string shared = typist.type(70);
    Typist other = typist.fork(1);
    old_heads_ = typist.heads();
    first_ = sealed(load(shared + typist.type(9), {}));
    changes_ = other.type(3);
    second_ = sealed(load(shared + changes_, {}));
  }

  // Fails `work` ever later until it gets through, when it must give what it gives undisturbed.
  void check_each_point(const std::function<std::string()>& work) {
    const std::string expected = work();
    const std::string arguments = first_ + second_ + changes_;
    for (uint64_t TestHost::* const trigger : {&TestHost::fail_allocation_at, &TestHost::cancel_at}) {
      std::optional<std::string> result;
      uint64_t point = 0;
      while (!result) {
        TestHost host;
        host.*trigger = ++point;
        try {
          result = work();
        } catch (const std::bad_alloc&) {
        } catch (const Cancelled&) {
        }
        ASSERT_EQ(host.allocated, 0) << "at point " << point;
        ASSERT_EQ(first_ + second_ + changes_, arguments);
      }
      EXPECT_GT(point, 5);
      EXPECT_EQ(result, expected);
    }
  }

  std::string first_;
  std::string second_;
  std::string changes_;
  std::vector<Hash> old_heads_;
};

TEST_F(Failure, WhileMergingChanges) {
  check_each_point([&] { return merged(first_, changes_); });
}

TEST_F(Failure, WhileMergingASave) {
  check_each_point([&] { return merged(first_, canonical_bytes(second_)); });
}

TEST_F(Failure, WhileMergingDocuments) {
  check_each_point([&] {
    ValueInMemory first(first_);
    ValueInMemory second(second_);
    return sealed(merge_documents(first, second, {}).merged);
  });
}

TEST_F(Failure, WhileValidating) {
  check_each_point([&] { return sealed(load(canonical_bytes(first_), {})); });
}

TEST_F(Failure, WhileReadingThePast) {
  check_each_point([&] {
    Arena arena;
    const PathStep step{"text", std::nullopt};
    return std::string(read_value(arena, first_, {&step, 1}, old_heads_).value_or(Value()).bytes());
  });
}

}  // namespace
}  // namespace automerge::testing

// Changes to one text, for tests that need a history but no particular content.
#pragma once

#include <string>
#include <vector>

#include "automerge/format/change.h"
#include "automerge/merge/merge.h"

namespace automerge::testing {

// One of three actors. A copy with another actor is a fork.
class Typist {
 public:
  // The first change makes the text. Each later one types a letter after this typist's last.
  std::string type() {
    OpRun op;
    op.id = {actor_, ++counter_};
    if (counter_ == 1) {
      op.action = Action::kMakeText;
      op.set_name("text");
    } else {
      op.object = {0, 1};
      op.key = std::exchange(last_letter_, op.id);
      op.action = Action::kSet;
      op.insert = true;
      op.set_value(ValueType::kString, ByteView("abcdefg").substr(counter_ % 7, 1));
    }
    constexpr std::array<ByteView, 3> kActors = {"a", "b", "c"};
    ChangeEncoder encoder(kActors);
    const std::span<char> chunk =
        encoder.encode({heads_, actor_, {.seq = ++seq_}, counter_, counter_}, [&](auto visit) { visit(op); });
    heads_ = {seal_chunk(chunk)};
    return {chunk.begin(), chunk.end()};
  }

  std::string type(size_t count) {
    std::string changes;
    while (count-- != 0) changes += type();
    return changes;
  }

  [[nodiscard]] Typist fork(uint32_t actor) const {
    Typist other = *this;
    other.actor_ = actor;
    other.seq_ = 0;
    return other;
  }

  [[nodiscard]] const std::vector<Hash>& heads() const { return heads_; }

 private:
  uint32_t actor_ = 0;
  uint32_t counter_ = 0;
  uint64_t seq_ = 0;
  OpId last_letter_;
  std::vector<Hash> heads_;
};

inline std::string sealed(Bytes stored) {
  seal({stored.data(), stored.size()});
  return std::string(stored.view());
}

// The input must add something.
inline std::string merged(ByteView stored, ByteView input) {
  ValueInMemory document(stored);
  return sealed(merge_input(document, input, {}).value_or(Bytes()));
}

}  // namespace automerge::testing

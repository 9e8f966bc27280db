// Operations, in runs.
#pragma once

#include <compare>
#include <cstdint>

#include "automerge/support/bytes.h"

namespace automerge {

// Actors are indexes into a table in byte order, so ids compare as the format orders them.
// The default id, with counter 0, is the root object and the head of a sequence.
struct OpId {
  uint32_t actor = 0;
  uint32_t counter = 0;

  [[nodiscard]] bool none() const { return counter == 0; }
  [[nodiscard]] OpId plus(int64_t steps) const { return {actor, static_cast<uint32_t>(counter + steps)}; }
  // An order in which the ids of a run are adjacent.
  [[nodiscard]] uint64_t by_actor() const { return uint64_t{actor} << 32 | counter; }

  bool operator==(const OpId& other) const { return rank() == other.rank(); }
  std::strong_ordering operator<=>(const OpId& other) const { return rank() <=> other.rank(); }

 private:
  [[nodiscard]] uint64_t rank() const { return uint64_t{counter} << 32 | actor; }
};

// One below the format's limit, so that the counter after the last one can be written down too.
inline constexpr uint32_t kMaxCounter = UINT32_MAX - 1;

enum class Action : uint8_t { kMakeMap, kSet, kMakeList, kDelete, kMakeText, kIncrement, kMakeTable, kMark };

inline bool makes_sequence(Action action) {
  return action == Action::kMakeList || action == Action::kMakeText;
}

inline bool makes_object(Action action) {
  return makes_sequence(action) || action == Action::kMakeMap || action == Action::kMakeTable;
}

// Types up to 15 are unassigned, and carried unchanged.
enum class ValueType : uint8_t {
  kNull,
  kFalse,
  kTrue,
  kUnsigned,
  kInteger,
  kFloat,
  kString,
  kBytes,
  kCounter,
  kTimestamp,
};

// Operations with consecutive ids. A run is either rows or links.
//
// Rows are what a document keeps. Several make a run only if they are typed: inserted values of one type and
// size, each after the one before.
//
// A link (action kDelete) says that operation `id` supersedes `pred`. An operation is its row, then a link
// for each predecessor, ascending; a delete is links alone. Several make a run only if they delete elements
// with consecutive ids, forwards or backwards, so that `key` and `pred` are equal and move together.
struct OpRun {
  static constexpr uint32_t kMaxExtent = (1U << 25) - 1;
  static constexpr uint32_t kMaxValueSize = (1U << 29) - 1;

  OpRun() : values(nullptr) {}

  OpId id;
  OpId object;
  OpId key;  // in a sequence: the element addressed, or the one to insert after
  union {
    const char* values;  // back to back
    OpId pred;
  };
  const char* name_data = nullptr;  // a map key, or the name of a mark that begins
  ValueType value_type : 4 = ValueType::kNull;
  Action action : 3 = Action::kDelete;
  bool insert : 1 = false;
  bool expand : 1 = false;
  bool backwards : 1 = false;
  uint64_t value_size : 29 = 0;
  uint64_t extent : 25 = 1;  // the size of the name if there is one, else the number of operations

  [[nodiscard]] bool is_link() const { return action == Action::kDelete; }
  [[nodiscard]] bool has_name() const { return name_data != nullptr; }
  [[nodiscard]] bool in_map() const { return has_name() && action != Action::kMark; }
  [[nodiscard]] bool ends_mark() const { return action == Action::kMark && !has_name(); }
  [[nodiscard]] ByteView name() const { return {name_data, has_name() ? size_t{extent} : 0}; }
  [[nodiscard]] uint32_t count() const { return has_name() ? 1 : static_cast<uint32_t>(extent); }
  [[nodiscard]] uint32_t last_counter() const { return id.counter + count() - 1; }
  [[nodiscard]] int64_t step() const { return backwards ? -1 : 1; }

  // The name must stay valid as long as the run.
  void set_name(ByteView name);
  void set_value(ValueType type, ByteView bytes);
  void set_count(uint64_t count) { extent = count & kMaxExtent; }

  // The link by which this single operation supersedes another.
  [[nodiscard]] OpRun link_to(OpId superseded) const {
    OpRun link;
    link.id = id;
    link.object = object;
    link.key = key;
    link.pred = superseded;
    link.name_data = name_data;
    link.extent = extent;
    return link;
  }

  // Operations [offset, offset + length) of the run.
  [[nodiscard]] OpRun slice(uint32_t offset, uint32_t length) const {
    OpRun part = *this;
    if (length == count()) return part;
    part.set_count(length);
    part.id = id.plus(offset);
    if (is_link()) {
      part.key = part.pred = pred.plus(step() * offset);
    } else if (offset != 0) {
      part.key = part.id.plus(-1);
      part.values += size_t{offset} * value_size;
    }
    return part;
  }
};

static_assert(sizeof(OpRun) == 48, "the memory estimate counts on this");

using OpRuns = Deque<OpRun>;

// Checks all that can be known of a run by itself: its shape, its values, and that it refers to older
// operations.
void check_run(const OpRun& run);

}  // namespace automerge

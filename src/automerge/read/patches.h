// A list of patches, shaped like the result of JavaScript's diff().
#pragma once

#include "automerge/read/walk.h"

namespace automerge {

// Neighbouring inserts, splices and deletes of one object are joined as they are added.
class PatchList {
 public:
  explicit PatchList(Arena& arena) : arena_(arena) {}

  // The patches that follow are for the object at this path.
  void start_object(PathTree::Node path);
  // The path of something in that object.
  PathTree::Node path_to(const PathStep& step) { return paths_.extend(object_, step); }

  void put(const PathStep& step, Value value, bool conflict);
  void increment(const PathStep& step, int64_t amount);
  void flag_conflict(const PathStep& step);
  void remove_key(ByteView key);

  void insert(uint64_t index, Value value, bool conflict);
  // Splices join only if they are given the very same span of marks.
  void splice(uint64_t index, ByteView text, uint64_t width, std::span<const Member> marks);
  void remove(uint64_t index, uint64_t length);
  void mark(std::span<const Value> ranges);

  Value finish();

 private:
  enum class Open { kNothing, kInsert, kSplice, kRemove };
  struct Patch {
    PathTree::Node path;
    Value* path_value;  // filled by finish()
  };

  // Makes sure that the open patch is of this kind and goes on at `index`.
  void continue_at(Open kind, uint64_t index);
  void close();
  void add(ByteView action, PathTree::Node path, std::initializer_list<std::optional<Member>> fields);

  Arena& arena_;
  PathTree paths_;
  PathTree::Node object_ = PathTree::kRoot;
  Deque<Patch> patches_;
  Vector<Value> items_;

  Open open_ = Open::kNothing;
  uint64_t open_index_ = 0;
  uint64_t open_length_ = 0;
  Vector<Value> values_;
  Vector<Value> conflicts_;
  Bytes text_;
  std::span<const Member> marks_;
};

inline Value number_value(uint64_t number) {
  return Value::of_integer(Kind::kInteger, static_cast<int64_t>(number));
}

}  // namespace automerge

// Content to write into a document, as a tree in which equal parts are quick to find.
#pragma once

#include "automerge/read/value.h"
#include "automerge/support/arena.h"

namespace automerge {

struct Mark {
  uint64_t start;
  uint64_t end;
  ByteView name;
  Value value;  // a scalar; null takes the mark away
  bool expands_before;
  bool expands_after;
};

// What a text has beside its characters.
struct Formatting {
  static const Formatting* make(Arena& arena, std::span<const Mark> marks,
                                std::span<const uint64_t> positions) {
    return &(arena.allocate<Formatting>(1).front() = {arena.copy(marks), arena.copy(positions)});
  }

  std::span<const Mark> marks;                // a later one overrides
  std::span<const uint64_t> child_positions;  // ascending; the text has a U+FFFC at each
};

struct Content {
  Value value;                             // of a map or a list, only the kind
  ByteView key;                            // in its parent, if that is a map
  std::span<const Content> children;       // of a map, by key in byte order; of a text, its blocks
  uint64_t hash = 0;                       // of the value and the children
  const Formatting* formatting = nullptr;  // only content that is copied from a document has any

  [[nodiscard]] Kind kind() const { return value.kind(); }
};

using Contents = std::span<const Content>;

// These two give null if there is no such member, or no map.
const Content* find_member(const Content& map, ByteView key);
inline const Content* find_id(const Content& map) { return find_member(map, "id"); }

uint64_t combine_hashes(uint64_t first, uint64_t second);

// Covers the key too.
uint64_t hash_as_member(const Content& content);

// As in JSON, 3 equals 3.0.
bool same_scalar(const Value& left, const Value& right);
bool same_content(const Content& left, const Content& right);

// Takes a tree in document order. Strings are not copied.
class ContentBuilder {
 public:
  explicit ContentBuilder(Arena& arena) : arena_(arena) {}

  // Names the next value, which belongs to a map. Keys must be distinct.
  void key(ByteView name) { key_ = name; }
  void add(Value value);
  void open(Kind kind);
  void close();

  [[nodiscard]] Content root() const { return pending_.front(); }

 private:
  Arena& arena_;
  ByteView key_;
  Vector<Content> pending_;  // each open container, followed by its children so far
  Vector<size_t> open_;
};

}  // namespace automerge

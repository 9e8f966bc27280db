// Content to write into a document, as a tree in which equal parts are quick to find.
#pragma once

#include "automerge/read/value.h"
#include "automerge/support/arena.h"

namespace automerge {

struct Content {
  Value value;                        // of a map or a list, only the kind
  ByteView key;                       // in its parent, if that is a map
  std::span<const Content> children;  // of a map, by key in byte order
  uint64_t hash = 0;                  // of the value and the children

  [[nodiscard]] Kind kind() const { return value.kind(); }
};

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

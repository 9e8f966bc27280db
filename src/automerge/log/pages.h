// Where the host keeps the summary of one document: byte strings under short keys, in byte order.
#pragma once

#include <optional>

#include "automerge/support/arena.h"

namespace automerge {

struct Page {
  ByteView key;
  ByteView content;
};

// The first byte of a key.
enum class PageKind : char {
  kHead = '!',
  kActor = 'a',
  kExcerpt = 'e',
  kHashes = 'h',
  kOperations = 'o',
  kAwaited = 'w',
};

class Pages {
 public:
  virtual ~Pages() = default;

  // The page with the least key in [first, last]. It lies in the arena.
  virtual std::optional<Page> first_between(ByteView first, ByteView last, Arena& arena) = 0;
  virtual void put(ByteView key, ByteView content) = 0;
  // Every page whose key starts with the prefix.
  virtual void erase(ByteView prefix) = 0;

  std::optional<ByteView> get(ByteView key, Arena& arena) {
    const std::optional<Page> page = first_between(key, key, arena);
    return page ? std::optional(page->content) : std::nullopt;
  }
};

inline std::string page_key(PageKind kind, ByteView rest = {}) {
  return static_cast<char>(kind) + std::string(rest);
}

// Actor ids and map keys can be of any length. This gives one that is short as it is, and for any other a
// digest in the arena, which equals no short one.
ByteView short_name(Arena& arena, ByteView name);

// The short name of a key of the root, as a caller that cannot hold NUL spells it.
ByteView short_root_key(Arena& arena, ByteView key);

}  // namespace automerge

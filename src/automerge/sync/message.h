// A message of Automerge's sync protocol:
//
//   42 | heads | need | haves, each: last sync, Bloom filter | chunks | flags
//
// It starts with 43 if a chunk is a whole save, which only a peer that has sent flags understands.
#pragma once

#include <optional>

#include "automerge/encoding/sha256.h"

namespace automerge::sync {

// Ascending and distinct.
using Heads = Vector<Hash>;

Heads sorted_heads(Hashes hashes);

// The sender has `last_sync` with its ancestors, and probably what the filter holds.
struct Have {
  Hashes last_sync;
  ByteView filter;
};

// Views into bytes that must outlive it.
struct Message {
  Hashes heads;
  Hashes need;
  std::optional<Have> have;  // Automerge sends one at most. To ignore more only costs bytes.
  bool takes_saves = true;
  bool starts_over = false;  // "forget what you have sent me"
  bool can_start_over = true;
  bool ignores_changes = false;

  // Appends its chunks, unchecked, to `changes`, unless that is null.
  static Message parse(ByteView bytes, Bytes* changes = nullptr);

  // `chunks` are plain changes, or one save.
  [[nodiscard]] Bytes encode(ByteView chunks = {}) const;
};

}  // namespace automerge::sync

// Client bytes, split into chunks.
#pragma once

#include "automerge/format/chunk.h"
#include "automerge/merge/budget.h"
#include "automerge/merge/incoming.h"

namespace automerge {

struct InputChunk : Chunk {
  Hash hash;
};

// What an input that is no chunk looks like and what to send instead, or nothing if it is no usual mistake.
std::string hint_for_mistake(ByteView input);

// Checks the framing and the checksums, and inflates compressed changes into the arena.
Deque<InputChunk> read_chunks(ByteView input, Budget& budget, Arena& arena);

// Adds the changes of a chunk that is no document.
void take_changes(const InputChunk& chunk, Budget& budget, Incoming& incoming);

}  // namespace automerge

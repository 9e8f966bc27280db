// The engine's working memory, and the count of all that the library holds.
#pragma once

#include "postgres/server.h"

namespace pg_automerge {

void set_up_memory();

// Gives back the blocks of the engine's memory context, if it holds nothing.
void release_idle_memory();

// For documents that outlive a call. `bytes` are those that lie outside the engine's memory.
void count_document(size_t bytes);
void uncount_document(size_t bytes);

}  // namespace pg_automerge

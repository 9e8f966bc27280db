#pragma once

#include "automerge/merge/merge.h"
#include "postgres/server.h"

namespace pg_automerge {

void define_settings();

automerge::WriteOptions write_options();

// For bytes that a database has accepted before.
automerge::WriteOptions rewrite_options();

// "64 MB" or "100 kB".
std::string describe_memory_limit();

// In bytes; nothing means never.
std::optional<size_t> trim_threshold();

}  // namespace pg_automerge

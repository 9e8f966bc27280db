#pragma once

#include "postgres/settings.h"

namespace pg_automerge {

// Validates client bytes as the type's input does, under a guard. A refusal is a SqlError.
Bytes load_document(ByteView input, const automerge::WriteOptions& options);

}  // namespace pg_automerge

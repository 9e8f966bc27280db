#pragma once

#include "postgres/server.h"

namespace pg_automerge {

// Validates client bytes as the type's input does, under a guard. A refusal is a SqlError.
Bytes load_document(ByteView input);

}  // namespace pg_automerge

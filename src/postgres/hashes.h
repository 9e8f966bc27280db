// Change hashes and actor ids as hex text.
#pragma once

#include "automerge/encoding/sha256.h"
#include "postgres/server.h"

namespace pg_automerge {

// These two are for use under a guard. `parameter` names the array in an error.
automerge::Hash parse_hash(ByteView text);
Vector<automerge::Hash> parse_hashes(Datum array, const char* parameter);

// These two can raise.
Datum hex_text(ByteView bytes);
Datum hash_array(automerge::Hashes hashes);

std::string hashes_as_json(automerge::Hashes hashes);

// The length of the run of hex digits at the start.
size_t count_hex_digits(ByteView text);

}  // namespace pg_automerge

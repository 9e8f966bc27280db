// Raw DEFLATE (RFC 1951), with no header or trailer. Both directions can be interrupted.
#pragma once

#include <optional>

#include "automerge/support/bytes.h"

namespace automerge {

// Gives nothing if the result would be longer than `max_size`, and takes little memory to find that out.
std::optional<Bytes> inflate(ByteView deflated, size_t max_size);

Bytes deflate(ByteView bytes);

}  // namespace automerge

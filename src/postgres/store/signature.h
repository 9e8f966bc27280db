// For use under a guard.
#pragma once

#include "postgres/guard.h"

namespace pg_automerge::store {

// An HMAC that only this server can make, and only in this database. Its key is the random number in
// pg_control, which SQL cannot read. Standbys share it, and dumps do not.
varlena* sign(ByteView purpose, ByteView message);

}  // namespace pg_automerge::store

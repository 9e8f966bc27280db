// Between installing this library and ALTER EXTENSION UPDATE, a database has the catalog of 0.1.0.
#pragma once

namespace pg_automerge {

// If it has, other connections may still be using that version's library. This can raise.
bool has_old_catalog();

}  // namespace pg_automerge

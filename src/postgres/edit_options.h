#pragma once

#include "automerge/edit/edit.h"
#include "postgres/server.h"

namespace pg_automerge {

automerge::OwnActors::Id random_actor();

// For a change that this backend makes now, with no message and no author.
automerge::EditOptions edit_options();

}  // namespace pg_automerge

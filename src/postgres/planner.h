#pragma once

namespace pg_automerge {

// Lets an index on (doc::jsonb->>'key') serve doc->>'key', and likewise for the other path operators.
void hook_into_planner();

}  // namespace pg_automerge

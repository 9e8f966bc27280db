#pragma once

#include "server/support/options.h"

namespace pg_automerge::server {

// Returns once a signal has stopped it. Throws what keeps it from starting.
void serve(const Options& options);

}  // namespace pg_automerge::server

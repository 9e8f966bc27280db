#include "postgres/edit_options.h"

#include "postgres/guard.h"
#include "postgres/settings.h"

extern "C" {
#include "access/xact.h"
#include "utils/timestamp.h"
}

namespace pg_automerge {
namespace {

using automerge::OwnActors;

// 832 kB, of which a backend touches only what it uses. The postmaster never edits, so each backend and each
// parallel worker starts with none.
std::array<OwnActors::Entry, 16384> own_actor_entries;
constinit OwnActors own_actors(own_actor_entries, random_actor);

}  // namespace

OwnActors::Id random_actor() {
  OwnActors::Id actor{};
  if (!pg_strong_random(actor.data(), actor.size())) {
    throw SqlError(ERRCODE_INTERNAL_ERROR, "could not generate a random automerge actor id");
  }
  return actor;
}

automerge::EditOptions edit_options() {
  return {.actors = own_actors,
          .time = timestamptz_to_time_t(GetCurrentTransactionStartTimestamp()),
          .write = write_options()};
}

}  // namespace pg_automerge

// What the sync functions on a column and on the store share. For use under a guard.
#pragma once

#include "automerge/sync/session.h"
#include "postgres/guard.h"

namespace pg_automerge {

// Runs work that parses client bytes of this name.
template <class Parse>
auto parse_input(const char* name, Parse parse) {
  try {
    return automerge::blame_input(parse);
  } catch (const automerge::Error& error) {
    throw to_sql_error(error, name);
  }
}

// These two are for the arguments (document, state, message), and give the new state.
Datum receive_sync_message(FunctionCallInfo fcinfo,
                           const std::function<automerge::sync::Session::Stored(ByteView changes)>& store);
// As a row with the message.
Datum generate_sync_message(FunctionCallInfo fcinfo, automerge::sync::Replica& replica);

}  // namespace pg_automerge

// Who sent an orphan to a live table: a role, and the settings by which policies tell its users apart. For
// use under a guard.
#pragma once

#include "postgres/store/layout.h"

namespace pg_automerge::store {

struct Sender {
  // The present user.
  static Sender present(const LiveTable& table);

  // Runs `work` with the sender's role and settings in place of the caller's. 42501 if the role is gone, or
  // if nothing shows that the table's owner has not made this sender up.
  void act(const LiveTable& table, const std::function<void()>& work) const;

  Datum description;  // a text[]: the role, the search path, and the name and value of each custom setting
  ByteView seal;      // over that, which only this server can make
};

}  // namespace pg_automerge::store

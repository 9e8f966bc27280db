// Work whose failure must not end the transaction. For use under a guard.
#pragma once

#include "postgres/guard.h"

namespace pg_automerge::store {

// Runs `work` in a subtransaction, which is rolled back if it gives false or fails. Gives the error, or null.
//
// An error that says nothing about the work is thrown on: a cancel, a conflict with another transaction, a
// lack of memory or disk, or a damaged page.
ErrorData* attempt(const std::function<bool()>& work);

void warn(const std::string& message, const ErrorData& cause);

}  // namespace pg_automerge::store

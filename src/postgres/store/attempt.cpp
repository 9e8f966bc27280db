#include "postgres/store/attempt.h"

extern "C" {
#include "access/xact.h"
#include "utils/resowner.h"
}

namespace pg_automerge::store {
namespace {

bool is_circumstance(int sqlstate) {
  switch (ERRCODE_TO_CATEGORY(sqlstate)) {
    case ERRCODE_CONNECTION_EXCEPTION:
    case ERRCODE_INVALID_TRANSACTION_STATE:
    case ERRCODE_TRANSACTION_ROLLBACK:
    case ERRCODE_OPERATOR_INTERVENTION:
    case ERRCODE_SYSTEM_ERROR:
      return true;
    case ERRCODE_INTERNAL_ERROR:
      return sqlstate != ERRCODE_INTERNAL_ERROR;  // which any extension may raise of a value
    case ERRCODE_INSUFFICIENT_RESOURCES:
      return sqlstate != ERRCODE_CONFIGURATION_LIMIT_EXCEEDED;
    default:
      return sqlstate == ERRCODE_LOCK_NOT_AVAILABLE;
  }
}

}  // namespace

ErrorData* attempt(const std::function<bool()>& work) {
  MemoryContext memory = CurrentMemoryContext;
  ResourceOwner owner = CurrentResourceOwner;
  const auto end = [&](void (*end_subtransaction)()) {
    call_server(end_subtransaction);
    MemoryContextSwitchTo(memory);
    CurrentResourceOwner = owner;
  };

  call_server([] { BeginInternalSubTransaction(nullptr); });
  MemoryContextSwitchTo(memory);
  bool keep = false;
  try {
    // The inner guard gives every kind of exception one form.
    keep = call_server([&] { return guard([&] { return work(); }); });
  } catch (const ServerError& error) {
    end(RollbackAndReleaseCurrentSubTransaction);
    if (is_circumstance(error.data->sqlerrcode)) throw;
    return error.data;
  }
  end(keep ? ReleaseCurrentSubTransaction : RollbackAndReleaseCurrentSubTransaction);
  return nullptr;
}

void warn(const std::string& message, const ErrorData& cause) {
  call_server([&] { ereport(WARNING, errmsg_internal("%s: %s", message.c_str(), cause.message)); });
}

}  // namespace pg_automerge::store

// How a sync server, which has no rights of its own, works for its clients.
#include "postgres/datum.h"
#include "postgres/store/acting.h"
#include "postgres/store/signature.h"

extern "C" {
#include "utils/acl.h"
#include "utils/guc.h"
#include "utils/rls.h"
}

namespace pg_automerge::store {
namespace {

[[noreturn]] void refuse_role(const std::string& name, const char* reason) {
  throw SqlError(ERRCODE_INVALID_AUTHORIZATION_SPECIFICATION, "role \"" + name + "\" " + reason);
}

void set_for_transaction(const char* name, const char* value) {
  call_server(
      [=] { set_config_option(name, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_LOCAL, true, 0, false); });
}

}  // namespace

// For the arguments (role, claims, the qualified name of a live table or NULL).
SQL_FUNCTION(automerge_store_act_as) {
  if (PG_ARGISNULL(0) || PG_ARGISNULL(1))
    throw SqlError(ERRCODE_NULL_VALUE_NOT_ALLOWED, "role and claims must not be NULL");
  const std::string name(Argument(fcinfo, 0).all());
  const Oid role = call_server([&] { return get_role_oid(name.c_str(), true); });
  if (role == InvalidOid || !can_become(GetSessionUserId(), role))
    refuse_role(name, "does not exist, or is not granted to the sync server");
  if (call_server([=] { return has_bypassrls_privilege(role); })) refuse_role(name, "bypasses row security");

  set_for_transaction("role", name.c_str());
  set_for_transaction("request.jwt.claims", std::string(Argument(fcinfo, 1).all()).c_str());
  if (PG_ARGISNULL(2)) PG_RETURN_VOID();
  const std::string table(Argument(fcinfo, 2).all());
  const bool escapes_policies = call_server([&] {
    const Oid oid = DatumGetObjectId(DirectFunctionCall1(regclassin, CStringGetDatum(table.c_str())));
    return check_enable_rls(oid, role, true) == RLS_NONE_ENV;
  });
  if (escapes_policies) refuse_role(name, "bypasses row security, as the table's owner");
  PG_RETURN_VOID();
}

SQL_FUNCTION(automerge_store_secret) {
  const Oid role = GetUserId();
  PG_RETURN_POINTER(sign("pg_automerge secret", {reinterpret_cast<const char*>(&role), sizeof role}));
}

}  // namespace pg_automerge::store

#include "postgres/store/acting.h"

extern "C" {
#include "utils/acl.h"
#include "utils/guc.h"
}

namespace pg_automerge::store {

bool can_become(Oid member, Oid role) {
#if PG_VERSION_NUM >= 160000
  return call_server([=] { return member_can_set_role(member, role); });
#else
  return call_server([=] { return is_member_of_role(member, role); });
#endif
}

void LocalSettings::set(const char* name, const char* value) {
  if (level_ == 0) level_ = NewGUCNestLevel();
  call_server([&] {
    set_config_option(name, value, PGC_USERSET, PGC_S_SESSION, GUC_ACTION_SAVE, true, ERROR, false);
  });
}

bool LocalSettings::restore() {
  if (std::uncaught_exceptions() != exceptions_) return false;
  if (level_ != 0) AtEOXact_GUC(true, std::exchange(level_, 0));
  return true;
}

ActingAs::ActingAs(Oid role, Policies policies) {
  ++depth;
  GetUserIdAndSecContext(&caller_, &caller_context_);
  SetUserIdAndSecContext(role, (caller_context_ & ~SECURITY_NOFORCE_RLS) | SECURITY_LOCAL_USERID_CHANGE |
                                   (policies == Policies::kSpareOwner ? SECURITY_NOFORCE_RLS : 0));
}

ActingAs::~ActingAs() {
  --depth;
  if (restore()) SetUserIdAndSecContext(caller_, caller_context_);
}

void ActingAs::use_search_path(const std::string& path) {
  const bool is_blank = path.find_first_not_of(' ') == std::string::npos;
  set("search_path", ("pg_catalog, " + (is_blank ? "" : path + ", ") + "pg_temp").c_str());
}

}  // namespace pg_automerge::store

// Acting as another role. For use under a guard.
#pragma once

#include "postgres/guard.h"

namespace pg_automerge::store {

// Until its end, statements run as a role, as in a SECURITY DEFINER function.
class ActingAs {
 public:
  enum class Policies {
    kApply,
    kSpareOwner,  // as for a foreign key, despite FORCE ROW LEVEL SECURITY
  };

  ActingAs(Oid role, Policies policies);
  ActingAs(const ActingAs&) = delete;
  ActingAs& operator=(const ActingAs&) = delete;
  ~ActingAs();

  static bool is_in_effect() { return depth != 0; }

  // Each setting lasts as long as this object.
  void set(const char* name, const char* value);
  // Code of users must not run for a role on the path of another. Temporary tables come last on this one.
  void use_search_path(const std::string& path);

 private:
  static inline int depth = 0;

  Oid caller_ = InvalidOid;
  int caller_context_ = 0;
  int setting_level_ = 0;
  int exceptions_ = std::uncaught_exceptions();
};

}  // namespace pg_automerge::store

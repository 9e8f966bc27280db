// Acting as another role, or under other settings. For use under a guard.
#pragma once

#include "postgres/guard.h"

namespace pg_automerge::store {

// Whether SET ROLE would let it.
bool can_become(Oid member, Oid role);

// Each setting lasts as long as this object, as with a function's SET clause.
class LocalSettings {
 public:
  LocalSettings() = default;
  LocalSettings(const LocalSettings&) = delete;
  LocalSettings& operator=(const LocalSettings&) = delete;
  ~LocalSettings() { restore(); }

  void set(const char* name, const char* value);

 protected:
  // False while an error unwinds, after which the rollback restores everything.
  bool restore();

 private:
  int level_ = 0;
  int exceptions_ = std::uncaught_exceptions();
};

// Until its end, statements run as a role, as in a SECURITY DEFINER function.
class ActingAs : public LocalSettings {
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

  // Code of users must not run for a role on the path of another. Temporary tables come last on this one.
  void use_search_path(const std::string& path);

 private:
  static inline int depth = 0;

  Oid caller_ = InvalidOid;
  int caller_context_ = 0;
};

}  // namespace pg_automerge::store

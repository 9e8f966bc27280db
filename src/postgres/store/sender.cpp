#include "postgres/store/sender.h"

#include "automerge/encoding/leb128.h"
#include "automerge/support/sort.h"
#include "postgres/datum.h"
#include "postgres/store/acting.h"
#include "postgres/store/row.h"
#include "postgres/store/signature.h"
#include "postgres/text.h"

extern "C" {
#include "catalog/namespace.h"
#include "utils/acl.h"
#include "utils/guc_tables.h"
}

namespace pg_automerge::store {
namespace {

struct Setting {
  std::string name;
  std::string value;

  bool operator<(const Setting& other) const { return name < other.name; }
};

// Those that applications invent, such as request.jwt.claims, unless they are the same for the whole server.
Vector<Setting> custom_settings() {
#if PG_VERSION_NUM >= 160000
  int count = 0;
  config_generic** variables = call_server([&] { return get_guc_variables(&count); });
#else
  const int count = GetNumConfigOptions();
  config_generic** variables = get_guc_variables();
#endif
  Vector<Setting> settings;
  for (const config_generic* variable : std::span(variables, count)) {
    if ((variable->flags & GUC_CUSTOM_PLACEHOLDER) == 0 || variable->source < PGC_S_GLOBAL) continue;
    const char* value = call_server([=] { return GetConfigOption(variable->name, true, false); });
    if (value != nullptr && *value != '\0') settings.push_back({variable->name, value});
  }
  automerge::sort(settings);
  return settings;
}

// PostgREST puts a request's credentials in these, and they must not be stored.
bool is_secret(const Setting& setting) {
  return setting.name.starts_with("request.header") || setting.name.starts_with("request.cookie");
}

Vector<std::string> describe_present_user() {
  Vector<std::string> fields = {call_server([] { return GetUserNameFromId(GetUserId(), false); }),
                                namespace_search_path};
  for (const Setting& setting : custom_settings()) {
    if (!is_secret(setting)) fields.insert(fields.end(), {setting.name, setting.value});
  }
  return fields;
}

ByteView seal_of(const LiveTable& table, const Vector<std::string>& fields) {
  Bytes message;
  automerge::append_unsigned(message, table.oid);
  for (const std::string& field : fields) automerge::append_blob(message, field);
  return content_of(sign("pg_automerge sender", message.view()));
}

}  // namespace

Sender Sender::present(const LiveTable& table) {
  const Vector<std::string> fields = describe_present_user();
  return {call_server([&] { return text_array(fields, text_datum); }), seal_of(table, fields)};
}

void Sender::act(const LiveTable& table, const std::function<void()>& work) const {
  Vector<std::string> fields;
  for (const std::optional<ByteView>& field : text_elements(description))
    fields.emplace_back(field.value_or(""));
  if (fields == describe_present_user()) return work();

  const Oid role =
      fields.size() < 2 ? InvalidOid : call_server([&] { return get_role_oid(fields[0].c_str(), true); });
  if (role == InvalidOid) refuse_edit("the role that sent it no longer exists");
  // The owner writes both the orphans' table and the triggers. Those could take such a role in any case.
  const bool is_within_reach = role == GetUserId() || can_become(table.owner, role) ||
                               (!InLocalUserIdChange() && can_become(GetSessionUserId(), role));
  if (!is_within_reach && seal != seal_of(table, fields)) {
    refuse_edit("it was sent to another database, so this one cannot vouch for its sender");
  }

  ActingAs sender(role, ActingAs::Policies::kApply);
  sender.use_search_path(fields[1]);
  sender.set("row_security", "on");
  for (const Setting& setting : custom_settings()) sender.set(setting.name.c_str(), "");
  for (size_t i = 2; i + 1 < fields.size(); i += 2) {
    // A library that this connection has loaded may own the name.
    const bool is_custom =
        fields[i].contains('.') && call_server([&] {
          return GetConfigOption(fields[i].c_str(), true, false) == nullptr ||
                 (GetConfigOptionFlags(fields[i].c_str(), true) & GUC_CUSTOM_PLACEHOLDER) != 0;
        });
    if (is_custom) sender.set(fields[i].c_str(), fields[i + 1].c_str());
  }
  work();
}

}  // namespace pg_automerge::store

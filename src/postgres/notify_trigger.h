// The declaration of an automerge_notify() trigger.
#pragma once

#include "postgres/server.h"

extern "C" {
#include "commands/trigger.h"
}

namespace pg_automerge {

struct NotifyTrigger {
  // Raises unless the trigger is declared properly.
  static NotifyTrigger check(FunctionCallInfo fcinfo);

  [[nodiscard]] bool is_document(int column) const;

  const TriggerData* data;
  TupleDesc columns;
  const char* table;  // qualified and quoted
  const char* channel;
  List* key_columns;  // indexes into `columns`
  Oid document_type;
};

}  // namespace pg_automerge

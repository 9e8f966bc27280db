// Finding the extension's objects from one of its functions, wherever its schema is and whatever search_path
// says. These can raise.
#pragma once

#include "postgres/server.h"

namespace pg_automerge {

Oid document_type_for(Oid function);

// The extension's operator with the same name and right operand as an operator on jsonb, or InvalidOid.
Oid operator_like(Oid jsonb_operator, Oid function);

}  // namespace pg_automerge

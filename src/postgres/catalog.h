// Looking up types, operators and functions, whatever search_path says. The extension's own are found from
// one of its functions, wherever its schema is. These can raise.
#pragma once

#include "postgres/server.h"

namespace pg_automerge {

Oid document_type_for(Oid function);

// The extension's operator with the same name and right operand as an operator on jsonb, or InvalidOid.
Oid operator_like(Oid jsonb_operator, Oid function);

// A polymorphic function learns the type of its first argument from the expression that calls it.
FmgrInfo function_taking(Oid function, Oid type);

}  // namespace pg_automerge

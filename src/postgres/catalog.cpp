#include "postgres/catalog.h"

extern "C" {
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "utils/lsyscache.h"
#include "utils/syscache.h"
}

namespace pg_automerge {

Oid document_type_for(Oid function) {
  return GetSysCacheOid2(TYPENAMENSP, Anum_pg_type_oid, CStringGetDatum("automerge"),
                         ObjectIdGetDatum(get_func_namespace(function)));
}

Oid operator_like(Oid jsonb_operator, Oid function) {
  Oid left = InvalidOid;
  Oid right = InvalidOid;
  op_input_types(jsonb_operator, &left, &right);
  return GetSysCacheOid4(OPERNAMENSP, Anum_pg_operator_oid, CStringGetDatum(get_opname(jsonb_operator)),
                         ObjectIdGetDatum(document_type_for(function)), ObjectIdGetDatum(right),
                         ObjectIdGetDatum(get_func_namespace(function)));
}

}  // namespace pg_automerge

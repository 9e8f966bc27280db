#include "postgres/catalog.h"

extern "C" {
#include "catalog/pg_operator.h"
#include "catalog/pg_type.h"
#include "nodes/makefuncs.h"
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

FmgrInfo function_taking(Oid function, Oid type) {
  FmgrInfo info;
  fmgr_info(function, &info);
  List* arguments = lappend(NIL, makeNullConst(type, -1, InvalidOid));
  info.fn_expr = reinterpret_cast<Node*>(makeFuncExpr(function, get_func_rettype(function), arguments,
                                                      InvalidOid, InvalidOid, COERCE_EXPLICIT_CALL));
  return info;
}

}  // namespace pg_automerge

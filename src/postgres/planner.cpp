// The planner matches index expressions by their spelling. So an index that applies a path operator to the
// cast is shown to it a second time, spelt with our operator. Queries are not rewritten, and keep the faster
// one.
#include "postgres/planner.h"

#include "postgres/catalog.h"
#include "postgres/guard.h"

extern "C" {
#include "access/transam.h"
#include "catalog/pg_type_d.h"
#include "nodes/nodeFuncs.h"
#include "optimizer/plancat.h"
#include "utils/fmgroids.h"
#include "utils/lsyscache.h"

PGDLLEXPORT Datum automerge_to_jsonb(PG_FUNCTION_ARGS);
}

namespace pg_automerge {
namespace {

get_relation_info_hook_type next_hook = nullptr;

bool is_jsonb_path_operator(const OpExpr* operation) {
  // A user's operator of the same name may stand for another of these functions.
  if (operation->opno >= FirstGenbkiObjectId) return false;
  const Oid function = get_opcode(operation->opno);
  return function == F_JSONB_OBJECT_FIELD || function == F_JSONB_OBJECT_FIELD_TEXT ||
         function == F_JSONB_EXTRACT_PATH || function == F_JSONB_EXTRACT_PATH_TEXT;
}

bool is_our_cast(const FuncExpr* call) {
  if (!IsA(call, FuncExpr) || list_length(call->args) != 1) return false;
  FmgrInfo function;
  fmgr_info(call->funcid, &function);
  return function.fn_addr == automerge_to_jsonb;
}

// `changed` points to a bool.
Node* respell(Node* node, void* changed) {
  if (node == nullptr) return nullptr;
#if PG_VERSION_NUM >= 160000
  Node* copy = expression_tree_mutator_impl(node, respell, changed);
#else
  Node* copy =
      expression_tree_mutator(node, reinterpret_cast<Node* (*)()>(reinterpret_cast<void*>(respell)), changed);
#endif
  auto* operation = reinterpret_cast<OpExpr*>(copy);
  if (!IsA(copy, OpExpr) || !is_jsonb_path_operator(operation)) return copy;
  const auto* cast = static_cast<const FuncExpr*>(linitial(operation->args));
  const Oid ours = is_our_cast(cast) ? operator_like(operation->opno, cast->funcid) : InvalidOid;
  if (!OidIsValid(ours)) return copy;

  operation->opno = ours;
  operation->opfuncid = get_opcode(ours);
  // An operator's argument, unlike a cast's, is relabelled if its type is a domain.
  Node* document = static_cast<Node*>(linitial(cast->args));
  linitial(operation->args) = applyRelabelType(document, getBaseType(exprType(document)), -1, InvalidOid,
                                               COERCE_IMPLICIT_CAST, -1, false);
  *static_cast<bool*>(changed) = true;
  return copy;
}

List* respell_all(List* expressions, bool& changed) {
  return reinterpret_cast<List*>(respell(reinterpret_cast<Node*>(expressions), &changed));
}

void add_respelt_indexes(PlannerInfo* root, Oid table, bool inheritance_parent, RelOptInfo* relation) {
  if (next_hook != nullptr) next_hook(root, table, inheritance_parent, relation);
  for (int i = list_length(relation->indexlist); i-- != 0;) {
    const IndexOptInfo* index = list_nth_node(IndexOptInfo, relation->indexlist, i);
    bool keys_changed = false;
    bool predicate_changed = false;
    List* keys = respell_all(index->indexprs, keys_changed);
    List* predicate = respell_all(index->indpred, predicate_changed);
    const auto add = [&](bool new_keys, bool new_predicate) {
      auto* twin = static_cast<IndexOptInfo*>(std::memcpy(palloc(sizeof *index), index, sizeof *index));
      if (new_keys) twin->indexprs = keys;
      if (new_keys) twin->indextlist = respell_all(index->indextlist, keys_changed);
      if (new_predicate) twin->indpred = predicate;
      relation->indexlist = lappend(relation->indexlist, twin);
    };
    if (keys_changed) add(true, false);
    if (predicate_changed) add(false, true);
    if (keys_changed && predicate_changed) add(true, true);
  }
}

}  // namespace

void hook_into_planner() { next_hook = std::exchange(get_relation_info_hook, add_respelt_indexes); }

// It answers nothing. Being asked loads the library, before the planner looks at a query's indexes.
UNGUARDED_SQL_FUNCTION(automerge_path_support) { PG_RETURN_POINTER(nullptr); }

}  // namespace pg_automerge

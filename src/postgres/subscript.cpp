// doc['key'][0], for reading. Subscripts parse as jsonb's do, and select as a path does.
#include "postgres/datum.h"
#include "postgres/path.h"

extern "C" {
#include "catalog/pg_type_d.h"
#include "executor/execExpr.h"
#include "nodes/nodeFuncs.h"
#include "nodes/subscripting.h"
#include "utils/lsyscache.h"
}

namespace pg_automerge {
namespace {

void transform(SubscriptingRef* reference, List* subscripts, ParseState* parser, bool is_slice,
               bool is_assignment) {
  if (is_assignment) {
    ereport(ERROR, errcode(ERRCODE_FEATURE_NOT_SUPPORTED),
            errmsg("cannot assign to a subscript of type automerge"),
            errhint("A document changes only by gaining changes: use merge() or automerge_set()."));
  }
  getSubscriptingRoutines(JSONBOID, nullptr)->transform(reference, subscripts, parser, is_slice, false);
}

std::optional<Datum> select(Datum document, const SubscriptingRefState& state) {
  const auto* reference = static_cast<const SubscriptingRef*>(state.workspace);
  Arena arena;
  Vector<automerge::PathStep> path;
  for (int i = 0; i < state.numupper; ++i) {
    if (state.upperindexnull[i]) return std::nullopt;
    const bool is_number = exprType(static_cast<Node*>(list_nth(reference->refupperindexpr, i))) == INT4OID;
    const ByteView text = is_number ? arena.copy(std::to_string(DatumGetInt32(state.upperindex[i])))
                                    : arena.copy(Argument(state.upperindex[i]).all());
    path.push_back(parse_step(arena, text));
  }
  return jsonb_at(document, path);
}

void fetch(ExprState* /*expression*/, ExprEvalStep* step, ExprContext* /*context*/) {
  const std::optional<Datum> found = guard([=] { return select(*step->resvalue, *step->d.sbsref.state); });
  *step->resnull = !found;
  *step->resvalue = found.value_or(0);
}

void exec_setup(const SubscriptingRef* reference, SubscriptingRefState* state, SubscriptExecSteps* steps) {
  state->workspace = const_cast<SubscriptingRef*>(reference);
  *steps = {.sbs_fetch = fetch};
}

constexpr SubscriptRoutines kRoutines = {
    .transform = transform, .exec_setup = exec_setup, .fetch_strict = true};

}  // namespace

UNGUARDED_SQL_FUNCTION(automerge_subscript_handler) { PG_RETURN_POINTER(&kRoutines); }

}  // namespace pg_automerge

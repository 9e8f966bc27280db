// merge_agg.
#include "postgres/datum.h"
#include "postgres/expanded.h"
#include "postgres/settings.h"

namespace pg_automerge {
namespace {

struct State {
  HeldDocument document;
  bool combined;  // no one input contains all the others
};

State* state_argument(FunctionCallInfo fcinfo, int index) {
  return PG_ARGISNULL(index) ? nullptr : reinterpret_cast<State*>(PG_GETARG_POINTER(index));
}

State* new_state(MemoryContext context, ByteView stored, bool combined) {
  void* place = call_server([=] { return MemoryContextAlloc(context, sizeof(State)); });
  return new (place) State{{context, stored}, combined};
}

// Gives the first argument, a state or NULL, with `input` merged in.
Datum absorb(FunctionCallInfo fcinfo, automerge::StoredValue& input, bool input_is_combined) {
  MemoryContext context = nullptr;
  if (AggCheckCallContext(fcinfo, &context) == 0) {
    throw SqlError(ERRCODE_INTERNAL_ERROR, "merge_agg support function called outside an aggregate");
  }
  State* state = state_argument(fcinfo, 0);
  if (state == nullptr) PG_RETURN_POINTER(new_state(context, input.all(), input_is_combined));

  using Is = automerge::Union::Is;
  automerge::ValueInMemory current(state->document.bytes());
  const automerge::Union result = automerge::merge_documents(current, input, write_options());
  if (result.is != Is::kFirst) {
    state->document.replace(result.is == Is::kNew ? result.merged.view() : input.all());
    state->combined = result.is == Is::kNew || input_is_combined;
  }
  PG_RETURN_POINTER(state);
}

Datum unchanged_state(FunctionCallInfo fcinfo) {
  fcinfo->isnull = PG_ARGISNULL(0);
  return PG_GETARG_DATUM(0);
}

}  // namespace

SQL_FUNCTION(automerge_merge_agg_trans) {
  if (PG_ARGISNULL(1)) return unchanged_state(fcinfo);
  Argument input(fcinfo, 1);
  return absorb(fcinfo, input, false);
}

SQL_FUNCTION(automerge_merge_agg_combine) {
  const State* other = state_argument(fcinfo, 1);
  if (other == nullptr) return unchanged_state(fcinfo);
  automerge::ValueInMemory input(other->document.bytes());
  return absorb(fcinfo, input, other->combined);
}

// A serialized state is the stored value, then one byte for `combined`.
SQL_FUNCTION(automerge_merge_agg_serialize) {
  const State* state = state_argument(fcinfo, 0);
  const ByteView stored = state->document.bytes();
  varlena* serialized = allocate_varlena(stored.size() + 1);
  *std::copy(stored.begin(), stored.end(), VARDATA(serialized)) = static_cast<char>(state->combined);
  PG_RETURN_BYTEA_P(serialized);
}

SQL_FUNCTION(automerge_merge_agg_deserialize) {
  Argument serialized(fcinfo, 0);
  const ByteView bytes = serialized.all();
  PG_RETURN_POINTER(new_state(CurrentMemoryContext, bytes.substr(0, bytes.size() - 1), bytes.back() != 0));
}

SQL_FUNCTION(automerge_merge_agg_final) {
  State* state = state_argument(fcinfo, 0);
  if (state == nullptr) PG_RETURN_NULL();
  if (state->combined) return expanded_result(fcinfo, state->document.bytes());
  PG_RETURN_POINTER(copy_to_varlena(state->document.sealed_bytes()));
}

}  // namespace pg_automerge

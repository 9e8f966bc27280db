// merge_agg.
#include "postgres/datum.h"
#include "postgres/expanded.h"
#include "postgres/memory.h"
#include "postgres/settings.h"

namespace pg_automerge {
namespace {

// It lies in a memory context together with its document, so that a hash aggregate knows when to spill.
class State {
 public:
  State(MemoryContext context, ByteView stored, bool is_combined) : context_(context) {
    replace(stored, is_combined);
    on_reset_.func = [](void* self) { uncount_document(static_cast<State*>(self)->document().size()); };
    on_reset_.arg = this;
    MemoryContextRegisterResetCallback(context, &on_reset_);
  }
  State(const State&) = delete;
  State& operator=(const State&) = delete;

  // Nothing changes if this fails.
  void replace(ByteView stored, bool is_combined) {
    varlena* old = std::exchange(value_, copy_to_varlena(stored, context_));
    count_document(stored.size());
    combined_ = is_combined;
    if (old == nullptr) return;
    uncount_document(content_of(old).size());
    pfree(old);
  }

  [[nodiscard]] ByteView document() const { return content_of(value_); }
  // Whether no one input contains all the others.
  [[nodiscard]] bool combined() const { return combined_; }

 private:
  MemoryContext context_;
  MemoryContextCallback on_reset_{};
  varlena* value_ = nullptr;
  bool combined_ = false;
};

State* state_argument(FunctionCallInfo fcinfo, int index) {
  return PG_ARGISNULL(index) ? nullptr : reinterpret_cast<State*>(PG_GETARG_POINTER(index));
}

State* new_state(MemoryContext context, ByteView stored, bool combined) {
  void* place = call_server([=] { return MemoryContextAlloc(context, sizeof(State)); });
  return new (place) State(context, stored, combined);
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
  automerge::ValueInMemory current(state->document());
  const automerge::Union result = automerge::merge_documents(current, input, write_options());
  if (result.is != Is::kFirst) {
    const bool is_new = result.is == Is::kNew;
    state->replace(is_new ? result.merged.view() : input.all(), is_new || input_is_combined);
  }
  PG_RETURN_POINTER(state);
}

}  // namespace

SQL_FUNCTION(automerge_merge_agg_trans) {
  if (PG_ARGISNULL(1)) return argument_as_it_is(fcinfo, 0);
  Argument input(fcinfo, 1);
  return absorb(fcinfo, input, false);
}

SQL_FUNCTION(automerge_merge_agg_combine) {
  const State* other = state_argument(fcinfo, 1);
  if (other == nullptr) return argument_as_it_is(fcinfo, 0);
  automerge::ValueInMemory input(other->document());
  return absorb(fcinfo, input, other->combined());
}

// A serialized state is the stored value, then one byte for `combined`.
SQL_FUNCTION(automerge_merge_agg_serialize) {
  const State* state = state_argument(fcinfo, 0);
  const ByteView stored = state->document();
  varlena* serialized = allocate_varlena(stored.size() + 1);
  *std::copy(stored.begin(), stored.end(), VARDATA(serialized)) = static_cast<char>(state->combined());
  PG_RETURN_BYTEA_P(serialized);
}

SQL_FUNCTION(automerge_merge_agg_deserialize) {
  Argument serialized(fcinfo, 0);
  const ByteView bytes = serialized.all();
  PG_RETURN_POINTER(new_state(CurrentMemoryContext, bytes.substr(0, bytes.size() - 1), bytes.back() != 0));
}

SQL_FUNCTION(automerge_merge_agg_final) {
  const State* state = state_argument(fcinfo, 0);
  if (state == nullptr) PG_RETURN_NULL();
  return state->combined() ? make_expanded(Bytes(state->document())) : make_flat(state->document());
}

}  // namespace pg_automerge

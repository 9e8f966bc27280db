#include "postgres/store/query.h"

#include "postgres/datum.h"

extern "C" {
#include "access/htup_details.h"
#include "access/xact.h"
#include "jit/jit.h"
#include "nodes/makefuncs.h"
#include "optimizer/cost.h"
#include "parser/parse_node.h"
#include "utils/lsyscache.h"
#include "utils/plancache.h"
#include "utils/snapmgr.h"
}

namespace pg_automerge::store {
namespace {

struct KeptPlan {
  SPIPlanPtr plan = nullptr;
  int users = 0;
  Oid parameter_type = InvalidOid;  // these two for run_with_expression()
  Node* (*make_expression)(ParseState*) = nullptr;
};

// Keeps a plan in the cache while a statement runs, whose triggers may run others.
class PlanInUse {
 public:
  PlanInUse(const std::string& sql, std::span<const Oid> types) : entry_(find(sql, types)) { ++entry_.users; }
  PlanInUse(const PlanInUse&) = delete;
  PlanInUse& operator=(const PlanInUse&) = delete;
  ~PlanInUse() { --entry_.users; }

  KeptPlan* operator->() const { return &entry_; }

 private:
  static KeptPlan& find(const std::string& sql, std::span<const Oid> types) {
    // Clients choose which columns a save writes, and each choice is a statement.
    constexpr size_t kMostPlans = 512;
    static std::map<std::string, KeptPlan> plans;
    if (plans.size() > kMostPlans) {
      std::erase_if(plans, [](const auto& entry) {
        if (entry.second.users == 0) SPI_freeplan(entry.second.plan);
        return entry.second.users == 0;
      });
    }
    // Under row security a plan serves one role, so roles that take turns each need theirs.
    const Oid user = GetUserId();
    std::string key(reinterpret_cast<const char*>(&user), sizeof user);
    key.append(reinterpret_cast<const char*>(types.data()), types.size_bytes()).append(sql);
    return plans[key];
  }

  KeptPlan& entry_;
};

SPIPlanPtr kept(SPIPlanPtr plan) {
  if (plan == nullptr || SPI_keepplan(plan) != 0) elog(ERROR, "could not prepare a statement");
  return plan;
}

template <class Execute>
Result in_spi(Execute execute) {
  return call_server([&] {
    MemoryContext caller = CurrentMemoryContext;
    SPI_connect();
    if (const int status = execute(); status < 0) elog(ERROR, "%s", SPI_result_code_string(status));
    MemoryContextSwitchTo(caller);
    const Result result = Result::of_last_call();
    SPI_finish();
    return result;
  });
}

// A plan that was made for an empty table lasts while a statement fills it, so it must use the index from the
// start. Every statement here finds few rows, which leaves nothing for JIT either.
class IndexesOnly {
 public:
  IndexesOnly() = default;
  IndexesOnly(const IndexesOnly&) = delete;
  IndexesOnly& operator=(const IndexesOnly&) = delete;
  ~IndexesOnly() { end(); }

  void end() {
    if (std::exchange(has_ended_, true)) return;
    enable_seqscan = scans_;
    jit_enabled = jit_;
  }

 private:
  bool scans_ = std::exchange(enable_seqscan, false);
  bool jit_ = std::exchange(jit_enabled, false);
  bool has_ended_ = false;
};

template <class Prepare, class Execute>
Result run_kept(const PlanInUse& cached, Prepare prepare, Execute execute) {
  IndexesOnly planning;
  return in_spi([&] {
    if (cached->plan == nullptr) cached->plan = kept(prepare());
    ReleaseCachedPlan(SPI_plan_get_cached_plan(cached->plan), CurrentResourceOwner);
    planning.end();
    return execute();
  });
}

Node* resolve_parameter(ParseState* state, ParamRef* reference) {
  const auto& entry = *static_cast<const KeptPlan*>(state->p_ref_hook_state);
  if (reference->number != 1) return entry.make_expression(state);
  Param* parameter = makeNode(Param);
  parameter->paramkind = PARAM_EXTERN;
  parameter->paramid = 1;
  parameter->paramtype = entry.parameter_type;
  parameter->paramtypmod = -1;
  parameter->paramcollid = get_typcollation(entry.parameter_type);
  parameter->location = reference->location;
  return reinterpret_cast<Node*>(parameter);
}

[[noreturn]] void throw_altered(SourceLine where = SourceLine()) {
  throw SqlError(ERRCODE_DATATYPE_MISMATCH, "a table that holds automerge documents has been altered", {}, {},
                 where);
}

}  // namespace

Parameter text_parameter(ByteView server_text) {
  return {TEXTOID, PointerGetDatum(copy_to_varlena(server_text))};
}

Parameter bytes_parameter(ByteView bytes) { return {BYTEAOID, PointerGetDatum(copy_to_varlena(bytes))}; }

Result Result::of_last_call() {
  Result result;
  result.count_ = SPI_processed;
  if (SPI_tuptable == nullptr || SPI_processed == 0) return result;
  result.shape_ = CreateTupleDescCopy(SPI_tuptable->tupdesc);
  result.rows_ = palloc_array(HeapTuple, SPI_processed);  // NOLINT(bugprone-sizeof-expression): of pointers
  std::transform(SPI_tuptable->vals, SPI_tuptable->vals + SPI_processed, result.rows_, heap_copytuple);
  return result;
}

std::optional<Datum> Result::nullable(int column, Oid type, uint64_t row) const {
  if (row >= count_ || TupleDescAttr(shape_, column)->atttypid != type) throw_altered();
  bool is_null = false;
  const Datum value = heap_getattr(rows_[row], column + 1, shape_, &is_null);
  return is_null ? std::nullopt : std::optional(value);
}

Datum Result::at(int column, Oid type, uint64_t row) const {
  const std::optional<Datum> value = nullable(column, type, row);
  if (!value) throw_altered();
  return *value;
}

ByteView Result::content(int column, Oid type, uint64_t row) const {
  const std::optional<Datum> value = nullable(column, type, row);
  return value ? content_of(call_server([&] { return PG_DETOAST_DATUM_PACKED(*value); })) : ByteView();
}

Result run(const std::string& sql, const Parameters& parameters, View view) {
  Vector<Oid> types;
  Vector<Datum> values;
  std::string nulls;
  for (const Parameter& parameter : parameters) {
    types.push_back(parameter.type);
    values.push_back(parameter.value.value_or(0));
    nulls += parameter.value ? ' ' : 'n';
  }
  const PlanInUse cached(sql, types);
  const auto prepare = [&] {
    return SPI_prepare_cursor(sql.c_str(), static_cast<int>(types.size()), types.data(),
                              CURSOR_OPT_GENERIC_PLAN);
  };
  return run_kept(cached, prepare, [&] {
    return SPI_execute_snapshot(cached->plan, values.data(), nulls.c_str(),
                                view == View::kLatest ? GetLatestSnapshot() : InvalidSnapshot,
                                InvalidSnapshot, view == View::kCallers, true, 0);
  });
}

Result run_with_expression(const std::string& sql, const Parameter& parameter,
                           Node* (*make_expression)(ParseState*)) {
  const PlanInUse cached(sql, {&parameter.type, 1});
  cached->parameter_type = parameter.type;
  cached->make_expression = make_expression;
  const auto set_up_parser = [](ParseState* state, void* entry) {
    state->p_paramref_hook = resolve_parameter;
    state->p_ref_hook_state = entry;
  };
  const auto prepare = [&] {
    return SPI_prepare_params(sql.c_str(), set_up_parser, cached.operator->(), CURSOR_OPT_GENERIC_PLAN);
  };
  return run_kept(cached, prepare, [&] {
    ParamListInfo list = makeParamList(1);
    list->params[0] = {parameter.value.value_or(0), !parameter.value, PARAM_FLAG_CONST, parameter.type};
    return SPI_execute_plan_with_paramlist(cached->plan, list, false, 0);
  });
}

TextCursor::TextCursor(const std::string& sql)
    : portal_(call_server([&] {
        SPI_connect();
        CommandCounterIncrement();
        PushCopiedSnapshot(GetLatestSnapshot());
        Portal portal = SPI_cursor_open_with_args(nullptr, sql.c_str(), 0, nullptr, nullptr, nullptr, true,
                                                  CURSOR_OPT_NO_SCROLL);
        PopActiveSnapshot();
        SPI_finish();
        return portal;
      })) {}

void TextCursor::for_each(const std::function<void(ByteView)>& visit) {
  // Pinned, it cannot be closed by a trigger. An error unpins it.
  call_server([&] { PinPortal(portal_); });
  for (bool more = true; more;) {
    with_scratch_memory([&] {
      const Result row = in_spi([&] {
        SPI_cursor_fetch(portal_, true, 1);
        return SPI_OK_FETCH;
      });
      more = row.any();
      if (more) visit(row.content(0, TEXTOID));
    });
  }
  call_server([&] {
    UnpinPortal(portal_);
    SPI_cursor_close(portal_);
  });
}

void with_scratch_memory(const std::function<void()>& work) {
  MemoryContext scratch = call_server([] {
    return AllocSetContextCreateInternal(CurrentMemoryContext, "pg_automerge store", ALLOCSET_DEFAULT_SIZES);
  });
  MemoryContext caller = MemoryContextSwitchTo(scratch);
  work();
  MemoryContextSwitchTo(caller);
  MemoryContextDelete(scratch);
}

}  // namespace pg_automerge::store

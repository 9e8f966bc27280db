#include "postgres/expanded.h"

#include "postgres/datum.h"
#include "postgres/guard.h"
#include "postgres/memory.h"

extern "C" {
#include "nodes/nodeFuncs.h"
#include "nodes/pathnodes.h"
#include "nodes/supportnodes.h"
#include "utils/expandeddatum.h"
}

namespace pg_automerge {
namespace {

struct Expanded {
  ExpandedObjectHeader header;
  HeldDocument document;
};

HeldDocument& document_in(ExpandedObjectHeader* header) {
  return reinterpret_cast<Expanded*>(header)->document;
}

Size get_flat_size(ExpandedObjectHeader* header) { return VARHDRSZ + document_in(header).bytes().size(); }

void flatten_into(ExpandedObjectHeader* header, void* flat, Size size) {
  const ByteView bytes = guard([=] { return document_in(header).sealed_bytes(); });
  SET_VARSIZE(flat, size);
  std::copy(bytes.begin(), bytes.end(), VARDATA(flat));
}

constexpr ExpandedObjectMethods kMethods = {get_flat_size, flatten_into};

ExpandedObjectHeader* make_expanded(ByteView stored) {
  Expanded* expanded = call_server([] {
    MemoryContext context =
        AllocSetContextCreate(CurrentMemoryContext, "automerge expanded document", ALLOCSET_SMALL_SIZES);
    auto* object = static_cast<Expanded*>(MemoryContextAlloc(context, sizeof(Expanded)));
    EOH_init_header(&object->header, &kMethods, context);
    return object;
  });
  new (&expanded->document) HeldDocument(expanded->header.eoh_context, stored);
  return &expanded->header;
}

// The mark on a call, in place of its collation. No collation has this OID, so SQL cannot set it.
constexpr Oid kHasOneReader = 1;

// Beside a set-returning or window function, and in ANY, the executor hands one read-write pointer to several
// readers, and the first may change or free the value. So only what PL/pgSQL assigns gets one: a query that
// is one expression of our type and no more, and its own cast of a placeholder.
bool has_one_reader(const PlannerInfo* root, const FuncExpr* call) {
  if (root == nullptr || root->parse == nullptr) return IsA(linitial(call->args), CaseTestExpr);
  const Query* query = root->parse;
  if (root->parent_root != nullptr || query->hasTargetSRFs || query->hasWindowFuncs ||
      list_length(query->rtable) != 1 || list_length(query->targetList) != 1)
    return false;
  const auto* target = reinterpret_cast<const Node*>(linitial_node(TargetEntry, query->targetList)->expr);
  return linitial_node(RangeTblEntry, query->rtable)->rtekind == RTE_RESULT &&
         exprType(target) == call->funcresulttype;
}

}  // namespace

HeldDocument::HeldDocument(MemoryContext context, ByteView stored) : context_(context) {
  replace(stored);
  on_reset_.func = [](void* self) { uncount_document(static_cast<HeldDocument*>(self)->bytes().size()); };
  on_reset_.arg = this;
  MemoryContextRegisterResetCallback(context, &on_reset_);
}

void HeldDocument::replace(ByteView stored) {
  static uint64_t last_generation = 0;
  varlena* old = std::exchange(value_, copy_to_varlena(stored, context_));
  count_document(stored.size());
  generation_ = ++last_generation;
  if (old == nullptr) return;
  uncount_document(content_of(old).size());
  pfree(old);
}

ByteView HeldDocument::sealed_bytes() {
  automerge::seal(content_to_fill(value_));
  return bytes();
}

HeldDocument* expanded_document(Datum datum) {
  if (!VARATT_IS_EXTERNAL_EXPANDED(as_varlena(datum))) return nullptr;
  ExpandedObjectHeader* header = DatumGetEOHP(datum);
  return header->eoh_methods == &kMethods ? &document_in(header) : nullptr;
}

Datum expanded_result(FunctionCallInfo fcinfo, ByteView stored) {
  if (PG_GET_COLLATION() != kHasOneReader) return EOHPGetRODatum(make_expanded(stored));
  const Datum first = PG_GETARG_DATUM(0);
  HeldDocument* document = expanded_document(first);
  if (document == nullptr || !VARATT_IS_EXTERNAL_EXPANDED_RW(as_varlena(first)))
    return EOHPGetRWDatum(make_expanded(stored));
  document->replace(stored);
  return first;
}

UNGUARDED_SQL_FUNCTION(automerge_merge_support) {
  auto* request = reinterpret_cast<Node*>(PG_GETARG_POINTER(0));
  if (IsA(request, SupportRequestSimplify)) {
    const auto* planning = castNode(SupportRequestSimplify, request);
    if (!has_one_reader(planning->root, planning->fcall)) PG_RETURN_POINTER(nullptr);
    auto* marked = static_cast<FuncExpr*>(copyObjectImpl(planning->fcall));
    marked->inputcollid = kHasOneReader;
    PG_RETURN_POINTER(marked);
  }
#if PG_VERSION_NUM >= 180000
  // PL/pgSQL asks whether `d := merge(d, ...)` may hand d over for update. It may: the argument changes only
  // once nothing can fail and nothing more is read, even if the second argument is d too.
  if (IsA(request, SupportRequestModifyInPlace)) {
    const auto* assignment = castNode(SupportRequestModifyInPlace, request);
    const auto* first = static_cast<const Param*>(linitial(assignment->args));
    if (IsA(first, Param) && first->paramkind == PARAM_EXTERN && first->paramid == assignment->paramid) {
      PG_RETURN_POINTER(first);
    }
  }
#endif
  PG_RETURN_POINTER(nullptr);
}

}  // namespace pg_automerge

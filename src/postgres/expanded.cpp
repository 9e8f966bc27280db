#include "postgres/expanded.h"

#include "postgres/datum.h"
#include "postgres/guard.h"
#include "postgres/memory.h"
#include "postgres/old_catalog.h"

extern "C" {
#include "utils/expandeddatum.h"
}

namespace pg_automerge {
namespace {

struct Expanded {
  ExpandedObjectHeader header;
  ExpandedDocument document;
};

ExpandedDocument& document_in(ExpandedObjectHeader* header) {
  return reinterpret_cast<Expanded*>(header)->document;
}

Size get_flat_size(ExpandedObjectHeader* header) { return VARHDRSZ + document_in(header).bytes().size(); }

// PL/pgSQL flattens a value at each assignment, and the checksum can take three times as long as the merge
// before it. A wrong guess costs only time, since output seals whatever is unsealed. That of 0.1.0 does not.
bool may_stay_unsealed() {
  return std::strcmp(CurrentMemoryContext->name, "SPI Proc") == 0 && !has_old_catalog();
}

void flatten_into(ExpandedObjectHeader* header, void* flat, Size size) {
  ExpandedDocument& document = document_in(header);
  const ByteView bytes =
      may_stay_unsealed() ? document.bytes() : guard([&] { return document.sealed_bytes(); });
  SET_VARSIZE(flat, size);
  std::copy(bytes.begin(), bytes.end(), VARDATA(flat));
}

constexpr ExpandedObjectMethods kMethods = {get_flat_size, flatten_into};

}  // namespace

ExpandedDocument::ExpandedDocument(MemoryContext context, Bytes stored) : stored_(std::move(stored)) {
  static uint64_t last_serial = 0;
  serial_ = ++last_serial;
  count_document(0);  // the engine counts the bytes
  on_reset_.func = [](void* self) {
    std::destroy_at(static_cast<ExpandedDocument*>(self));
    uncount_document(0);
    release_idle_memory();
  };
  on_reset_.arg = this;
  MemoryContextRegisterResetCallback(context, &on_reset_);
}

ByteView ExpandedDocument::sealed_bytes() {
  automerge::seal({stored_.data(), stored_.size()});
  return bytes();
}

ExpandedDocument* expanded_document(Datum datum) {
  if (!VARATT_IS_EXTERNAL_EXPANDED(as_varlena(datum))) return nullptr;
  ExpandedObjectHeader* header = DatumGetEOHP(datum);
  return header->eoh_methods == &kMethods ? &document_in(header) : nullptr;
}

Datum make_expanded(Bytes stored) {
  Expanded* expanded = call_server([] {
    MemoryContext context =
        AllocSetContextCreate(CurrentMemoryContext, "automerge expanded document", ALLOCSET_SMALL_SIZES);
    auto* object = static_cast<Expanded*>(MemoryContextAlloc(context, sizeof(Expanded)));
    EOH_init_header(&object->header, &kMethods, context);
    return object;
  });
  new (&expanded->document) ExpandedDocument(expanded->header.eoh_context, std::move(stored));
  return EOHPGetRODatum(&expanded->header);
}

}  // namespace pg_automerge

#include "postgres/datum.h"

#include "automerge/format/document.h"
#include "postgres/expanded.h"

extern "C" {
#include "access/detoast.h"
#include "access/toast_compression.h"
}

namespace pg_automerge {
namespace {

// The server fetches every chunk of an lz4 value to decode a prefix of it, because it has no bound on the
// input that this takes. There is one: beyond the literals, a sequence spends a byte on each 255 of its
// length.
varlena* fetch_lz4_prefix(varatt_external pointer, int32 size) {
  const int32 stored_size = VARATT_EXTERNAL_GET_EXTSIZE(pointer);
  const int32 needed = size + size / 128 + pointer.va_rawsize / 128 + 64;

  // A pointer that claims not to be compressed yields the stored bytes as they are.
  pointer.va_rawsize = stored_size + VARHDRSZ;
  std::array<char, TOAST_POINTER_SIZE> raw{};
  SET_VARTAG_EXTERNAL(raw.data(), VARTAG_ONDISK);
  std::memcpy(VARDATA_EXTERNAL(raw.data()), &pointer, sizeof pointer);
  varlena* compressed = detoast_attr_slice(reinterpret_cast<varlena*>(raw.data()), 0, needed);

  SET_VARSIZE_COMPRESSED(compressed, VARSIZE(compressed));
  varlena* prefix = lz4_decompress_datum_slice(compressed, size);
  pfree(compressed);
  return prefix;
}

varlena* fetch_prefix(varlena* value, int32 size) {
  if (VARATT_IS_EXTERNAL_ONDISK(value) && toast_get_compression_id(value) == TOAST_LZ4_COMPRESSION_ID) {
    varatt_external pointer{};
    VARATT_EXTERNAL_GET_POINTER(pointer, value);
    return fetch_lz4_prefix(pointer, size);
  }
  return detoast_attr_slice(value, 0, size);
}

}  // namespace

Argument::~Argument() {
  for (varlena* copy : copies_) {
    if (copy != nullptr) pfree(copy);
  }
}

ByteView Argument::prefix(size_t size) {
  varlena* value = as_varlena(datum_);
  if (!VARATT_IS_EXTERNAL(value) && !VARATT_IS_COMPRESSED(value)) return content_of(value);
  if (const ExpandedDocument* document = expanded_document(datum_)) return document->bytes();
  if (complete_ || size <= fetched_.size()) return fetched_;

  varlena*& copy = copies_.emplace_back();
  call_server([&] {
    // Fetching most of a value is likely to be followed by fetching the rest.
    complete_ = size >= toast_raw_datum_size(datum_) / 4;
    copy = complete_ ? detoast_attr(value) : fetch_prefix(value, static_cast<int32>(size));
  });
  return fetched_ = content_of(copy);
}

ByteView Argument::canonical() {
  if (ExpandedDocument* document = expanded_document(datum_)) {
    return automerge::canonical_bytes(document->sealed_bytes());
  }
  const ByteView bytes = automerge::canonical_bytes(all());
  if (automerge::is_sealed(bytes)) return bytes;
  varlena*& copy = copies_.emplace_back();
  copy = as_varlena(make_flat(bytes));
  return content_of(copy);
}

Datum document_or_empty(FunctionCallInfo fcinfo) {
  return PG_ARGISNULL(0) ? make_flat(automerge::kEmptyDocument) : PG_GETARG_DATUM(0);
}

void throw_result_too_large(SourceLine where) {
  throw SqlError(ERRCODE_PROGRAM_LIMIT_EXCEEDED, "automerge result would be larger than 1 GB", {}, {}, where);
}

varlena* allocate_varlena(size_t size, MemoryContext context) {
  if (size > MaxAllocSize - VARHDRSZ) throw_result_too_large();
  auto* value =
      static_cast<varlena*>(MemoryContextAllocExtended(context, VARHDRSZ + size, MCXT_ALLOC_NO_OOM));
  if (value == nullptr) throw std::bad_alloc();
  SET_VARSIZE(value, VARHDRSZ + size);
  return value;
}

varlena* copy_to_varlena(ByteView bytes, MemoryContext context) {
  varlena* value = allocate_varlena(bytes.size(), context);
  std::copy(bytes.begin(), bytes.end(), VARDATA(value));
  return value;
}

Datum make_flat(ByteView stored) {
  varlena* value = copy_to_varlena(stored);
  automerge::seal(content_to_fill(value));
  return PointerGetDatum(value);
}

}  // namespace pg_automerge

// Arguments and flat results. Everything here is for use under a guard.
#pragma once

#include "automerge/format/stored_value.h"
#include "postgres/guard.h"

namespace pg_automerge {

// An automerge, bytea or text datum in any form. It is fetched only as far as it is read, and the copies that
// this takes are freed with the object.
class Argument final : public automerge::StoredValue {
 public:
  explicit Argument(Datum datum) : datum_(datum) {}
  Argument(FunctionCallInfo fcinfo, int index) : datum_(PG_GETARG_DATUM(index)) {}
  ~Argument() override;

  ByteView prefix(size_t size) override;

  // Of an automerge value: the bytes that clients may see.
  ByteView canonical();

 private:
  Datum datum_;
  ByteView fetched_;
  bool complete_ = false;
  Vector<varlena*> copies_;
};

// Returns an argument from a SQL function, NULL or not.
inline Datum argument_as_it_is(FunctionCallInfo fcinfo, int index) {
  fcinfo->isnull = PG_ARGISNULL(index);
  return PG_GETARG_DATUM(index);
}

// Of the first argument.
Datum document_or_empty(FunctionCallInfo fcinfo);

[[noreturn]] void throw_result_too_large(SourceLine where = SourceLine());

// A varlena with `size` uninitialized bytes.
varlena* allocate_varlena(size_t size, MemoryContext context = CurrentMemoryContext);

// A bytea, or text that is in the server's encoding already.
varlena* copy_to_varlena(ByteView bytes, MemoryContext context = CurrentMemoryContext);

inline std::span<char> content_to_fill(varlena* value) { return {VARDATA(value), VARSIZE(value) - VARHDRSZ}; }

// A sealed automerge datum from a value that the engine has made.
Datum make_flat(ByteView stored);

// Calls work(offset, length) for pieces of `size` bytes, so that a cancel need not wait for them all.
template <class Work>
void in_pieces(size_t size, Work work) {
  constexpr size_t kPieceSize = 3 << 18;  // whole groups of hex and base64
  for (size_t offset = 0; offset < size; offset += kPieceSize) {
    automerge::poll_interrupts();
    work(offset, std::min(kPieceSize, size - offset));
  }
}

}  // namespace pg_automerge

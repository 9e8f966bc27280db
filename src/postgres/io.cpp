// Input, output, and the casts to and from bytea.
#include "postgres/io.h"

#include "automerge/merge/input.h"
#include "postgres/datum.h"
#include "postgres/expanded.h"
#include "postgres/hashes.h"
#include "postgres/settings.h"

extern "C" {
#include "lib/stringinfo.h"
#include "mb/pg_wchar.h"
#include "replication/logicalworker.h"
#include "utils/guc.h"
}

namespace pg_automerge {
namespace {

constexpr ByteView kHexPrefix = "\\x";

[[noreturn]] void throw_bad_syntax(const std::string& reason, std::string hint = {},
                                   SourceLine where = SourceLine()) {
  throw SqlError(ERRCODE_INVALID_TEXT_REPRESENTATION, "invalid input syntax for type automerge: " + reason,
                 {}, std::move(hint), where);
}

Bytes decode_hex(ByteView text) {
  if (!text.starts_with(kHexPrefix)) {
    throw_bad_syntax(R"(expected "\x" followed by hex digits)", automerge::hint_for_mistake(text));
  }
  const ByteView digits = text.substr(kHexPrefix.size());
  automerge::check_input_size(digits.size() / 2, write_options());
  if (digits.size() % 2 != 0) throw_bad_syntax("odd number of hex digits");

  Bytes bytes;
  bytes.reserve(digits.size() / 2);
  in_pieces(digits.size(), [&](size_t offset, size_t length) {
    if (const size_t good = count_hex_digits(digits.substr(offset, length)); good != length) {
      const ByteView rest = digits.substr(offset + good);
      const int size = pg_encoding_mblen(GetDatabaseEncoding(), &rest.front());
      throw_bad_syntax("invalid hex digit '" + std::string(rest.substr(0, size)) + "'");
    }
    char* out = bytes.prepare(length / 2);
    bytes.commit(out + hex_decode(digits.data() + offset, length, out));
  });
  return bytes;
}

// What one database holds, another must take. Every dump turns check_function_bodies off.
Datum input_document(ByteView input) {
  const bool is_copy = !check_function_bodies || IsLogicalWorker();
  return make_flat(load_document(input, is_copy ? rewrite_options() : write_options()).view());
}

}  // namespace

Bytes load_document(ByteView input, const automerge::WriteOptions& options) {
  try {
    return automerge::load(input, options);
  } catch (const automerge::Error& error) {
    throw to_sql_error(error, "document");
  }
}

UNGUARDED_SQL_FUNCTION(automerge_in) {
  return guard([=] { return input_document(decode_hex(PG_GETARG_CSTRING(0)).view()); }, fcinfo->context);
}

SQL_FUNCTION(automerge_out) {
  Argument document(fcinfo, 0);
  const ByteView bytes = document.canonical();
  char* const text =
      call_server([&] { return palloc_array(char, kHexPrefix.size() + 2 * bytes.size() + 1); });
  char* next = std::copy(kHexPrefix.begin(), kHexPrefix.end(), text);
  in_pieces(bytes.size(),
            [&](size_t offset, size_t length) { next += hex_encode(bytes.data() + offset, length, next); });
  *next = '\0';
  PG_RETURN_CSTRING(text);
}

SQL_FUNCTION(automerge_recv) {
  auto* message = reinterpret_cast<StringInfo>(PG_GETARG_POINTER(0));
  const ByteView input(message->data + message->cursor, message->data + message->len);
  message->cursor = message->len;
  return input_document(input);
}

// Also the cast to bytea.
SQL_FUNCTION(automerge_send) { PG_RETURN_BYTEA_P(copy_to_varlena(Argument(fcinfo, 0).canonical())); }

SQL_FUNCTION(automerge_from_bytea) {
  return make_expanded(load_document(Argument(fcinfo, 0).all(), write_options()));
}

}  // namespace pg_automerge

#include "postgres/hashes.h"

#include "postgres/guard.h"
#include "postgres/text.h"

namespace pg_automerge {

size_t count_hex_digits(ByteView text) {
  const auto is_digit = [](char byte) { return std::isxdigit(static_cast<unsigned char>(byte)) != 0; };
  return static_cast<size_t>(std::find_if_not(text.begin(), text.end(), is_digit) - text.begin());
}

automerge::Hash parse_hash(ByteView text) {
  automerge::Hash hash{};
  if (text.size() != 2 * hash.bytes.size() || count_hex_digits(text) != text.size()) {
    throw SqlError(
        ERRCODE_INVALID_TEXT_REPRESENTATION,
        "invalid automerge change hash \"" + abbreviate(text) + "\": expected 64 hexadecimal digits");
  }
  hex_decode(text.data(), text.size(), hash.bytes.data());
  return hash;
}

Vector<automerge::Hash> parse_hashes(Datum array, const char* parameter) {
  const Vector<std::optional<ByteView>> elements = text_elements(array);
  if (std::find(elements.begin(), elements.end(), std::nullopt) != elements.end()) {
    throw SqlError(ERRCODE_NULL_VALUE_NOT_ALLOWED, std::string(parameter) + " must not contain NULL");
  }
  Vector<automerge::Hash> hashes;
  hashes.reserve(elements.size());
  for (const std::optional<ByteView>& element : elements) {
    automerge::poll_interrupts();
    hashes.push_back(parse_hash(*element));
  }
  return hashes;
}

Datum hex_text(ByteView bytes) {
  const size_t size = VARHDRSZ + 2 * bytes.size();
  auto* hex = static_cast<varlena*>(palloc(size));
  SET_VARSIZE(hex, size);
  hex_encode(bytes.data(), bytes.size(), VARDATA(hex));
  return PointerGetDatum(hex);
}

Datum hash_array(automerge::Hashes hashes) {
  return text_array(hashes, [](const automerge::Hash& hash) { return hex_text(hash.view()); });
}

std::string hashes_as_json(automerge::Hashes hashes) {
  std::string json = "[";
  for (const automerge::Hash& hash : hashes)
    json += (&hash == hashes.data() ? "\"" : ",\"") + automerge::to_hex(hash.view()) + '"';
  return json + ']';
}

}  // namespace pg_automerge

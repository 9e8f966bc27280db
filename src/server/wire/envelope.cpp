#include "server/wire/envelope.h"

#include <cbor.h>

#include "automerge/encoding/utf8.h"

namespace pg_automerge::server {
namespace {

// A scalar, or the start of a container.
struct Item {
  enum class Kind { kOther, kNumber, kText, kBytes, kArray, kMap, kPieces, kTag, kEnd };
  static constexpr uint64_t kUntilEnd = UINT64_MAX;

  Kind kind = Kind::kOther;
  uint64_t number = 0;  // or how many entries follow
  ByteView content;
};

template <Item::Kind kKind>
constexpr auto kOnNumber = [](void* item, auto number) { *static_cast<Item*>(item) = {kKind, number}; };
template <Item::Kind kKind>
constexpr auto kOnMarker = [](void* item) { *static_cast<Item*>(item) = {kKind, Item::kUntilEnd}; };
template <Item::Kind kKind>
constexpr auto kOnString = [](void* item, cbor_data data, auto size) {
  *static_cast<Item*>(item) = {kKind, 0, {reinterpret_cast<const char*>(data), size}};
};

// libcbor's own tree would allocate whatever a length claims, and recurse as deep as the input goes.
cbor_callbacks item_callbacks() {
  using enum Item::Kind;
  cbor_callbacks on = cbor_empty_callbacks;
  on.uint8 = kOnNumber<kNumber>;
  on.uint16 = kOnNumber<kNumber>;
  on.uint32 = kOnNumber<kNumber>;
  on.uint64 = kOnNumber<kNumber>;
  on.tag = kOnNumber<kTag>;
  on.array_start = kOnNumber<kArray>;
  on.map_start = kOnNumber<kMap>;
  on.string = kOnString<kText>;
  on.byte_string = kOnString<kBytes>;
  on.indef_array_start = kOnMarker<kArray>;
  on.indef_map_start = kOnMarker<kMap>;
  on.string_start = on.byte_string_start = kOnMarker<kPieces>;
  on.indef_break = kOnMarker<kEnd>;
  return on;
}

class ItemReader {
 public:
  explicit ItemReader(ByteView bytes) : rest_(bytes) {}

  [[nodiscard]] bool done() const { return rest_.empty(); }

  Item next() {
    constexpr size_t kMostItems = 100'000;
    static const cbor_callbacks callbacks = item_callbacks();
    Item item;
    do {
      item = {};
      const cbor_decoder_result result =
          cbor_stream_decode(reinterpret_cast<cbor_data>(rest_.data()), rest_.size(), &callbacks, &item);
      if (result.status != CBOR_DECODER_FINISHED || result.read > rest_.size() ||
          item.content.size() > result.read)
        throw Malformed("a message is not CBOR");
      if (++items_ > kMostItems) throw Malformed("a message has too many members");
      rest_.remove_prefix(result.read);
    } while (item.kind == Item::Kind::kTag);
    return item;
  }

  // Passes the first item of each entry, which `visit` must read to its end.
  void for_each_in(const Item& container, const auto& visit) {
    for (uint64_t left = container.number; left != 0; --left) {
      const Item item = next();
      if (item.kind == Item::Kind::kEnd && container.number == Item::kUntilEnd) return;
      visit(item);
    }
  }

  void skip(const Item& item, int depth = 0) {
    using enum Item::Kind;
    constexpr int kDeepest = 16;
    if (item.kind == kEnd) throw Malformed("a message is not CBOR");
    if (item.kind != kArray && item.kind != kMap && item.kind != kPieces) return;
    if (depth == kDeepest) throw Malformed("a message is nested too deeply");
    for_each_in(item, [&](const Item& entry) {
      skip(entry, depth + 1);
      if (item.kind == kMap) skip(next(), depth + 1);
    });
  }

 private:
  ByteView rest_;
  size_t items_ = 0;
};

ByteView checked_text(const Item& item, ByteView name) {
  constexpr size_t kLongest = 256;
  if (item.kind != Item::Kind::kText || item.content.size() > kLongest || !automerge::is_utf8(item.content) ||
      item.content.contains('\0')) {
    throw Malformed(std::string(name) + " must be text of at most 256 bytes");
  }
  return item.content;
}

}  // namespace

Envelope Envelope::parse(ByteView message) {
  using enum Item::Kind;
  ItemReader in(message);
  Envelope envelope;
  const Item map = in.next();
  if (map.kind != kMap) throw Malformed("a message is not a CBOR map");
  in.for_each_in(map, [&](const Item& key) {
    const ByteView name = checked_text(key, "a key");
    const Item value = in.next();
    if (name == "type") envelope.type = checked_text(value, name);
    if (name == "senderId") envelope.sender_id = checked_text(value, name);
    if (name == "documentId") envelope.document_id = checked_text(value, name);
    if (name == "sessionId") envelope.session_id = checked_text(value, name);
    if (name == "data" && value.kind == kBytes) envelope.data = value.content;
    if (name == "count" && value.kind == kNumber) envelope.count = value.number;
    if (name != "supportedProtocolVersions" || value.kind != kArray) return in.skip(value);
    envelope.speaks_version_1 = false;
    in.for_each_in(
        value, [&](const Item& version) { envelope.speaks_version_1 |= checked_text(version, name) == "1"; });
  });
  if (!in.done()) throw Malformed("bytes follow the end of a message");
  if (envelope.type.empty()) throw Malformed("a message has no type");
  return envelope;
}

// The id is the UUID and four bytes of checksum, in base 58.
std::optional<std::string> uuid_of(ByteView document_id) {
  constexpr ByteView kDigits = "123456789ABCDEFGHJKLMNPQRSTUVWXYZabcdefghijkmnopqrstuvwxyz";
  constexpr size_t kUuidSize = 16;
  std::string bytes(kUuidSize + 4, 0);
  for (const char digit : document_id) {
    size_t carry = kDigits.find(digit);
    if (carry == ByteView::npos) return std::nullopt;
    for (auto byte = bytes.rbegin(); byte != bytes.rend(); ++byte, carry >>= 8) {
      carry += static_cast<uint8_t>(*byte) * kDigits.size();
      *byte = static_cast<char>(carry);
    }
    if (carry != 0) return std::nullopt;
  }
  const std::string uuid = bytes.substr(0, kUuidSize);
  if (!automerge::sha256(automerge::sha256(uuid).view()).view().starts_with(bytes.substr(kUuidSize)))
    return std::nullopt;
  std::string text = automerge::to_hex(uuid);
  for (const size_t place : {8, 13, 18, 23}) text.insert(place, "-");
  return text;
}

}  // namespace pg_automerge::server

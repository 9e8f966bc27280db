#include "automerge/edit/content.h"

#include <cmath>

#include "automerge/support/sort.h"

namespace automerge {
namespace {

// The same for equal values, and different for others.
struct Identity {
  Kind kind;
  int64_t number = 0;
  ByteView bytes;

  bool operator==(const Identity&) const = default;
};

Identity identity_of(const Value& value) {
  switch (value.kind()) {
    case Kind::kNull:
    case Kind::kList:
    case Kind::kMap:
      return {value.kind()};
    case Kind::kString:
    case Kind::kText:
    case Kind::kBytes:
      return {value.kind(), 0, value.bytes()};
    case Kind::kFloat:
      if (std::abs(value.floating()) <= 0x1p53 && value.floating() == std::trunc(value.floating())) {
        return {Kind::kInteger, static_cast<int64_t>(value.floating())};
      }
      [[fallthrough]];
    default:
      return {value.kind(), value.integer()};
  }
}

}  // namespace

const Content* find_member(const Content& map, ByteView key) {
  if (map.kind() != Kind::kMap) return nullptr;
  const auto member = std::ranges::lower_bound(map.children, key, {}, &Content::key);
  return member != map.children.end() && member->key == key ? &*member : nullptr;
}

uint64_t combine_hashes(uint64_t first, uint64_t second) {
  constexpr uint64_t kGoldenRatio = 0x9E3779B97F4A7C15;
  const uint64_t mixed = (first * kGoldenRatio + second + 1) * kGoldenRatio;
  return mixed ^ mixed >> 32;
}

uint64_t hash_as_member(const Content& content) {
  return combine_hashes(content.hash, std::hash<ByteView>()(content.key));
}

bool same_scalar(const Value& left, const Value& right) { return identity_of(left) == identity_of(right); }

bool same_content(const Content& left, const Content& right) {
  if (left.hash != right.hash) return false;
  Vector<std::pair<const Content*, const Content*>> waiting;
  for (std::pair next(&left, &right);; next = waiting.back(), waiting.pop_back()) {
    poll_interrupts();
    const auto [one, other] = next;
    if (!same_scalar(one->value, other->value) || one->children.size() != other->children.size()) {
      return false;
    }
    for (size_t i = 0; i < one->children.size(); ++i) {
      if (one->children[i].key != other->children[i].key) return false;
      waiting.emplace_back(&one->children[i], &other->children[i]);
    }
    if (waiting.empty()) return true;
  }
}

void ContentBuilder::add(Value value) {
  poll_interrupts();
  const Identity identity = identity_of(value);
  const uint64_t hash =
      identity.bytes.empty() ? static_cast<uint64_t>(identity.number) : std::hash<ByteView>()(identity.bytes);
  pending_.push_back(
      {value, std::exchange(key_, {}), {}, combine_hashes(hash, static_cast<uint64_t>(identity.kind))});
}

void ContentBuilder::open(Kind kind) {
  open_.push_back(pending_.size());
  add(Value::of_bytes(kind, {}));
}

void ContentBuilder::close() {
  Content& parent = pending_[open_.back()];
  const std::span<Content> children = std::span(pending_).subspan(open_.back() + 1);
  if (parent.kind() == Kind::kMap) {
    sort(children, [](const Content& left, const Content& right) { return left.key < right.key; });
  }
  for (const Content& child : children) {
    poll_interrupts();
    parent.hash = combine_hashes(parent.hash, hash_as_member(child));
  }
  parent.children = arena_.copy<Content>(children);
  pending_.resize(open_.back() + 1);
  open_.pop_back();
}

}  // namespace automerge

#include "target.h"

#include <iostream>

#include "automerge/format/chunk.h"
#include "automerge/history/changes.h"
#include "automerge/read/read.h"
#include "mutator.h"

namespace automerge::testing {
namespace {

constexpr size_t kMostVisited = 24;

// Touches all the memory that a tree points to, and gives the paths of its first few values.
std::vector<std::vector<PathStep>> walk(const Value& root) {
  std::vector<std::vector<PathStep>> paths = {{}};
  std::vector<std::pair<Value, size_t>> queue = {{root, 0}};
  std::string touched;
  for (size_t next = 0; next < queue.size(); ++next) {
    const auto [value, parent] = queue[next];
    const auto add = [&, parent = parent](const Value& child, PathStep step) {
      queue.emplace_back(child, paths.size());
      if (paths.size() < kMostVisited) paths.emplace_back(std::vector(paths[parent])).push_back(step);
    };
    if (value.kind() == Kind::kList) {
      auto index = -std::ssize(value.items());
      for (const Value& item : value.items()) add(item, {std::nullopt, index++});
    } else if (value.kind() == Kind::kMap || value.kind() == Kind::kTable) {
      for (const Member& member : value.members()) add(member.value, {member.key, std::nullopt});
    } else if (value.kind() == Kind::kString || value.kind() == Kind::kText || value.kind() == Kind::kBytes) {
      touched = value.bytes();
    }
  }
  return paths;
}

void read_content(ByteView stored, Version version) {
  Arena arena;
  for (const std::vector<PathStep>& path : walk(read_value(arena, stored, {}, version).value())) {
    if (const std::optional<Value> value = read_value(arena, stored, path, version)) walk(*value);
    if (const std::optional<Spans> text = read_spans(arena, stored, path, version)) walk(text->spans);
  }
}

}  // namespace

void require(bool holds, const char* property) {
  if (holds) return;
  std::cerr << "Finding: " << property << '\n';
  std::abort();
}

std::optional<std::string> try_load(ByteView input, const WriteOptions& options) {
  std::optional<std::string> stored;
  accepts([&] { stored = sealed(load(input, options)); });
  return stored;
}

std::optional<std::string> take_document(Reader& in) {
  ByteView chunk;
  if (!accepts([&] { chunk = blame_input([&] { return read_chunk(in).bytes; }); })) return std::nullopt;
  return try_load(chunk);
}

void require_loads_unchanged(ByteView stored) {
  const std::optional<std::string> again = try_load(canonical_bytes(stored), {});
  require(again && canonical_bytes(*again) == canonical_bytes(stored), "canonical bytes load unchanged");
}

void read_everything(ByteView stored, void (*attempt)(const std::function<void()>& work)) {
  ValueInMemory value(stored);
  std::vector<Hash> hashes;
  attempt([&] { value.change_count(); });
  attempt([&] { hashes.assign(value.heads().begin(), value.heads().end()); });
  attempt([&] { read_content(stored, std::nullopt); });
  attempt([&] {
    for_each_change_since(value, {}, [&](const Change& change) { hashes.push_back(change.hash); });
  });
  for (size_t step = hashes.size(); step != 0; step /= 4) {
    const Hash& hash = hashes[hashes.size() - step];
    attempt([&] { for_each_change_since(value, {&hash, 1}, [](const Change& /*change*/) {}); });
    attempt([&] {
      find_change(value, hash, [&](const Change& change) { require(change.hash == hash, "found"); });
    });
    attempt([&] { read_content(stored, Hashes(&hash, 1)); });
  }
}

}  // namespace automerge::testing

extern "C" {

size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size, unsigned seed) {
  if (seed % 16 == 0) return LLVMFuzzerMutate(data, size, max_size);
  const std::string output = automerge::testing::mutate({reinterpret_cast<char*>(data), size}, seed);
  return output.copy(reinterpret_cast<char*>(data), max_size);
}

int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  automerge::testing::TestHost test_host;
  automerge::testing::fuzz({reinterpret_cast<const char*>(data), size}, test_host);
  automerge::testing::require(test_host.allocated == 0, "all memory is freed");
  return 0;
}
}

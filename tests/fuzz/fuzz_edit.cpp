// Inspecting and editing whatever is accepted. An input that is refused stands in for a damaged stored value,
// on which anything may fail, but cleanly.
#include <map>

#include "automerge/edit/edit.h"
#include "automerge/encoding/characters.h"
#include "automerge/format/compressed_save.h"
#include "automerge/history/authors.h"
#include "automerge/history/changes.h"
#include "automerge/merge/fork.h"
#include "automerge/read/blame.h"
#include "automerge/read/bounds.h"
#include "automerge/read/conflicts.h"
#include "automerge/read/diff.h"
#include "automerge/read/stats.h"
#include "target.h"

namespace automerge::testing {
namespace {

constexpr size_t kMaxDepth = 100;
constexpr size_t kMostEdited = 6;
struct TooDeep {};

// As jsonb would show it, but with the types kept.
void add_content(Arena& arena, ContentBuilder& content, const Value& value, size_t depth) {
  if (depth > kMaxDepth) throw TooDeep();
  const Kind kind = value.kind();
  if (kind == Kind::kList) {
    content.open(kind);
    for (const Value& item : value.items()) add_content(arena, content, item, depth + 1);
    content.close();
  } else if (kind == Kind::kMap || kind == Kind::kTable) {
    std::map<ByteView, Value> members;
    for (const Member& member : value.members()) members[replace_nuls(arena, member.key)] = member.value;
    content.open(Kind::kMap);
    for (const auto& [key, member] : members) {
      content.key(key);
      add_content(arena, content, member, depth + 1);
    }
    content.close();
  } else if (kind == Kind::kText || kind == Kind::kString) {
    content.add(Value::of_bytes(kind, replace_nuls(arena, value.bytes())));
  } else {
    content.add(kind == Kind::kUnknown ? Value() : value);
  }
}

// Fuzzing learns the strings that are compared, and would reuse a fixed actor.
Hash actor_seed;

OwnActors::Id next_actor() {
  actor_seed = sha256(actor_seed.view());
  OwnActors::Id actor;
  std::copy_n(actor_seed.bytes.begin(), actor.size(), actor.begin());
  return actor;
}

class Exercise {
 public:
  Exercise(ByteView stored, bool sound) : stored_(stored), document_(stored), sound_(sound) {
    actor_seed = sha256(stored);
  }

  void run() {
    attempt([&] { read_stats(stored_); });
    attempt([&] { bound_content(stored_, 0); });
    attempt([&] { list_authors(stored_); });
    attempt(
        [&] { for_each_conflict(stored_, [&](const ConflictValue& found) { content_of(found.value); }); });
    attempt([&] {
      const std::optional<std::string> again = try_load(compressed_save(stored_).view());
      check(again && canonical_bytes(*again) == canonical_bytes(stored_), "a save loads as its document");
    });
    attempt([&] { edit_inside(content_in(stored_)); });

    std::vector<Hash> hashes;
    attempt([&] { hashes.assign(document_.heads().begin(), document_.heads().end()); });
    attempt([&] {
      for_each_change_since(document_, {}, [&](const Change& change) { hashes.push_back(change.hash); });
    });
    attempt([&] { go_back_to({}); });
    if (!hashes.empty()) attempt([&] { go_back_to({&hashes[stored_.size() % hashes.size()], 1}); });
  }

 private:
  // Even a sound document has wrong paths, limits, and heads that do not stand alone.
  template <class Work>
  void attempt(Work work) {
    try {
      work();
    } catch (const Error& error) {
      check(error.fault != Fault::kCorrupt && error.fault != Fault::kInvalidInput, error.what());
    } catch (const TooDeep&) {
    }
  }

  void check(bool holds, const char* property) const { require(holds || !sound_, property); }

  Content content_of(const Value& value) {
    ContentBuilder content(arena_);
    add_content(arena_, content, value, 0);
    return content.root();
  }

  Content content_in(ByteView stored, Version version = std::nullopt) {
    return content_of(read_value(arena_, stored, {}, version).value_or(Value()));
  }

  ByteView keep(Edited edited) {
    if (!edited) return stored_;
    const ByteView stored = arena_.copy(sealed(std::move(*edited)));
    if (sound_) require_loads_unchanged(stored);
    return stored;
  }

  void go_back_to(Hashes heads) {
    content_of(read_diff(arena_, stored_, heads, document_.heads()));
    content_of(read_diff(arena_, stored_, document_.heads(), heads));
    const Content past = content_in(stored_, heads);
    const Member moved{"moved", read_value(arena_, stored_, {}, heads).value_or(Value())};
    for (const Content& wanted : {past, content_of(Value::of_members({&moved, 1}))}) {
      const ByteView updated = keep(edit_update(document_, content_in(stored_), wanted, keep_kind, options_));
      check(same_content(content_in(updated), wanted), "an update gives its content");
      ValueInMemory next(updated);
      keep(edit_update(next, wanted, content_in(stored_), keep_kind, options_));
    }
    check(same_content(content_in(keep(fork_at(stored_, heads))), past),
          "a fork has the content of its heads");
  }

  // Walks down from the root, and tries each edit on the way.
  void edit_inside(Content content) {
    std::vector<PathStep> path;
    while (!content.children.empty() && path.size() < kMostEdited) {
      const size_t index = stored_.size() % content.children.size();
      content = content.children[index];
      path.push_back({content.key, static_cast<int64_t>(index)});
      const Target target{path, [] { return std::string(); }};
      attempt([&] {
        for_each_blame(stored_, path, [&](const Blame& blame) {
          if (blame.run) arena_.copy(blame.run->text);
        });
      });
      attempt([&] { keep(edit_set(document_, target, content, keep_kind, options_)); });
      attempt([&] { keep(edit_insert(document_, target, content, options_)); });
      attempt([&] { keep(edit_delete(document_, target, options_)); });
      attempt([&] { keep(edit_increment(document_, target, INT64_MAX, options_)); });
      if (content.kind() == Kind::kText) edit_text(target, count_characters(content.value.bytes()));
    }
  }

  void edit_text(const Target& target, uint64_t length) {
    const uint64_t start = stored_.size() % (length + 1);
    const uint64_t end = start + (length - start + 1) / 2;
    attempt([&] { keep(edit_splice(document_, target, {start, end - start, "é!"}, options_)); });
    attempt([&] {
      keep(edit_mark(document_, target, {start, end, "name", {}, start % 2 == 0, end % 2 == 0}, options_));
    });
  }

  ByteView stored_;
  ValueInMemory document_;
  bool sound_;
  Arena arena_;
  std::array<OwnActors::Entry, 2> entries_{};
  OwnActors actors_{entries_, next_actor};
  EditOptions options_{.actors = actors_, .write = kOptions};
};

}  // namespace

void fuzz(ByteView input, TestHost& test_host) {
  if (const std::optional<std::string> stored = try_load(input, {.memory_limit = 1 << 20})) {
    return Exercise(*stored, true).run();
  }
  test_host.memory_limit = 8 << 20;
  test_host.cancel_at = test_host.polls + 100000;
  try {
    Exercise(input, false).run();
  } catch (const Cancelled&) {
  } catch (const std::bad_alloc&) {
  }
}

}  // namespace automerge::testing

#include "automerge/log/op_directory.h"

#include "automerge/encoding/survey.h"
#include "automerge/support/sort.h"

namespace automerge {
namespace {

using Role = OpEntry::Role;
using Makes = OpEntry::Makes;

constexpr size_t kEntriesOnPage = 48;

// The flags are role | makes << 2, and these.
constexpr uint8_t kSameObject = 1 << 4;
constexpr uint8_t kSameRootKey = 1 << 5;

OpName name_of(OpId id, Actors actors) { return id.none() ? OpName() : OpName{actors[id.actor], id.counter}; }

Makes what_makes(Action action) {
  if (!makes_object(action)) return Makes::kNothing;
  return action == Action::kMakeText ? Makes::kText : makes_sequence(action) ? Makes::kList : Makes::kMap;
}

std::string older_page_key(ByteView actor, uint32_t last_counter) {
  std::string key = page_key(PageKind::kOperations) + static_cast<char>(actor.size()) + std::string(actor);
  for (int shift = 24; shift >= 0; shift -= 8) key += static_cast<char>(last_counter >> shift);
  return key;
}

// The low bit of the counter says whether another actor than `own` follows.
void append_name(Bytes& out, OpName name, ByteView own) {
  const bool is_other = name.counter != 0 && name.actor != own;
  append_unsigned(out, uint64_t{name.counter} << 1 | uint64_t{is_other});
  if (is_other) append_blob(out, name.actor);
}

OpName read_name(Reader& in, ByteView own) {
  const uint64_t word = in.any_unsigned();
  if (word == 0) return {};
  return {(word & 1) != 0 ? in.blob() : own, static_cast<uint32_t>(word >> 1)};
}

void append_entries(Bytes& out, std::span<const OpEntry> entries, ByteView own) {
  uint32_t last = 0;
  OpName object;
  ByteView root_key;
  for (const OpEntry& entry : entries) {
    const bool same_object = entry.object == std::exchange(object, entry.object);
    const bool same_root_key =
        entry.makes == Makes::kNothing || entry.root_key == std::exchange(root_key, entry.root_key);
    append_unsigned(out, entry.first - std::exchange(last, entry.last()));
    append_unsigned(out, entry.count);
    out.push_back(static_cast<uint8_t>(entry.role) | static_cast<uint8_t>(entry.makes) << 2 |
                  (same_object ? kSameObject : 0) | (same_root_key ? kSameRootKey : 0));
    if (!same_object) append_name(out, object, own);
    if (entry.role == Role::kMember) append_blob(out, entry.key);
    if (entry.role == Role::kUpdate) append_name(out, entry.element, own);
    if (entry.makes != Makes::kNothing) append_unsigned(out, entry.depth);
    if (!same_root_key) append_blob(out, root_key);
  }
}

Vector<OpEntry> read_entries(Reader in, ByteView own) {
  Vector<OpEntry> entries;
  entries.reserve(kEntriesOnPage + 1);
  for (OpEntry entry{.first = 0, .count = 1}; !in.done(); entries.push_back(entry)) {
    const uint64_t first = capped_sum(entry.last(), in.any_unsigned());
    const uint64_t count = in.any_unsigned();
    expect(first > entry.last() && count != 0 && capped_sum(first, count) <= UINT32_MAX,
           "summary is damaged");
    entry.first = static_cast<uint32_t>(first);
    entry.count = static_cast<uint32_t>(count);
    const uint8_t flags = in.byte();
    entry.role = static_cast<Role>(flags & 3);
    entry.makes = static_cast<Makes>(flags >> 2 & 3);
    if ((flags & kSameObject) == 0) entry.object = read_name(in, own);
    if (entry.role == Role::kMember) entry.key = in.blob();
    if (entry.role == Role::kUpdate) entry.element = read_name(in, own);
    if (entry.makes != Makes::kNothing) entry.depth = static_cast<uint32_t>(in.any_unsigned());
    if ((flags & kSameRootKey) == 0) entry.root_key = in.blob();
  }
  return entries;
}

bool continues(const OpEntry& entry, const OpEntry& next) {
  return entry.role == Role::kElement && next.role == Role::kElement && entry.makes == Makes::kNothing &&
         next.makes == Makes::kNothing && entry.last() + 1 == next.first && entry.object == next.object;
}

}  // namespace

OpDirectory::Record& OpDirectory::record_of(ByteView actor) {
  if (const auto found = records_.find(actor); found != records_.end()) return found->second;
  actor = arena_.copy(actor);
  Record record;
  if (const std::optional<ByteView> page = pages_.get(page_key(PageKind::kActor, actor), arena_)) {
    Reader in(*page);
    record.progress = {static_cast<uint32_t>(in.any_unsigned()), static_cast<uint32_t>(in.any_unsigned())};
    record.latest = read_entries(in, actor);
  }
  return records_.emplace(actor, std::move(record)).first->second;
}

void OpDirectory::set_progress(ByteView actor, Progress progress) {
  Record& record = record_of(actor);
  record.progress = progress;
  record.changed = true;
}

const OpDirectory::Entries* OpDirectory::older_page(ByteView actor, Record& record, uint32_t counter) {
  const auto read = record.older.lower_bound(counter);
  if (read != record.older.end() && read->second.front().first <= counter) return &read->second;
  const std::optional<Page> page =
      pages_.first_between(older_page_key(actor, counter), older_page_key(actor, UINT32_MAX), arena_);
  if (!page) return nullptr;
  Entries entries = read_entries(Reader(page->content), arena_.copy(actor));
  expect(!entries.empty(), "summary is damaged");
  const uint32_t last = entries.back().last();
  return &record.older.emplace(last, std::move(entries)).first->second;
}

const OpEntry* OpDirectory::find(OpName id) {
  Record& record = record_of(id.actor);
  if (record.latest.empty()) return nullptr;
  const Entries* entries =
      id.counter >= record.latest.front().first ? &record.latest : older_page(id.actor, record, id.counter);
  if (entries == nullptr) return nullptr;
  const auto found = std::ranges::lower_bound(*entries, id.counter, {}, &OpEntry::last);
  return found != entries->end() && found->first <= id.counter ? &*found : nullptr;
}

const OpEntry* OpDirectory::maker_of(OpName object) {
  if (object == last_object_) return &last_maker_;
  const OpEntry root{.makes = Makes::kMap, .depth = 1};
  const OpEntry* maker = object.counter == 0 ? &root : find(object);
  if (maker == nullptr || maker->makes == Makes::kNothing) return nullptr;
  last_maker_ = *maker;
  last_object_ = {object.counter == 0 ? ByteView() : records_.find(object.actor)->first, object.counter};
  return &last_maker_;
}

bool OpDirectory::add(const OpRuns& runs, Actors actors, ContentBounds& bounds) {
  // By counter, an object comes before what lies in it, and each actor's entries come in order.
  Vector<uint64_t> order;
  for (uint64_t index = 0; index < runs.size(); ++index) {
    if (!runs[index].is_link()) order.push_back(uint64_t{runs[index].id.counter} << 32 | index);
  }
  sort_by_high_half(order);

  Vector<ByteView> kept_actors;
  for (const ByteView actor : actors) kept_actors.push_back(arena_.copy(actor));
  for (const uint64_t word : order) {
    poll_interrupts();
    const OpRun& run = runs[static_cast<uint32_t>(word)];
    OpEntry entry{.first = run.id.counter,
                  .count = run.count(),
                  .role = run.in_map() ? Role::kMember
                          : run.insert ? Role::kElement
                                       : Role::kUpdate,
                  .makes = what_makes(run.action),
                  .object = name_of(run.object, kept_actors)};
    const OpEntry* parent = maker_of(entry.object);
    if (parent == nullptr) return false;
    if (entry.role == Role::kMember) entry.key = arena_.copy(short_name(arena_, run.name()));
    if (entry.role == Role::kUpdate) entry.element = name_of(run.key, kept_actors);
    if (entry.makes != Makes::kNothing) {
      entry.depth = parent->depth + (entry.makes == Makes::kText ? 0 : 1);
      entry.root_key = run.object.none() ? arena_.copy(short_root_key(arena_, run.name())) : parent->root_key;
    }

    const bool is_letters =
        parent->makes == Makes::kText && run.action == Action::kSet && run.value_type == ValueType::kString;
    bounds.values += is_letters ? 0 : run.count();
    bounds.bytes += uint64_t{run.count()} * run.value_size + run.name().size();
    bounds.depth = std::max<uint64_t>(bounds.depth, entry.depth);

    Record& record = record_of(actors[run.id.actor]);
    record.changed = true;
    if (!record.latest.empty() && continues(record.latest.back(), entry)) {
      record.latest.back().count += entry.count;
    } else {
      record.latest.push_back(entry);
    }
  }
  return true;
}

bool OpDirectory::has_elements(OpName object, OpName first, uint32_t count) {
  for (const uint32_t last = first.counter + count - 1; first.counter <= last;) {
    poll_interrupts();
    const OpEntry* entry = find(first);
    if (entry == nullptr || entry->role != Role::kElement || entry->object != object) return false;
    first.counter = entry->last() + 1;
  }
  return true;
}

bool OpDirectory::has_place_for(const OpRun& run, Actors actors) {
  const OpName object = name_of(run.object, actors);
  const OpEntry* maker = maker_of(object);
  if (maker == nullptr || (maker->makes == Makes::kMap) != run.in_map()) return false;

  if (!run.in_map() && !run.key.none()) {
    const uint32_t count = run.is_link() ? run.count() : 1;
    const OpId lowest = run.backwards ? run.key.plus(1 - int64_t{count}) : run.key;
    if (!has_elements(object, name_of(lowest, actors), count)) return false;
  }
  if (!run.is_link() || (!run.in_map() && run.pred == run.key)) return true;

  const OpEntry* pred = find(name_of(run.pred, actors));
  if (pred == nullptr || pred->object != object) return false;
  return run.in_map() ? pred->role == Role::kMember && pred->key == short_name(arena_, run.name())
                      : pred->role == Role::kUpdate && pred->element == name_of(run.key, actors);
}

ByteView OpDirectory::root_key_of(const OpRun& run, Actors actors) {
  if (run.object.none()) return short_root_key(arena_, run.name());
  const OpEntry* maker = maker_of(name_of(run.object, actors));
  expect(maker != nullptr, "summary is damaged");
  return maker->root_key;
}

void OpDirectory::flush() {
  Bytes page;
  for (auto& [actor, record] : records_) {
    if (!std::exchange(record.changed, false)) continue;
    // find() counts on an actor with older pages having entries of its own.
    std::span<const OpEntry> left = record.latest;
    for (; left.size() > kEntriesOnPage; left = left.subspan(kEntriesOnPage)) {
      poll_interrupts();
      append_entries(page, left.first(kEntriesOnPage), actor);
      pages_.put(older_page_key(actor, left[kEntriesOnPage - 1].last()), page.drain());
    }
    append_unsigned(page, record.progress.seq);
    append_unsigned(page, record.progress.counter);
    append_entries(page, left, actor);
    pages_.put(page_key(PageKind::kActor, actor), page.drain());
    record.latest.erase(record.latest.begin(), record.latest.end() - std::ssize(left));
  }
}

}  // namespace automerge

#include "automerge/log/summary.h"

#include "automerge/history/gather.h"
#include "automerge/log/excerpt.h"

namespace automerge {
namespace {

constexpr uint8_t kVersion = 1;

std::string hash_key(const Hash& hash) { return page_key(PageKind::kAwaited, hash.view()); }

}  // namespace

template <class Visit>
void Summary::for_each_number(Visit visit) {
  for (uint64_t* number :
       {&load.bytes, &load.repeated_bytes, &load.operations, &load.changes, &load.deps, &load.actors,
        &content.values, &content.bytes, &content.depth, &backlog.stamp, &backlog.folded_size,
        &backlog.log_work, &backlog.orphans, &backlog.orphan_bytes}) {
    visit(*number);
  }
}

std::optional<Summary> Summary::open(Pages& pages) {
  Arena arena;
  const std::optional<ByteView> page = pages.get(page_key(PageKind::kHead), arena);
  if (!page || !page->starts_with(kVersion)) return std::nullopt;
  Reader in(page->substr(1));
  Summary summary(pages, RecentChanges(pages, in));
  summary.for_each_number([&](uint64_t& number) { number = in.any_unsigned(); });
  while (!in.done()) summary.excerpts_.emplace(summary.arena_.copy(in.blob()), Excerpt());
  return summary;
}

Summary Summary::build(Pages& pages, ByteView stored) {
  pages.erase({});
  History history(Document::parse_stored(stored));
  Summary summary(pages, RecentChanges(pages, history));
  summary.measure(stored);

  const Timeline& timeline = history.timeline();
  const Clock counters = timeline.counters_at(timeline.seqs());
  Vector<ByteView> actors;
  for (size_t i = 0; i < counters.size(); ++i) {
    poll_interrupts();
    actors.push_back(short_name(summary.arena_, timeline.actors()[i]));
    summary.ops.set_progress(actors.back(), {timeline.seqs()[i], counters[i]});
  }
  expect(summary.ops.add(gather_ops(history.document(), std::nullopt), actors, summary.content),
         "operation is on an object that does not exist");
  return summary;
}

void Summary::measure(ByteView stored) {
  const Document document = Document::parse_stored(stored);
  load = measure_tables(document.actors, document.changes, document.ops);
  load.bytes = stored.size() - document.known_hashes.size();
}

ByteView Summary::bytes_of(ByteView short_key, Excerpt& excerpt) {
  if (!excerpt.bytes) excerpt.bytes = pages_.get(page_key(PageKind::kExcerpt, short_key), arena_);
  expect(excerpt.bytes.has_value(), "summary is damaged");
  return *excerpt.bytes;
}

std::optional<ByteView> Summary::excerpt_of(ByteView key) {
  const auto found = excerpts_.find(short_root_key(arena_, key));
  return found != excerpts_.end() ? std::optional(bytes_of(found->first, found->second)) : std::nullopt;
}

ByteView Summary::add_excerpt(ByteView key, ByteView stored) {
  const ByteView short_key = arena_.copy(short_root_key(arena_, key));
  const ByteView bytes = arena_.adopt(make_excerpt(Document::parse_stored(stored), short_key));
  excerpts_[short_key] = {bytes, true};
  return bytes;
}

void Summary::extend_excerpts(const OpRuns& runs, Actors actors, Actors short_actors) {
  if (excerpts_.empty()) return;
  Map<ByteView, OpRuns> additions;
  for (const OpRun& run : runs) {
    poll_interrupts();
    const ByteView key = ops.root_key_of(run, short_actors);
    if (excerpts_.contains(key)) additions[key].push_back(run);
  }
  for (auto& [key, added] : additions) {
    Excerpt& excerpt = excerpts_.find(key)->second;
    excerpt = {arena_.adopt(extend_excerpt(bytes_of(key, excerpt), std::move(added), actors)), true};
  }
}

std::string Summary::previous_change_key(ByteView actor, uint64_t seq) {
  return page_key(PageKind::kAwaited, short_name(arena_, actor)) + '#' + std::to_string(seq);
}

void Summary::note_orphan(const IncomingChange& orphan) {
  const ChangeHeader header = orphan.header();
  pages_.put(hash_key(orphan.hash), {});
  for (const Hash& dep : header.deps) {
    poll_interrupts();
    pages_.put(hash_key(dep), {});
  }
  // A change need not depend on an empty one of its own actor, but it waits for it.
  if (header.seq > 1) pages_.put(previous_change_key(header.actor, header.seq - 1), {});
  ++backlog.orphans;
  backlog.orphan_bytes += orphan.chunk.size();
}

void Summary::forget_orphans() {
  pages_.erase(page_key(PageKind::kAwaited));
  backlog.orphans = backlog.orphan_bytes = 0;
}

bool Summary::is_awaited(const IncomingChange& change) {
  if (backlog.orphans == 0) return false;
  const ChangeHeader header = change.header();
  return pages_.get(hash_key(change.hash), arena_) ||
         pages_.get(previous_change_key(header.actor, header.seq), arena_);
}

void Summary::flush() {
  ops.flush();
  Bytes page;
  page.push_back(kVersion);
  changes.flush(page);
  for_each_number([&](uint64_t number) { append_unsigned(page, number); });
  for (auto& [key, excerpt] : excerpts_) {
    append_blob(page, key);
    if (std::exchange(excerpt.changed, false))
      pages_.put(page_key(PageKind::kExcerpt, key), bytes_of(key, excerpt));
  }
  pages_.put(page_key(PageKind::kHead), page.view());
}

}  // namespace automerge

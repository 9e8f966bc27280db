#include "automerge/merge/difference.h"

#include "automerge/history/rebuild.h"
#include "automerge/support/sort.h"

namespace automerge {
namespace {

bool has(const ChangeRows& ascending, uint32_t row) {
  return std::binary_search(ascending.begin(), ascending.end(), row);
}

// The rows that `rows` depend on, ascending.
ChangeRows deps_of(const Document& document, const ChangeRows& rows) {
  ChangeRows deps;
  ChangeCursor changes(document.changes, document.actors.count);
  for (const uint32_t row : rows) changes.append_dep_rows(row, deps);
  sort_distinct(deps);
  return deps;
}

// Base's hashes for rows of `other` that base has too.
KnownHashes shared_hashes(History& base, const Timeline& other, const ChangeRows& shared) {
  Vector<ChangeId> ids;
  for (const uint32_t row : shared) {
    poll_interrupts();
    const ChangeId id = other.id_at(row);
    const std::optional<uint32_t> actor = find_actor(base.timeline().actors(), other.actors()[id.actor]);
    expect(actor.has_value(), "actors are out of order");
    ids.push_back({*actor, id.seq});
  }
  const Vector<Hash> hashes = base.hashes_of(base.timeline().rows_of(ids));
  Vector<KnownHash> entries;
  for (size_t i = 0; i < shared.size(); ++i) entries.push_back({shared[i], 0, hashes[i]});
  KnownHashes known;
  known.add(entries);
  return known;
}

}  // namespace

bool take_difference(History& base, const Timeline& other, bool other_is_input, Incoming& incoming) {
  const auto decode_other = [=](auto work) { return other_is_input ? blame_input(work) : work(); };
  const Document& document = other.document();
  const std::optional<ChangeRows> head_rows = read_head_rows(document, other.size());
  if (!head_rows || (head_rows->empty() && other.size() != 0)) return false;

  const ChangeRows rows = other.rows_after(base.timeline().seqs_for(other.actors()));
  const ChangeRows deps = decode_other([&] { return deps_of(document, rows); });
  ChangeRows sorted_heads = *head_rows;
  sort(sorted_heads);
  if (!std::all_of(rows.begin(), rows.end(),
                   [&](uint32_t row) { return has(deps, row) || has(sorted_heads, row); })) {
    return false;
  }

  ChangeRows shared = deps;
  shared.insert(shared.end(), head_rows->begin(), head_rows->end());
  std::erase_if(shared, [&](uint32_t row) { return has(rows, row); });
  sort_distinct(shared);
  const KnownHashes known = shared_hashes(base, other, shared);

  const size_t old_size = incoming.changes.size();
  const bool heads_match = decode_other([&] {
    Rebuild rebuild(other, known, rows);
    rebuild.run([&](const RebuiltChange& change) {
      incoming.add_rebuilt(change.chunk, change.hash, change.message);
    });
    return std::equal(head_rows->begin(), head_rows->end(), document.heads.begin(),
                      [&](uint32_t row, const Hash& head) {
                        return (has(rows, row) ? rebuild.hash_at(row) : *known.find(row)) == head;
                      });
  });
  if (!heads_match) incoming.changes.resize(old_size);
  return heads_match;
}

void take_rows(const History& history, const ChangeRows& rows, Incoming& incoming) {
  Rebuild(history.timeline(), history.known(), rows).run([&](const RebuiltChange& change) {
    incoming.add_rebuilt(change.chunk, change.hash, change.message);
  });
}

void take_all(const History& history, Incoming& incoming) {
  take_rows(history, row_range(0, history.timeline().size()), incoming);
}

}  // namespace automerge

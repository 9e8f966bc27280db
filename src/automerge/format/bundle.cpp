#include "automerge/format/bundle.h"

#include <tuple>

#include "automerge/encoding/survey.h"
#include "automerge/format/change.h"
#include "automerge/format/op_index.h"
#include "automerge/support/sort.h"

namespace automerge {
namespace {

struct Counters {
  uint32_t actor;
  uint64_t seq;
  uint32_t start_op;
  uint32_t max_op;
  uint32_t row;
};

// By (actor, seq).
Vector<Counters> read_counters(const Bundle& bundle) {
  Vector<Counters> changes(count_rows(bundle.changes[kChangeActor]));
  ChangeCursor cursor(bundle.changes, bundle.actors.count);
  DeltaCursor start_ops(bundle.changes[kStartOp]);
  for (uint32_t row = 0; row < changes.size(); ++row) {
    poll_interrupts();
    const uint64_t start_op = start_ops.at(row);
    const uint32_t max_op = cursor.max_op_at(row);
    expect(start_op - 1 <= max_op, "change ends before it starts");
    changes[row] = {cursor.actor_at(row), cursor.seq.at(row), static_cast<uint32_t>(start_op), max_op, row};
  }
  sort(changes, [](const Counters& left, const Counters& right) {
    return std::tie(left.actor, left.seq) < std::tie(right.actor, right.seq);
  });
  return changes;
}

// The k-th counter of the changes, taken by (actor, seq), belongs to the row that the permutation has at k.
Bytes id_counters(ByteView permutation, std::span<const Counters> changes, Row row_count) {
  Vector<uint32_t> counters(row_count);
  DeltaCursor rows(permutation);
  Row position = 0;
  for (const Counters& change : changes) {
    for (uint32_t counter = change.start_op; counter <= change.max_op; ++counter) {
      poll_interrupts();
      const Row row = rows.at(position++);
      expect(row < row_count && counters[row] == 0 && !rows.null(), "operation order is not a permutation");
      counters[row] = counter;
    }
  }
  DeltaWriter writer;
  for (const uint32_t counter : counters) writer.add(counter);
  return Bytes(writer.finish());
}

// Other tables do not delta-code their objects' counters.
Bytes object_counters(ByteView deltas, Row row_count) {
  DeltaCursor cursor(deltas);
  UintWriter writer;
  for (Row row = 0; row < row_count;) {
    poll_interrupts();
    const uint64_t counter = cursor.at(row);
    const Row count = cursor.item() == 0 ? std::min(cursor.stop(), row_count) - row : 1;
    if (cursor.null()) {
      writer.add_nulls(count);
    } else {
      writer.add(counter, count);
    }
    row += count;
  }
  return Bytes(writer.finish());
}

OpRuns decode_all(Columns columns, uint32_t actor_count, std::span<const Counters> changes) {
  Arena arena;
  const Row row_count = count_rows(columns[kAction]);
  columns[kObjectCounter] = arena.adopt(object_counters(columns[kObjectCounter], row_count));
  if (!columns[kIdPermutation].empty()) {
    columns[kIdCounter] = arena.adopt(id_counters(columns[kIdPermutation], changes, row_count));
  }
  OpRuns runs;
  OpCursor ops(columns, actor_count);
  for (Row row = 0; row < row_count;) {
    const OpId id = ops.id.at(row);
    const Row end = ops.id.stretch_end(row, row_count);
    decode_rows(ops, {row, end}, id, runs);
    row = end;
  }
  return runs;
}

}  // namespace

Bundle Bundle::parse_body(ByteView body) {
  Reader in(body);
  const auto read_table = [&](const Layout& layout) {
    const Directory directory(in, layout);
    expect(!directory.has_unknown_column(), "bundle has an unknown column");
    return directory.take_columns(in);
  };
  return {read_hashes(in), ActorList::read(in), read_table(kBundleChanges), read_table(kBundleOps)};
}

void unpack(Bundle bundle, const ChunkCallback& report) {
  Arena arena;
  const Vector<ByteView> actors = sort_actors(bundle.actors, bundle.changes, bundle.ops, arena);
  const Vector<Counters> changes = read_counters(bundle);
  const OpRuns runs = decode_all(bundle.ops, bundle.actors.count, changes);

  OpIndex index(runs, bundle.actors.count);
  Vector<std::optional<OpIndex::Slice>> slices(changes.size());
  for (const Counters& change : changes) {
    slices[change.row].emplace(index.take(change.actor, change.start_op - 1, change.max_op));
    expect(slices[change.row]->start_op() == change.start_op, "change lacks its first operation");
  }
  expect(index.all_taken(), "operation belongs to no change");

  ChangeCursor cursor(bundle.changes, bundle.actors.count);
  UintCursor extra_sizes(bundle.changes[kExtraMeta]);
  Reader extra_data(bundle.changes[kExtraData]);
  ChangeEncoder encoder(actors);
  Vector<Hash> hashes(changes.size());
  Vector<Hash> deps;
  for (Row row = 0; row < changes.size(); ++row) {
    deps.clear();
    for (auto [entry, end] = cursor.dep_count.at(row); entry < end; ++entry) {
      poll_interrupts();
      const uint64_t dep = cursor.dep_row.at(entry);
      expect(!cursor.dep_row.null() && (dep < row || dep - changes.size() < bundle.external_deps.size()),
             "change depends on one that does not precede it");
      deps.push_back(dep < row ? hashes[dep] : bundle.external_deps[dep - changes.size()]);
    }
    ChangeMeta meta = cursor.meta_at(row);
    meta.extra = extra_data.take(extra_sizes.seek(row).item());
    const std::span<char> chunk = encoder.encode(
        {deps, cursor.actor_at(row), meta, slices[row]->start_op(), cursor.max_op_at(row)}, *slices[row]);
    hashes[row] = seal_chunk(chunk);
    report({chunk.data(), chunk.size()}, hashes[row], meta);
  }
}

}  // namespace automerge

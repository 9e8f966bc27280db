#include "automerge/log/log.h"

#include "automerge/encoding/survey.h"
#include "automerge/merge/merge.h"

namespace automerge {

uint64_t log_work(const Workload& changes) {
  constexpr uint64_t kWorkOfChange = 1024;
  constexpr uint64_t kWorkOfOperation = 16;
  return capped_sum(capped_sum(changes.bytes, capped_product(changes.changes, kWorkOfChange)),
                    capped_product(changes.operations, kWorkOfOperation));
}

std::optional<Bytes> fold(StoredValue& document, ByteView log, bool verify) {
  return merge_input(document, log, {.verify = verify, .was_stored = true});
}

bool starts_with_save(ByteView input) {
  constexpr size_t kTypeOffset = 8;
  return input.size() > kTypeOffset && input[kTypeOffset] == static_cast<char>(ChunkType::kDocument);
}

Vector<IncomingChange> split_changes(ByteView chunks) {
  Vector<IncomingChange> changes;
  for (Reader in(chunks); !in.done();) {
    poll_interrupts();
    const Chunk chunk = read_chunk(in);
    expect(chunk.type == ChunkType::kChange, "chunk is not a change");
    changes.push_back({chunk.bytes, hash_chunk(chunk.bytes), false, false});
  }
  return changes;
}

std::optional<size_t> count_plain_changes(ByteView chunks) {
  size_t count = 0;
  for (Reader in(chunks); !in.done(); ++count) {
    if (read_chunk(in).type != ChunkType::kChange) return std::nullopt;
  }
  return count;
}

std::optional<Bytes> changes_since_in(ByteView log_end, Hashes heads, Hashes since) {
  // Walking back, a change is reached either from `since`, and the replica has it, or only from the heads.
  Map<Hash, bool> replica_has;
  size_t lacking = 0;
  const auto reach = [&](Hashes hashes, bool has) {
    for (const Hash& hash : hashes) {
      const auto [entry, is_new] = replica_has.emplace(hash, has);
      if (is_new && !has) ++lacking;
      if (has && !std::exchange(entry->second, true)) --lacking;
    }
  };
  reach(since, true);
  reach(heads, false);

  const Vector<IncomingChange> changes = split_changes(log_end);
  Vector<ByteView> lacked;
  for (auto change = changes.rbegin(); change != changes.rend() && lacking != 0; ++change) {
    poll_interrupts();
    const auto entry = replica_has.find(change->hash);
    expect(entry != replica_has.end(), "change is not an ancestor of any head");
    if (!entry->second) {
      lacked.push_back(change->chunk);
      --lacking;
    }
    reach(change->header().deps, entry->second);
  }
  if (lacking != 0) return std::nullopt;
  Bytes result;
  std::for_each(lacked.rbegin(), lacked.rend(), [&](ByteView chunk) { result.append(chunk); });
  return result;
}

}  // namespace automerge

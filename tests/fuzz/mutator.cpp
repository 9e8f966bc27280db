#include "mutator.h"

#include <random>

#include "automerge/history/rebuild.h"
#include "automerge/merge/save.h"
#include "plain_chunk.h"

namespace automerge::testing {
namespace {

// Gives a save the heads that its changes now produce.
void repair_heads(PlainChunk& plain) {
  const std::string bytes = plain.assemble();
  Reader in(bytes);
  Budget budget(1 << 22, Budget::For::kInput);
  const Save save(read_chunk(in).body, budget);
  budget.charge(save.workload());
  const Timeline timeline(save.document, save.actors);
  std::map<Hash, uint32_t> heads;
  Rebuild(timeline, KnownHashes(), row_range(0, timeline.size())).run([&](const RebuiltChange& change) {
    for (const Hash& dep : change.deps) heads.erase(dep);
    heads[change.hash] = change.row;
  });

  Bytes front;
  Bytes back;
  append_actors(front, save.document.actors.decode());
  append_unsigned(front, heads.size());
  for (const auto& [hash, row] : heads) {
    front.append(hash.view());
    append_unsigned(back, row);
  }
  plain.front = front.view();
  plain.back = back.view();
}

class Mutator {
 public:
  explicit Mutator(uint32_t seed) : random_(seed) {}

  std::string mutate(ByteView input) {
    std::string tail;
    Reader in(input);
    try {
      for (; !in.done(); input = in.rest()) chunks_.push_back(PlainChunk::parse(read_chunk(in)));
    } catch (const Error&) {
      tail = input;
    }
    if (chunks_.empty() || (!tail.empty() && one_in(2))) {
      mutate_bytes(tail);
    } else if (one_in(8)) {
      mutate_list(chunks_);
    } else {
      mutate_chunk(below(chunks_.size()));
    }
    std::string output;
    for (const PlainChunk& chunk : chunks_) output += chunk.assemble();
    if (one_in(64)) mutate_bytes(output);
    return output + tail;
  }

 private:
  size_t below(size_t bound) { return random_() % bound; }
  bool one_in(size_t count) { return below(count) == 0; }

  template <class Items>
  auto& pick(Items& items) {
    return *std::next(items.begin(), static_cast<ptrdiff_t>(below(items.size())));
  }

  uint64_t near(uint64_t number) {
    constexpr std::array<uint64_t, 8> kEdges = {0,          127,        1 << 22,   INT32_MAX,
                                                UINT32_MAX, 1ULL << 62, INT64_MAX, UINT64_MAX};
    return one_in(8) ? pick(kEdges) + below(3) - 1 : one_in(3) ? below(10) : number + below(5) - 2;
  }

  template <class Items>
  void mutate_list(Items& items) {
    if (items.empty()) return;
    const auto place = items.begin() + static_cast<ptrdiff_t>(below(items.size()));
    switch (below(5)) {
      case 0:
        items.erase(place);
        break;
      case 1:
        items.erase(place + 1, items.end());
        break;
      case 2:
        items.insert(place, typename Items::value_type(pick(items)));
        break;
      default:
        std::swap(*place, one_in(2) && place != items.begin() ? place[-1] : pick(items));
    }
  }

  void mutate_bytes(std::string& bytes) {
    if (bytes.empty() || one_in(5)) {
      Bytes number;
      append_unsigned(number, near(0));
      bytes.replace(below(bytes.size() + 1), below(2), number.view());
    } else if (one_in(4)) {
      mutate_list(bytes);
    } else {
      char& byte = pick(bytes);
      byte = static_cast<char>(one_in(2) ? byte ^ 1 << below(8) : near(static_cast<uint8_t>(byte)));
    }
  }

  void mutate_rows(std::vector<PlainRow>& rows) {
    if (rows.empty() || one_in(3)) return mutate_list(rows);
    PlainRow& row = pick(rows);
    auto& [spec, cells] = pick(row);
    if (one_in(2)) {
      // The columns of one id go together: an object, a key, a value, the links.
      for (const auto& [other_spec, other_cells] : PlainRow(pick(rows))) {
        if (other_spec >> 4 == spec >> 4) row[other_spec] = other_cells;
      }
    } else if (!cells.empty()) {
      Cell& cell = pick(cells);
      cell.null = one_in(10);
      one_in(2) && spec % 8 >= 5 ? mutate_bytes(cell.bytes) : void(cell.number = near(cell.number));
    }
  }

  void mutate_table(PlainChunk& chunk) {
    const size_t index = one_in(4) ? 0 : chunk.tables.size() - 1;
    PlainTable& table = chunk.tables[index];
    const Layout& layout = chunk.layout_of(index);
    if (one_in(4)) {
      const uint64_t spec = one_in(20) ? below(256) & ~uint64_t{kDeflatedSpec} : pick(layout);
      one_in(8) ? void(table.erase(spec)) : mutate_bytes(table[spec]);
      return;
    }
    std::vector<PlainRow> rows = decode_rows(table, layout);
    do {
      mutate_rows(rows);
    } while (one_in(3));
    table = encode_rows(rows, layout);
  }

  void mutate_chunk(size_t index) {
    std::vector<Hash> old_hashes;
    old_hashes.reserve(chunks_.size());
    for (const PlainChunk& chunk : chunks_) old_hashes.push_back(hash_chunk(chunk.assemble()));
    PlainChunk& chunk = chunks_[index];
    try {
      one_in(6) ? mutate_bytes(one_in(4) ? chunk.back : chunk.front) : mutate_table(chunk);
      if (chunk.type == ChunkType::kDocument && !one_in(8)) repair_heads(chunk);
    } catch (const Error&) {
      // What cannot be repaired goes out as it is.
    }

    for (; index < chunks_.size(); ++index) {
      const Hash hash = hash_chunk(chunks_[index].assemble());
      for (size_t later = index + 1; later < chunks_.size() && hash != old_hashes[index]; ++later) {
        std::string& front = chunks_[later].front;
        const size_t place = front.find(old_hashes[index].view());
        if (place != std::string::npos) front.replace(place, sizeof hash, hash.view());
      }
    }
  }

  std::mt19937 random_;
  std::vector<PlainChunk> chunks_;
};

}  // namespace

std::string mutate(std::string_view input, uint32_t seed) { return Mutator(seed).mutate(input); }

}  // namespace automerge::testing

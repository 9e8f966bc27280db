#include "automerge/merge/input.h"

#include "automerge/format/bundle.h"
#include "automerge/format/change.h"

namespace automerge {
namespace {

InputChunk read_checked_chunk(Reader& in, Budget& budget, Arena& arena) {
  Chunk chunk = read_chunk(in);
  if (chunk.type == ChunkType::kCompressedChange) {
    const Bytes body = budget.inflate(chunk.body);
    Bytes plain;
    plain.reserve(kMaxChunkHeaderSize + body.size());
    append_chunk_header(plain, ChunkType::kChange, body.size());
    plain.append(body.view());
    std::copy(chunk.checksum.begin(), chunk.checksum.end(), plain.data() + kMagic.size());
    Reader inflated(arena.adopt(std::move(plain)));
    chunk = read_chunk(inflated);
  }
  const Hash hash = hash_chunk(chunk.bytes);
  expect(hash.view().starts_with(chunk.checksum), "chunk has a wrong checksum");
  if (chunk.type == ChunkType::kChange) ParsedChange::parse_body(chunk.body);
  return {chunk, hash};
}

}  // namespace

std::string hint_for_mistake(ByteView input) {
  const std::string remedy = " Send the bytes of Automerge.save() or of its changes, as they are.";
  const ByteView text =
      input.substr(std::min(input.find_first_not_of(" \t\r\n\"\xEF\xBB\xBF"), input.size()));
  if (text.starts_with('{') || text.starts_with('[')) return "The input looks like JSON." + remedy;
  if (text.starts_with("hW9Kg")) return "The input looks like base64 text." + remedy;
  for (const ByteView start :
       {"856f4a83", "856F4A83", "\\x856f4a83", "\\x856F4A83", "0x856f4a83", "0x856F4A83"}) {
    if (text.starts_with(start)) return "The input looks like hex text." + remedy;
  }
  // A sync message starts with its version and a short list of heads.
  constexpr uint8_t kFewHeads = 0x20;
  if (input.size() > 1 && (input[0] == 0x42 || input[0] == 0x43) &&
      static_cast<uint8_t>(input[1]) < kFewHeads) {
    return "The input looks like a sync message. Pass it to Automerge.receiveSyncMessage(), and send the "
           "changes that the document gains.";
  }
  return {};
}

Deque<InputChunk> read_chunks(ByteView input, Budget& budget, Arena& arena) {
  if (!input.empty() && !input.starts_with(kMagic)) {
    throw Error(Fault::kInvalidInput, "input does not start with Automerge's magic bytes", {},
                hint_for_mistake(input));
  }
  Deque<InputChunk> chunks;
  blame_input([&] {
    for (Reader in(input); !in.done();) {
      poll_interrupts();
      chunks.push_back(read_checked_chunk(in, budget, arena));
      // Even chunks that add nothing take memory. A few are free, so that a low limit lets heads be sent
      // again.
      constexpr size_t kChunksPerCheck = 4096;
      if (chunks.size() % kChunksPerCheck == 0) budget.check({.changes = chunks.size()});
    }
  });
  return chunks;
}

void take_changes(const InputChunk& chunk, Budget& budget, Incoming& incoming) {
  if (chunk.type == ChunkType::kChange)
    return incoming.changes.push_back({chunk.bytes, chunk.hash, false, false});
  blame_input([&] {
    Bundle bundle = Bundle::parse_body(chunk.body);
    Arena columns;
    budget.inflate(bundle.changes, columns);
    budget.inflate(bundle.ops, columns);
    budget.charge(measure_tables(bundle.actors, bundle.changes, bundle.ops));
    unpack(bundle, [&](ByteView change, const Hash& hash, const ChangeMeta& meta) {
      incoming.add_rebuilt(change, hash, meta.message);
    });
  });
}

}  // namespace automerge

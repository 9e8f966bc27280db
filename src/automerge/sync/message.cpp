#include "automerge/sync/message.h"

#include "automerge/format/chunk.h"
#include "automerge/log/log.h"
#include "automerge/support/sort.h"
#include "automerge/sync/bloom.h"

namespace automerge::sync {
namespace {

constexpr uint8_t kWithChanges = 0x42;
constexpr uint8_t kWithSaves = 0x43;

// The flags are a list of bytes. One with the top bit set is a set of the others.
constexpr uint8_t kTakesSaves = 0x02;
constexpr uint8_t kFlagSet = 0x80;
constexpr uint8_t kStartsOver = 1;
constexpr uint8_t kIgnoresChanges = 2;
constexpr uint8_t kCanStartOver = 4;

}  // namespace

Heads sorted_heads(Hashes hashes) {
  Heads heads(hashes.begin(), hashes.end());
  sort_distinct(heads);
  return heads;
}

Message Message::parse(ByteView bytes, Bytes* changes) {
  Reader in(bytes);
  const uint8_t version = in.byte();
  expect(version == kWithChanges || version == kWithSaves, "it starts with neither 0x42 nor 0x43");
  Message message{.heads = read_hashes(in), .need = read_hashes(in), .takes_saves = version == kWithSaves};
  message.can_start_over = false;
  for (uint64_t haves = in.exact_unsigned(); haves != 0; --haves) {
    poll_interrupts();
    const Have have{read_hashes(in), in.blob()};
    [[maybe_unused]] const BloomFilter checked(have.filter);
    if (!message.have) message.have = have;
  }
  for (uint64_t chunks = in.exact_unsigned(); chunks != 0; --chunks) {
    poll_interrupts();
    const ByteView chunk = in.blob();
    if (changes != nullptr) changes->append(chunk);
  }
  for (const uint8_t flag : in.done() ? ByteView() : in.blob()) {
    message.takes_saves |= flag == kTakesSaves;
    if ((flag & kFlagSet) == 0) continue;
    message.starts_over |= (flag & kStartsOver) != 0;
    message.can_start_over |= (flag & kCanStartOver) != 0;
    message.ignores_changes |= (flag & kIgnoresChanges) != 0;
  }
  return message;
}

Bytes Message::encode(ByteView chunks) const {
  constexpr size_t kUsualOverhead = 192;
  Bytes out;
  out.reserve(chunks.size() + kUsualOverhead);
  const bool is_save = starts_with_save(chunks);
  out.push_back(is_save ? kWithSaves : kWithChanges);
  append_hashes(out, heads);
  append_hashes(out, need);
  append_unsigned(out, have ? 1 : 0);
  if (have) {
    append_hashes(out, have->last_sync);
    append_blob(out, have->filter);
  }
  append_unsigned(out, is_save ? 1 : count_plain_changes(chunks).value());
  for (Reader in(chunks); !in.done(); poll_interrupts()) append_blob(out, read_chunk(in).bytes);

  append_unsigned(out, takes_saves ? 2 : 1);
  if (takes_saves) out.push_back(kTakesSaves);
  out.push_back(kFlagSet | (can_start_over ? kCanStartOver : 0) | (starts_over ? kStartsOver : 0) |
                (ignores_changes ? kIgnoresChanges : 0));
  return out;
}

}  // namespace automerge::sync

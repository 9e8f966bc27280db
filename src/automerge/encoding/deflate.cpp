// ISA-L inflates at more than twice zlib's speed, and zlib deflates smaller.
#include "automerge/encoding/deflate.h"

#define ZLIB_CONST
#include <isa-l/igzip_lib.h>
#include <zlib.h>

#include <memory>
#include <new>

#include "automerge/support/error.h"

namespace automerge {
namespace {

// Gives the inflated size, or any size above `max_size`. Output that does not fit goes round the buffer
// again.
size_t inflate_through(ByteView deflated, size_t max_size, std::span<char> buffer) {
  // Each byte may be part of a costly block header, or stand for a thousand.
  constexpr size_t kInputStep = 1U << 14;
  inflate_state state;
  isal_inflate_init(&state);
  size_t size = 0;
  while (state.block_state != ISAL_BLOCK_FINISH && size <= max_size) {
    poll_interrupts();
    const std::span<char> room = buffer.subspan(size % buffer.size());
    const auto offered = static_cast<uint32_t>(std::min(deflated.size(), kInputStep));
    state.next_in = reinterpret_cast<uint8_t*>(const_cast<char*>(deflated.data()));
    state.avail_in = offered;
    state.next_out = reinterpret_cast<uint8_t*>(room.data());
    state.avail_out = static_cast<uint32_t>(room.size());
    const int status = isal_inflate(&state);
    const bool moved = state.avail_in != offered || state.avail_out != room.size();
    expect(status == ISAL_DECOMP_OK && (moved || state.block_state == ISAL_BLOCK_FINISH),
           "compressed data does not inflate");
    deflated.remove_prefix(offered - state.avail_in);
    size += room.size() - state.avail_out;
  }
  return size;
}

}  // namespace

// The stream does not state its size. If the guess is too small, the first pass has measured it.
std::optional<Bytes> inflate(ByteView deflated, size_t max_size) {
  constexpr size_t kUsualRatio = 4;
  constexpr size_t kLeastRoom = 256;
  Bytes guess;
  guess.reserve(std::min(kUsualRatio * deflated.size(), max_size) + kLeastRoom);
  const size_t size = inflate_through(deflated, max_size, {guess.data(), guess.capacity()});
  if (size > max_size) return std::nullopt;
  if (size <= guess.capacity()) return Bytes({guess.data(), size});

  Bytes inflated;
  inflated.reserve(size);
  inflated.commit(inflated.data() + inflate_through(deflated, size, {inflated.data(), size}));
  return inflated;
}

Bytes deflate(ByteView bytes) {
  constexpr int kMemoryLevel = 8;
  constexpr uInt kStep = 1U << 16;
  z_stream stream{};
  if (deflateInit2(&stream, Z_DEFAULT_COMPRESSION, Z_DEFLATED, -MAX_WBITS, kMemoryLevel,
                   Z_DEFAULT_STRATEGY) != Z_OK) {
    throw std::bad_alloc();
  }
  const std::unique_ptr<z_stream, decltype(&deflateEnd)> closer(&stream, deflateEnd);

  Bytes deflated;
  for (int status = Z_OK; status != Z_STREAM_END;) {
    poll_interrupts();
    const ByteView part = bytes.substr(stream.total_in, kStep);
    stream.next_in = reinterpret_cast<const Bytef*>(part.data());
    stream.avail_in = static_cast<uInt>(part.size());
    stream.next_out = reinterpret_cast<Bytef*>(deflated.prepare(kStep));
    stream.avail_out = kStep;
    status = ::deflate(&stream, part.end() == bytes.end() ? Z_FINISH : Z_NO_FLUSH);
    deflated.commit(reinterpret_cast<char*>(stream.next_out));
  }
  return deflated;
}

}  // namespace automerge

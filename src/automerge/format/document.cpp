#include "automerge/format/document.h"

namespace automerge {

Document Document::parse_body(ByteView body) {
  Reader in(body);
  const ActorList actors = ActorList::read(in);
  const Hashes heads = read_hashes(in);
  const Directory changes(in, kDocumentChanges);
  const Directory ops(in, kDocumentOps);
  return {actors, heads, changes.take_columns(in), ops.take_columns(in), in.rest(), {}};
}

Document Document::parse_stored(ByteView stored) {
  Reader in(stored);
  const Chunk chunk = read_chunk(in);
  Document document = parse_body(chunk.body);
  expect(chunk.type == ChunkType::kDocument && document.changes.deflated == 0 && document.ops.deflated == 0,
         "value is not an uncompressed document");
  document.known_hashes = in.rest();
  return document;
}

Bytes write_document(Actors actors, std::span<const Head> heads, const Columns& changes, const Columns& ops,
                     ByteView known_hashes) {
  Bytes front;
  Bytes head_rows;
  append_actors(front, actors);
  append_unsigned(front, heads.size());
  for (const Head& head : heads) {
    front.append(head.hash.view());
    append_unsigned(head_rows, head.row);
  }
  append_directory(front, changes, kDocumentChanges);
  append_directory(front, ops, kDocumentOps);

  const size_t body_size = front.size() + changes.byte_size() + ops.byte_size() + head_rows.size();
  if (kMaxChunkHeaderSize + body_size > kMaxDocumentSize) {
    throw Error(Fault::kTooLarge, "automerge document would be larger than 500 MB");
  }
  Bytes out;
  out.reserve(kMaxChunkHeaderSize + body_size + known_hashes.size());
  append_chunk_header(out, ChunkType::kDocument, body_size);
  out.append(front.view());
  append_columns(out, changes);
  append_columns(out, ops);
  out.append(head_rows.view());
  out.append(known_hashes);
  return out;
}

}  // namespace automerge

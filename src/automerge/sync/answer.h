// Making the messages that carry changes. Nothing here knows one peer from another, so the work can be done
// where the document lies, and one result serves all peers that would ask the same.
//
// Each message brings its peer to our heads, and says that we have exactly those. The peer then sends exactly
// what we lack, so that we need no Bloom filter of our own.
#pragma once

#include "automerge/format/stored_value.h"
#include "automerge/sync/message.h"

namespace automerge::sync {

// Our copy of a document.
class Replica {
 public:
  virtual ~Replica() = default;

  // Ascending.
  virtual Hashes heads() = 0;
  // Plain changes, each after its dependencies. Unknown hashes are ignored.
  virtual Bytes changes_since(Hashes since) = 0;
  // Sealed. It lasts as long as this object.
  virtual ByteView save() = 0;
};

class StoredReplica : public Replica {
 public:
  explicit StoredReplica(StoredValue& value) : value_(value) {}

  Hashes heads() override { return value_.heads(); }
  Bytes changes_since(Hashes since) override;
  ByteView save() override;

 private:
  StoredValue& value_;
  Bytes sealed_;
};

// What a peer has. Encoded, it is its kind in a byte, and then its message.
struct Question {
  enum class Kind : uint8_t {
    kUnheard,   // it has said nothing yet
    kStated,    // the message is in its own words
    kPresumed,  // it has `last_sync`, once it has read what it was sent
  };

  Kind kind;
  Message message;

  static Question parse(ByteView bytes);
  [[nodiscard]] Bytes encode() const;
};

Bytes answer(const Question& question, Replica& replica);

// As if the document were empty, which makes the peer send all that it has.
Bytes answer_without_document(const Question& question);

// The message for peers at `before`, if a save of these client bytes is all that has led to `after`. It holds
// only changes that are ancestors of `after`, and so are stored.
std::optional<Bytes> relay(Hashes before, ByteView saved, Hashes after);

// False only if it is certain that none of these client bytes' changes depends directly on one in `earlier`.
bool may_depend_on(ByteView changes, ByteView earlier);

}  // namespace automerge::sync

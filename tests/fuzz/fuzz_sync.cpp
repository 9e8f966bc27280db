// A first chunk that is a valid document, and then any bytes: as a peer's message, as its state, and as the
// changes of a peer that keeps to the protocol.
#include "automerge/sync/session.h"
#include "target.h"

namespace automerge::testing {
namespace {

using sync::Message;
using sync::Session;

// A document, and its view of the other side, which is stored as bytes between any two steps.
struct Side {
  void receive(ByteView message) {
    Session session(state.view());
    session.take(blame_input([&] { return session.read(message); }), [&](ByteView changes) {
      ValueInMemory value(stored);
      PartialMerge merge = merge_partial(value, changes, kOptions);
      if (merge.merged) stored = sealed(std::move(*merge.merged));
      return Session::Stored{merge.pending.empty(), std::move(merge.pending)};
    });
    state = session.encode();
  }

  std::optional<Bytes> generate() {
    Session session(state.view());
    ValueInMemory value(stored);
    sync::StoredReplica replica(value);
    std::optional<Bytes> message = session.generate(replica);
    require(!session.generate(replica), "one message says all");
    if (message) {
      const Message sent = Message::parse(message->view());
      require(sent.starts_over || std::ranges::equal(sent.heads, value.heads()), "it has our heads");
    }
    state = session.encode();
    return message;
  }

  std::string stored;
  Bytes state;
};

void converge(Side first, Side second) {
  constexpr int kMostRounds = 8;
  for (int round = 0;; ++round) {
    require(round < kMostRounds, "both fall silent");
    const std::optional<Bytes> there = first.generate();
    if (there) second.receive(there->view());
    const std::optional<Bytes> back = second.generate();
    if (back) first.receive(back->view());
    if (!there && !back) break;
  }
  require(std::ranges::equal(ValueInMemory(first.stored).heads(), ValueInMemory(second.stored).heads()),
          "both have the same heads");
}

}  // namespace

void fuzz(ByteView input, TestHost& /*test_host*/) {
  Reader in(input);
  const std::optional<std::string> stored = take_document(in);
  if (!stored) return;

  // Once from a new peer, and once from one that has been answered.
  Side side{*stored};
  for (int turn = 0; turn < 2; ++turn) {
    accepts([&] {
      side.receive(in.rest());
      side.generate();
    });
  }
  accepts([&] { Side{*stored, blame_input([&] { return Session(in.rest()).encode(); })}.generate(); });
  if (const std::optional<std::string> other = try_load(in.rest()))
    accepts([&] { converge({*stored}, {*other}); });
}

}  // namespace automerge::testing

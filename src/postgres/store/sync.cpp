// The sync protocol on the store.
#include "postgres/sync.h"

#include "postgres/store/documents.h"

namespace pg_automerge::store {
namespace {

// Reads no more than an answer needs. A document that is absent, removed or hidden is empty.
class ReplicaInStore final : public automerge::sync::Replica {
 public:
  explicit ReplicaInStore(const DocumentRows& document) : document_(document) {
    if (may_read(document)) state_ = document.read_state();
  }

  [[nodiscard]] bool exists() const { return state_ && (!state_->heads.empty() || document_.exists()); }

  automerge::Hashes heads() override {
    return state_ ? automerge::Hashes(state_->heads) : automerge::Hashes();
  }

  Bytes changes_since(automerge::Hashes since) override {
    return heads().empty() ? Bytes() : document_.changes_since(since).value_or(Bytes());
  }

  ByteView save() override {
    if (!whole_) {
      loaded_ = document_.load();
      automerge::expect(loaded_ != nullptr, "document has heads and no row");
      whole_.emplace(*loaded_);
    }
    return whole_->save();
  }

 private:
  const DocumentRows& document_;
  std::optional<State> state_;
  std::unique_ptr<Loaded> loaded_;
  std::optional<automerge::sync::StoredReplica> whole_;
};

}  // namespace

SQL_FUNCTION(automerge_store_sync_receive) {
  const Collection collection = Collection::of_argument(fcinfo, 3, View::kUsual);
  const DocumentRows document = document_of(collection, fcinfo);
  return receive_sync_message(fcinfo, [&](ByteView changes) {
    const Saved saved = save(document, changes, {.notify = PG_ARGISNULL(4) || PG_GETARG_BOOL(4)});
    return automerge::sync::Session::Stored{saved.missing.empty()};
  });
}

SQL_FUNCTION(automerge_store_sync_generate) {
  const Collection collection = Collection::of_argument(fcinfo, 2, View::kCallers);
  const DocumentRows document = document_of(collection, fcinfo);
  ReplicaInStore replica(document);
  return generate_sync_message(fcinfo, replica);
}

// For pg_automerge_sync, which keeps its peers itself.
SQL_FUNCTION(automerge_store_sync_answer) {
  const Collection collection = Collection::of_argument(fcinfo, 2, View::kCallers);
  const DocumentRows document = document_of(collection, fcinfo);
  ReplicaInStore replica(document);
  if (PG_ARGISNULL(1) || !replica.exists()) PG_RETURN_NULL();
  Argument argument(fcinfo, 1);
  const ByteView bytes = argument.all();
  const auto question = parse_input("sync question", [&] { return automerge::sync::Question::parse(bytes); });
  PG_RETURN_POINTER(copy_to_varlena(automerge::sync::answer(question, replica).view()));
}

}  // namespace pg_automerge::store

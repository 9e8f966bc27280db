// The documents of the built-in store or of one live table. For use under a guard.
//
// A document is its row in `folded` plus its rows in `log`. Three rules hold everything together:
//   1. Whoever writes any row of a document first locks its row in `state`, and updates it. So writers take
//      turns, and one with an old snapshot fails with 40001.
//   2. In a live table the document's own row is locked before that, as an UPDATE does.
//   3. Only what admit() or a merge has accepted is logged. So reading and folding cannot fail.
#pragma once

#include "automerge/encoding/sha256.h"
#include "postgres/datum.h"
#include "postgres/store/acting.h"
#include "postgres/store/layout.h"
#include "postgres/store/query.h"

extern "C" {
#include "datatype/timestamp.h"
}

namespace pg_automerge::store {

class Collection {
 public:
  Collection(SharedLayout layout, View view) : layout_(std::move(layout)), view_(view) {}

  // The one that a function's argument `of` names. It refuses a built-in store that has row security.
  static Collection of_argument(FunctionCallInfo fcinfo, int index, View view);

  [[nodiscard]] const Layout& layout() const { return *layout_; }
  // Null for the built-in store.
  [[nodiscard]] const LiveTable* live() const { return layout_->live ? &*layout_->live : nullptr; }
  [[nodiscard]] View view() const { return view_; }

  // Fills in {state}, {log} and the other parts, {table} and {id} of a live table, and operators such as {=}.
  [[nodiscard]] std::string expand(ByteView sql) const;

  // While the result lasts, statements run as the owner of a live table, whom no policy holds back. In the
  // built-in store they still run as the caller.
  [[nodiscard]] std::optional<ActingAs> act_as_owner() const;

  // Expands a statement, and runs it under act_as_owner().
  Result run(ByteView sql, const Parameters& parameters) const;

  // Acts as the owner of a live table, on the path that the table was attached under.
  void as_system(const std::function<void()>& work) const;

 private:
  SharedLayout layout_;
  View view_;
};

// A row of `state`.
struct State {
  Vector<automerge::Hash> heads;
  bool has_log = false;
  bool is_removed = false;
  TimestampTz updated_at = 0;
};

// A stored value as it is now, with its log merged in.
class Loaded final : public automerge::StoredValue {
 public:
  Loaded(Datum folded, uint64_t stored_size, ByteView log, bool verify);

  ByteView prefix(size_t size) override { return merged_ ? merged_->view() : folded_.prefix(size); }
  Argument& folded() { return folded_; }
  // As an automerge datum, after which this object is of no use.
  Datum release();

  const uint64_t stored_size;  // of the folded row, compressed
  const uint64_t log_size;

 private:
  Argument folded_;
  std::optional<Bytes> merged_;
};

// The rows of one id. Nothing here checks the rights on a live table.
class DocumentRows {
 public:
  // In a live table, the id takes the spelling of its column's type.
  DocumentRows(const Collection& collection, ByteView id);

  [[nodiscard]] std::optional<State> read_state() const;
  [[nodiscard]] std::optional<State> try_lock_state(bool wait = true) const;
  // False if there is one, and then it has waited for whoever made it.
  [[nodiscard]] bool insert_state() const;
  [[nodiscard]] State lock_or_insert_state() const;
  void write_state(const State& state) const;

  [[nodiscard]] bool exists() const;
  // These two give null if there is no document. The second verifies the log, and takes further admitted
  // changes.
  [[nodiscard]] std::unique_ptr<Loaded> load() const { return load_with({}, false); }
  [[nodiscard]] std::unique_ptr<Loaded> load_for_storing(ByteView admitted = {}) const;
  // The changes that a replica at these heads lacks, or nothing if there is no document.
  [[nodiscard]] std::optional<Bytes> changes_since(automerge::Hashes since) const;

  // These three need the lock.
  void append_to_log(uint64_t change_count, ByteView changes) const;
  void write_folded(ByteView stored, bool is_new) const;
  // Deletes all but the state, and says whether there was a document.
  bool erase() const;

  // Runs a statement whose $1 is the id.
  Result run(ByteView sql, Parameters others = {}) const;

  const Collection& collection;
  std::string id;
  Parameter row_id{};  // of the live table's type

 private:
  [[nodiscard]] std::optional<State> select_state(ByteView locking) const;
  [[nodiscard]] std::unique_ptr<Loaded> load_with(ByteView admitted, bool verify) const;
  [[nodiscard]] std::optional<Bytes> changes_in_log(const State& state, automerge::Hashes since) const;

  Parameter id_parameter_{};
};

// Of the id in the first argument.
DocumentRows document_of(const Collection& collection, FunctionCallInfo fcinfo);

// The text of a value of the id column.
std::string id_text(const LiveTable& table, Datum id);

}  // namespace pg_automerge::store

#pragma once

#include "server/auth/identity.h"
#include "server/database/transaction.h"

namespace pg_automerge::server {

// Where the documents are, and every statement on them. It takes no right on the table or the store to find
// out.
class Catalog {
 public:
  // `table` is as the option has it.
  static Statement inspection(const std::string& table);
  // Throws, for the operator to read, if the inspection has found something missing.
  Catalog(const std::string& table, const Rows& inspected);

  // Qualified, as in notifications. Empty for the built-in store.
  [[nodiscard]] const std::string& table() const { return table_; }
  [[nodiscard]] const std::string& storage_id() const { return storage_id_; }
  [[nodiscard]] bool has_uuids() const { return has_uuids_; }

  // -> a key that only the server's login can get
  [[nodiscard]] Statement secret() const;

  // A transaction whose first statement takes on a client's role and claims.
  [[nodiscard]] Transaction as(const Identity& identity) const;
  // Whether that first statement has found the role unfit.
  static bool is_bad_role(const Failure& failure) {
    return failure.statement == 0 && failure.sqlstate == "28000";
  }

  // -> heads, whether no change lacks its dependencies
  [[nodiscard]] Statement save(const std::string& id, std::string changes) const;
  // -> a sync message, or NULL if there is no document to see
  [[nodiscard]] Statement answer(const std::string& id, ByteView question) const;
  // Fails, or gives no row, unless the client may edit the document.
  [[nodiscard]] Statement try_editing(const std::string& id) const;
  // -> id, heads for each document that the client may see
  [[nodiscard]] Statement heads(const std::vector<ByteView>& ids) const;

  // -> a role that may fold and that the server can take, if there is any
  [[nodiscard]] Statement folding_role() const;
  // The last statement -> how many were folded, as text
  [[nodiscard]] Transaction fold(const std::string& role, uint32_t idle_seconds, int most) const;

 private:
  std::string schema_;  // of pg_automerge, quoted
  std::string table_;
  std::string table_literal_;  // NULL for the built-in store
  std::string storage_id_;
  bool has_uuids_;
};

}  // namespace pg_automerge::server

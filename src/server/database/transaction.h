#pragma once

#include <libpq-fe.h>

#include "server/support/base.h"

namespace pg_automerge::server {

// Parameters and results are in binary form, in which text and bytea are just their bytes.
struct Statement {
  std::string sql;
  std::vector<std::string> parameters;
};

class Rows {
 public:
  explicit Rows(PGresult* result) : result_(result) {}

  [[nodiscard]] PGresult* get() const { return result_.get(); }
  [[nodiscard]] int size() const { return PQntuples(get()); }
  [[nodiscard]] bool is_null(int column, int row = 0) const { return PQgetisnull(get(), row, column) != 0; }
  [[nodiscard]] bool boolean(int column, int row = 0) const { return bytes(column, row) == "\1"; }

  [[nodiscard]] ByteView bytes(int column, int row = 0) const {
    assert(row < size());
    return {PQgetvalue(get(), row, column), static_cast<size_t>(PQgetlength(get(), row, column))};
  }

  [[nodiscard]] Hashes hashes(int column, int row = 0) const {
    const ByteView joined = bytes(column, row);
    return {reinterpret_cast<const Hash*>(joined.data()), joined.size() / sizeof(Hash)};
  }

 private:
  Owned<PGresult, PQclear> result_;
};

struct Failure {
  std::string sqlstate;  // empty if the connection was lost, and then it may have committed
  std::string message;
  size_t statement = 0;  // past the last if the commit failed

  // Whether the same may succeed later: after a lost connection, a conflict, a lock, a shutdown, a full disk
  // or memory, or on a standby that has yet to be promoted.
  [[nodiscard]] bool is_transient() const {
    return sqlstate.empty() || is_among({"08", "40", "55P03", "57P", "53100", "53200", "53300", "25006"});
  }

  // Whether a table, column, function or file is missing or out of order, as during a migration or a restore.
  // That says nothing about an edit or a login.
  [[nodiscard]] bool is_for_operator() const {
    return is_among({"3F", "42P01", "42P17", "42703", "42704", "42809", "42883", "58"});
  }

  [[nodiscard]] bool is_among(std::initializer_list<ByteView> starts) const {
    return std::ranges::any_of(starts, [&](ByteView start) { return sqlstate.starts_with(start); });
  }
};

struct Outcome {
  std::vector<Rows> results;  // of each statement, unless it has failed
  std::optional<Failure> failure;
};

struct Transaction {
  // The role that its statements are planned for, since PostgreSQL checks some rights only then.
  std::string role;
  std::vector<Statement> statements;
  // Called from the loop, once it has committed or failed.
  std::function<void(const Outcome&)> done;
};

}  // namespace pg_automerge::server

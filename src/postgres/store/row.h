// A document's row in a live table, whose rights, constraints and triggers judge each edit. For use under a
// guard.
#pragma once

#include "postgres/store/collection.h"
#include "postgres/store/values.h"

namespace pg_automerge::store {

// How many triggers are running.
int trigger_depth();

// Any column, whatever the rows.
bool may_update(const LiveTable& table);

// These three are 42501 unless the caller has the privilege, whatever the rows. A document shows all its
// columns, so reading takes the right to select them all.
void require_reading(const LiveTable& table);
void require_updating(const LiveTable& table);
void require_inserting(const LiveTable& table);

// 42501, as the table's verdict on one document. The adapter tells it from a missing grant by this function's
// name.
[[noreturn]] void refuse_edit(const std::string& message);

// As the caller. `document` must be of a live table, and outlive this object.
class LiveRow {
 public:
  explicit LiveRow(const DocumentRows& document) : document_(document), table_(*document.collection.live()) {}

  [[nodiscard]] bool is_visible() const;

  struct Lock {
    bool passes_check;  // as it is, the row passes the WITH CHECK of the policies for UPDATE
  };
  // Nothing if there is no row that the caller may update.
  [[nodiscard]] std::optional<Lock> lock() const;

  // These two write what the document holds already. What defaults and triggers make of it goes to the
  // document.
  void insert(const Cells& cells) const;
  void update(const Cells& cells) const;
  [[nodiscard]] bool remove() const;

  [[noreturn]] void refuse() const;

  // The rest is done for the system, whoever the caller is.

  // False if there is no row, or it is locked and `wait` is false.
  [[nodiscard]] bool lock_for_system(bool wait) const;
  // The mirrored and lagging columns in their order, then edited_at. Nothing if there is no row, and 23505 if
  // there are two.
  [[nodiscard]] std::optional<Cells> read() const;
  void update_for_system(const Cells& cells) const;

  // Runs `write`, which may change roles. If the table has deferred constraints or triggers, it first
  // rehearses that, and raises now what they would raise at the commit.
  void write_committably(const std::function<void()>& write) const;

 private:
  [[nodiscard]] std::string where() const;
  void run_update(const Cells& cells, bool for_system) const;
  [[nodiscard]] bool is_as_written(const Cells& cells) const;

  const DocumentRows& document_;
  const LiveTable& table_;
};

// A statement by which the store writes a row, as the table's triggers see it.
class OwnWrite {
 public:
  enum class Kind { kInsert, kUpdate, kSystem };

  OwnWrite(const DocumentRows& of, Kind what, const Cells& written);
  OwnWrite(const OwnWrite&) = delete;
  OwnWrite& operator=(const OwnWrite&) = delete;
  ~OwnWrite() { innermost = outer_; }

  // The one that has fired the present trigger on this table, or null.
  static const OwnWrite* firing(const LiveTable& table);

  // Whether the system is writing this document's row, however deep in its triggers the caller is.
  static bool is_by_system(const DocumentRows& document);

  // Null if the statement does not write the column.
  [[nodiscard]] const Cell* cell_of(const Column& column) const;

  const DocumentRows& document;
  const Kind kind;

 private:
  static inline const OwnWrite* innermost = nullptr;

  const Cells& cells_;
  int trigger_depth_;
  const OwnWrite* outer_;
};

}  // namespace pg_automerge::store

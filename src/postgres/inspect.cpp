// What changed, who changed it, and other views of a document's history.
#include "automerge/format/compressed_save.h"
#include "automerge/history/authors.h"
#include "automerge/merge/fork.h"
#include "automerge/read/blame.h"
#include "automerge/read/conflicts.h"
#include "automerge/read/diff.h"
#include "automerge/read/stats.h"
#include "postgres/datum.h"
#include "postgres/expanded.h"
#include "postgres/hashes.h"
#include "postgres/io.h"
#include "postgres/jsonb_writer.h"
#include "postgres/path.h"
#include "postgres/rows.h"
#include "postgres/text.h"
#include "postgres/timestamp.h"

namespace pg_automerge {

SQL_FUNCTION(automerge_diff) {
  const Vector<automerge::Hash> before = parse_hashes(PG_GETARG_DATUM(1), "before");
  const Vector<automerge::Hash> after = parse_hashes(PG_GETARG_DATUM(2), "after");
  Argument document(fcinfo, 0);
  Arena arena(kMaxTreeSize);
  return to_jsonb(automerge::read_diff(arena, document.all(), before, after));
}

SQL_FUNCTION(automerge_conflicts) {
  RowSet rows(fcinfo, {TEXTARRAYOID, TEXTOID, JSONBOID, BOOLOID});
  const auto add = [&](const automerge::ConflictValue& conflict) {
    Arena arena;
    Vector<ByteView> path;
    for (const automerge::PathStep& step : conflict.path) {
      path.push_back(step.key ? to_server_text(arena, *step.key)
                              : arena.copy(std::to_string(step.index.value_or(0))));
    }
    const std::string op_id = std::to_string(conflict.counter) + "@" + automerge::to_hex(conflict.actor);
    const Datum value = to_jsonb(conflict.value);
    rows.add([&](Row& row) {
      row << text_array(path, text_datum) << text_datum(op_id) << value << BoolGetDatum(conflict.winner);
    });
    pfree(DatumGetPointer(value));
  };
  automerge::for_each_conflict(Argument(fcinfo, 0).all(), add, RowSet::check_forecast);
  PG_RETURN_VOID();
}

SQL_FUNCTION(automerge_blame) {
  RowSet rows(fcinfo, {INT8OID, TEXTOID, TEXTOID, TEXTOID, TEXTOID, TIMESTAMPTZOID});
  Arena steps;
  const std::optional<Vector<automerge::PathStep>> path = parse_path(steps, PG_GETARG_DATUM(1));
  if (!path) PG_RETURN_VOID();
  const auto add = [&](const automerge::Blame& blame) {
    Arena arena;
    const ByteView text = blame.run ? to_server_text(arena, blame.run->text) : ByteView();
    rows.add([&](Row& row) {
      if (blame.run) {
        row << UInt64GetDatum(blame.run->start) << text_datum(text);
      } else {
        row << std::nullopt << std::nullopt;
      }
      row << hex_text(blame.actor) << (blame.author ? std::optional(hex_text(*blame.author)) : std::nullopt)
          << hex_text(blame.hash.view()) << change_time(blame.time);
    });
  };
  automerge::for_each_blame(Argument(fcinfo, 0).all(), *path, add, RowSet::check_forecast);
  PG_RETURN_VOID();
}

SQL_FUNCTION(automerge_authors) {
  RowSet rows(fcinfo, {TEXTOID, TEXTOID});
  Argument document(fcinfo, 0);
  for (const automerge::Authorship& entry : automerge::list_authors(document.all())) {
    automerge::poll_interrupts();
    rows.add([&](Row& row) { row << hex_text(entry.author) << hex_text(entry.actor); });
  }
  PG_RETURN_VOID();
}

SQL_FUNCTION(automerge_stats) {
  const automerge::Stats stats = automerge::read_stats(Argument(fcinfo, 0).all());
  const std::array columns = {stats.changes, stats.operations, stats.deleted_operations,
                              stats.actors,  stats.heads,      stats.bytes};
  return make_row(fcinfo, ColumnTypes(columns.size(), INT8OID), [&](Row& row) {
    for (const uint64_t column : columns) row << UInt64GetDatum(column);
  });
}

SQL_FUNCTION(automerge_fork_at) {
  const Vector<automerge::Hash> heads = parse_hashes(PG_GETARG_DATUM(1), "heads");
  return make_expanded(automerge::fork_at(Argument(fcinfo, 0).all(), heads));
}

SQL_FUNCTION(automerge_save) {
  PG_RETURN_BYTEA_P(copy_to_varlena(automerge::compressed_save(Argument(fcinfo, 0).all()).view()));
}

// A cancel or a lack of memory says nothing about the bytes, and passes through.
SQL_FUNCTION(automerge_check) {
  try {
    load_document(Argument(fcinfo, 0).all(), write_options());
    PG_RETURN_NULL();
  } catch (const SqlError& refusal) {
    PG_RETURN_TEXT_P(copy_to_varlena(refusal.message));
  }
}

}  // namespace pg_automerge

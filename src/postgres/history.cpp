// Heads and changes.
#include "automerge/history/changes.h"
#include "automerge/support/sort.h"
#include "postgres/datum.h"
#include "postgres/hashes.h"
#include "postgres/path.h"
#include "postgres/rows.h"
#include "postgres/text.h"
#include "postgres/timestamp.h"

namespace pg_automerge {
namespace {

using automerge::Change;

enum class With { kMetadata, kBytes };

ColumnTypes change_columns(With with) {
  ColumnTypes types = {TEXTOID, TEXTOID, INT8OID, INT8OID, INT8OID, TIMESTAMPTZOID, TEXTOID, TEXTARRAYOID};
  if (with == With::kBytes) types.push_back(BYTEAOID);
  return types;
}

// Fills a row of automerge_change or automerge_change_meta.
class ChangeRow {
 public:
  ChangeRow(const Change& change, With with)
      : change_(change), with_(with), deps_(change.deps.begin(), change.deps.end()) {
    automerge::sort(deps_);
    if (change.message) message_ = to_server_text(arena_, *change.message);
  }

  void operator()(Row& row) const {
    row << hex_text(change_.hash.view()) << hex_text(change_.actor) << UInt64GetDatum(change_.seq)
        << UInt64GetDatum(change_.start_op) << UInt64GetDatum(change_.op_count) << change_time(change_.time)
        << (message_ ? std::optional(text_datum(*message_)) : std::nullopt) << hash_array(deps_);
    if (with_ == With::kBytes) row << text_datum(change_.chunk);
  }

 private:
  const Change& change_;
  With with_;
  Vector<automerge::Hash> deps_;
  Arena arena_;
  std::optional<ByteView> message_;
};

void for_each_requested_change(FunctionCallInfo fcinfo, const automerge::ChangeCallback& report,
                               const automerge::ForecastCallback& approve = {}) {
  const Vector<automerge::Hash> since = parse_hashes(PG_GETARG_DATUM(1), "since_heads");
  Argument document(fcinfo, 0);
  automerge::for_each_change_since(document, since, report, approve);
}

Datum list_changes(FunctionCallInfo fcinfo, With with) {
  RowSet rows(fcinfo, change_columns(with));
  for_each_requested_change(
      fcinfo, [&](const Change& change) { rows.add(ChangeRow(change, with)); }, RowSet::check_forecast);
  PG_RETURN_VOID();
}

}  // namespace

SQL_FUNCTION(automerge_heads) {
  Argument document(fcinfo, 0);
  const automerge::Hashes heads = document.heads();
  return call_server([=] { return hash_array(heads); });
}

SQL_FUNCTION(automerge_change_count) { PG_RETURN_UINT64(Argument(fcinfo, 0).change_count()); }

SQL_FUNCTION(automerge_changes) { return list_changes(fcinfo, With::kBytes); }

SQL_FUNCTION(automerge_changes_meta) { return list_changes(fcinfo, With::kMetadata); }

SQL_FUNCTION(automerge_changes_bytes) {
  StringInfoData chunks{};
  call_server([&] {
    initStringInfo(&chunks);
    appendStringInfoSpaces(&chunks, VARHDRSZ);
  });
  for_each_requested_change(fcinfo, [&](const Change& change) {
    call_server(
        [&] { appendBinaryStringInfo(&chunks, change.chunk.data(), static_cast<int>(change.chunk.size())); });
  });
  SET_VARSIZE(chunks.data, chunks.len);
  PG_RETURN_BYTEA_P(chunks.data);
}

SQL_FUNCTION(automerge_get_change) {
  const automerge::Hash hash = parse_hash(Argument(fcinfo, 1).all());
  Argument document(fcinfo, 0);
  std::optional<Datum> row;
  automerge::find_change(document, hash, [&](const Change& change) {
    row = make_row(fcinfo, change_columns(With::kBytes), ChangeRow(change, With::kBytes));
  });
  return nullable(fcinfo, row);
}

}  // namespace pg_automerge

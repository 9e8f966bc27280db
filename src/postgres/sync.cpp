// The sync protocol on a column. NULL is a new peer, an empty document, or no message.
#include "postgres/sync.h"

#include "postgres/catalog.h"
#include "postgres/datum.h"
#include "postgres/rows.h"
#include "postgres/settings.h"

namespace pg_automerge {
namespace {

using automerge::sync::Session;

Session session_of(FunctionCallInfo fcinfo) {
  if (PG_ARGISNULL(1)) return Session({});
  Argument argument(fcinfo, 1);
  const ByteView state = argument.all();
  return parse_input("sync state", [&] { return Session(state); });
}

Datum bytea_datum(const Bytes& bytes) { return PointerGetDatum(copy_to_varlena(bytes.view())); }

}  // namespace

Datum receive_sync_message(FunctionCallInfo fcinfo, const std::function<Session::Stored(ByteView)>& store) {
  Session session = session_of(fcinfo);
  if (!PG_ARGISNULL(2)) {
    Argument argument(fcinfo, 2);
    const ByteView message = argument.all();
    session.take(parse_input("sync message", [&] { return session.read(message); }), store);
  }
  return bytea_datum(session.encode());
}

Datum generate_sync_message(FunctionCallInfo fcinfo, automerge::sync::Replica& replica) {
  Session session = session_of(fcinfo);
  std::optional<Datum> message;
  if (const std::optional<Bytes> bytes = session.generate(replica)) message = bytea_datum(*bytes);
  const Datum state = bytea_datum(session.encode());
  return make_row(fcinfo, {BYTEAOID, BYTEAOID}, [&](Row& row) { row << state << message; });
}

SQL_FUNCTION(automerge_sync_receive) {
  std::optional<Datum> result;
  if (!PG_ARGISNULL(0)) result = PG_GETARG_DATUM(0);
  const Datum state = receive_sync_message(fcinfo, [&](ByteView changes) {
    Argument document(document_or_empty(fcinfo));
    automerge::PartialMerge merge = automerge::merge_partial(document, changes, write_options());
    if (merge.merged) result = make_flat(merge.merged->view());
    return Session::Stored{merge.pending.empty(), std::move(merge.pending)};
  });
  const Oid document_type = call_server([&] { return document_type_for(fcinfo->flinfo->fn_oid); });
  return make_row(fcinfo, {document_type, BYTEAOID}, [&](Row& row) { row << result << state; });
}

SQL_FUNCTION(automerge_sync_generate) {
  Argument document(document_or_empty(fcinfo));
  automerge::sync::StoredReplica replica(document);
  return generate_sync_message(fcinfo, replica);
}

}  // namespace pg_automerge

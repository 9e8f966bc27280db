#include "automerge/read/blame.h"

#include "automerge/encoding/characters.h"
#include "automerge/history/authors.h"
#include "automerge/history/change_finder.h"
#include "automerge/history/history.h"
#include "automerge/read/path.h"

namespace automerge {
namespace {

struct Piece {
  const ChangeFinder::Entry* change;
  uint32_t actor;
  size_t text_end;
};

// Appends the text to `text`, cut wherever the change differs.
Deque<Piece> cut_by_change(StateReader& state, OpId object, const ChangeFinder& changes, Bytes& text) {
  Deque<Piece> pieces;
  state.for_each_element(state.rows_of(object), [&](const VisibleOp& op, Row count) {
    if (op.action == Action::kMark || (op.is_string() && op.bytes.empty())) return true;
    const size_t size = op.bytes.size() / count;
    for (Row done = 0; done < count;) {
      poll_interrupts();
      const OpId id = op.id.plus(static_cast<int64_t>(done));
      const ChangeFinder::Entry& change = changes.find(id);
      const Row length = op.is_string() ? std::min(count - done, Row{change.max_op} - id.counter + 1) : 1;
      text.append(op.is_string() ? op.bytes.substr(done * size, length * size) : kObjectReplacement);
      if (pieces.empty() || pieces.back().change != &change) pieces.push_back({&change, id.actor, 0});
      pieces.back().text_end = text.size();
      done += length;
    }
    return true;
  });
  return pieces;
}

}  // namespace

void for_each_blame(ByteView stored, Path path, const std::function<void(const Blame&)>& report,
                    const ForecastCallback& approve) {
  const Document document = Document::parse_stored(stored);
  StateReader state(document, nullptr, StateReader::Ids::kAll);
  const std::optional<VisibleOp> op = follow(state, path);
  if (!op || path.empty()) return;

  History history(document);
  const ChangeFinder changes(history.timeline());
  const bool is_text = op->action == Action::kMakeText;
  Bytes text;
  const Deque<Piece> pieces = is_text ? cut_by_change(state, op->id, changes, text)
                                      : Deque<Piece>{{&changes.find(op->id), op->id.actor, 0}};
  const Actors actors = history.timeline().actors();
  const Vector<std::optional<ByteView>> authors = authors_of(history.timeline());
  ChangeRows rows;
  Forecast forecast{pieces.size(), 0, text.size()};
  for (const Piece& piece : pieces) {
    rows.push_back(piece.change->row);
    forecast.id_bytes += actors[piece.actor].size() + authors[piece.actor].value_or("").size() + sizeof(Hash);
  }
  if (approve) approve(forecast);
  const Vector<Hash> hashes = history.hashes_of(rows);

  uint64_t start = 0;
  size_t offset = 0;
  auto hash = hashes.begin();
  for (const auto& [change, actor, text_end] : pieces) {
    poll_interrupts();
    const Blame::Run run{start, text.view().substr(offset, text_end - offset)};
    report(
        {is_text ? std::optional(run) : std::nullopt, actors[actor], authors[actor], *hash++, change->time});
    start += count_characters(run.text);
    offset = text_end;
  }
}

}  // namespace automerge

#include "automerge/read/blame.h"

#include "automerge/encoding/characters.h"
#include "automerge/format/change_table.h"
#include "automerge/history/authors.h"
#include "automerge/history/history.h"
#include "automerge/read/path.h"

namespace automerge {
namespace {

// Finds the change that made an operation.
class ChangeFinder {
 public:
  struct Entry {
    uint32_t max_op;
    uint32_t row;
    int64_t time;
  };

  explicit ChangeFinder(const Timeline& timeline) : entries_(timeline.size()), starts_(1) {
    for (const uint32_t count : timeline.seqs()) starts_.push_back(starts_.back() + count);
    ChangeCursor changes(timeline.document().changes, timeline.document().actors.count);
    for (const Timeline::Stint& stint : timeline.stints()) {
      for (uint32_t i = 0; i < stint.count; ++i) {
        poll_interrupts();
        const uint32_t row = stint.first_row + i;
        entries_[starts_[stint.actor] + stint.first_seq - 1 + i] = {
            changes.max_op_at(row), row, static_cast<int64_t>(changes.time.at(row))};
      }
    }
  }

  [[nodiscard]] const Entry& find(OpId id) const {
    expect(id.actor + 1 < starts_.size(), "operation belongs to no change");
    const auto end = entries_.begin() + starts_[id.actor + 1];
    const auto found = std::partition_point(entries_.begin() + starts_[id.actor], end,
                                            [=](const Entry& entry) { return entry.max_op < id.counter; });
    expect(found != end && found->max_op >= id.counter, "operation belongs to no change");
    return *found;
  }

 private:
  Vector<Entry> entries_;    // by actor, then seq
  Vector<uint32_t> starts_;  // of each actor's entries
};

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

void for_each_blame(ByteView stored, Path path, const std::function<void(const Blame&)>& report) {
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
  ChangeRows rows;
  for (const Piece& piece : pieces) rows.push_back(piece.change->row);
  const Vector<Hash> hashes = history.hashes_of(rows);
  const Vector<std::optional<ByteView>> authors = authors_of(history.timeline());

  uint64_t start = 0;
  size_t offset = 0;
  auto hash = hashes.begin();
  for (const auto& [change, actor, text_end] : pieces) {
    poll_interrupts();
    const Blame::Run run{start, text.view().substr(offset, text_end - offset)};
    report({is_text ? std::optional(run) : std::nullopt, history.timeline().actors()[actor], authors[actor],
            *hash++, change->time});
    start += count_characters(run.text);
    offset = text_end;
  }
}

}  // namespace automerge

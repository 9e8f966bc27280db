#include "automerge/edit/sequence.h"

#include "automerge/encoding/characters.h"
#include "automerge/read/tree.h"
#include "automerge/read/walk.h"

namespace automerge {

Sequence::Sequence(Editor& editor, OpId object, Kind kind, uint64_t last_position)
    : editor_(editor), object_(object) {
  editor.skim_.for_each_slot(editor.skim_.rows_of(object),
                             [&](std::span<const VisibleOp> ops, Row count, RowRange rows) {
                               add_pieces(ops.back(), count, rows, kind);
                               return length_ <= last_position;
                             });
}

void Sequence::add_pieces(const VisibleOp& op, Row count, RowRange rows, Kind kind) {
  const auto add = [&](uint64_t width, RowRange piece_rows, Row elements, ByteView text) {
    length_ =
        pieces_.emplace_back(Piece{length_, width, piece_rows, elements, text, kind_of(op) == Kind::kCounter})
            .end();
  };
  if (op.action == Action::kMark) return add(0, rows, 1, {});
  const uint64_t width = kind == Kind::kText ? width_in_text(op, count, count_characters) : count;
  if (width == count) return add(1, rows, count, {});
  // Some writers put several characters in an element, or none.
  for (Row i = 0; i < count && width != 0; ++i) {
    poll_interrupts();
    const ByteView text = nth_value(op, count, i).bytes;
    add(count_characters(text), count == 1 ? rows : RowRange{rows.begin + i, rows.begin + i + 1}, 1, text);
  }
}

// The one that holds a position, or the end.
Sequence::Pieces::const_iterator Sequence::piece_at(uint64_t position) const {
  return std::partition_point(pieces_.begin(), pieces_.end(),
                              [=](const Piece& piece) { return piece.end() <= position; });
}

const Sequence::Piece* Sequence::wide_element_around(uint64_t position) const {
  const auto piece = piece_at(position);
  return piece != pieces_.end() && piece->width > 1 && piece->position < position ? &*piece : nullptr;
}

// What is inserted between two elements goes inside the marks that expand there, and outside the others. So
// it follows the last begin that expands or end that does not, leaving aside the marks that cover nothing.
OpId Sequence::element_before(uint64_t position) {
  OpCursor& ops = editor_.ops_;
  const auto next = piece_at(position);
  if (next != pieces_.end() && next->position < position) {
    return ops.id.at(next->rows.begin + position - next->position - 1);
  }
  auto mark = next;
  while (mark != pieces_.begin() && mark[-1].width == 0) --mark;
  Vector<OpId> places = {mark == pieces_.begin() ? OpId()
                                                 : ops.id.at(mark[-1].rows.begin + mark[-1].count - 1)};
  Map<OpId, size_t> begins;  // among the places
  for (; mark != next; ++mark) {
    poll_interrupts();
    const Row row = mark->rows.begin;
    const OpId id = ops.id.at(row);
    const bool is_begin = !ops.mark_name.seek(row).null();
    const auto begin = is_begin ? begins.end() : begins.find(id.plus(-1));
    if (begin != begins.end() && begin->second < places.size() && places[begin->second] == begin->first) {
      places.resize(begin->second);
    } else if (ops.expand.at(row) == is_begin) {
      if (is_begin) begins.emplace(id, places.size());
      places.push_back(id);
    }
  }
  return places.back();
}

bool Sequence::is_counter(uint64_t position) const {
  const auto piece = piece_at(position);
  return piece != pieces_.end() && piece->counter;
}

Slot Sequence::slot_at(uint64_t position) {
  const auto piece = piece_at(position);
  expect(piece != pieces_.end(), "sequence is shorter than it reads");
  const Row row = piece->rows.begin + position - piece->position;
  const std::span<const VisibleOp> ops =
      editor_.exact_.visible(piece->count == 1 ? piece->rows : RowRange{row, row + 1});
  expect(!ops.empty(), "element has no value");
  return {object_, std::nullopt, editor_.ops_.id.at(row), ops};
}

void Sequence::remove(uint64_t begin, uint64_t end) {
  for (uint64_t position = begin; position < end; position += piece_at(position)->width) {
    editor_.change_.remove(slot_at(position));
  }
}

// An element goes as a whole, so the characters of it that should stay are inserted again.
void Sequence::splice(std::span<const Splice> splices) {
  Piece unread{};  // of the latest such element
  const auto characters = [&](const Piece& element, uint64_t begin, uint64_t end) {
    if (unread.rows.end != element.rows.end) unread = element;
    take_characters(unread.text, begin - std::exchange(unread.position, end));
    return take_characters(unread.text, end - begin);
  };
  Bytes inserted;
  for (auto splice = splices.begin(); splice != splices.end();) {
    const Piece* wide = wide_element_around(splice->position);
    const uint64_t begin = wide != nullptr ? wide->position : splice->position;
    uint64_t end = begin;
    inserted.clear();
    do {
      poll_interrupts();
      if (wide != nullptr && (splice == splices.end() || splice->position >= wide->end())) {
        inserted.append(characters(*wide, end, wide->end()));
        end = wide->end();
        break;
      }
      if (wide != nullptr) inserted.append(characters(*wide, end, splice->position));
      inserted.append(splice->inserted);
      end = splice->position + splice->deleted;
      ++splice;
      wide = wide_element_around(end);
      if (wide == nullptr && splice != splices.end() && piece_at(end) == piece_at(splice->position)) {
        wide = wide_element_around(splice->position);
      }
    } while (wide != nullptr);

    if (!inserted.empty()) {
      editor_.change_.insert_text(object_, element_before(begin), editor_.arena_.copy(inserted.view()));
    }
    remove(begin, end);
  }
}

void Sequence::mark(const Mark& mark) {
  const Piece* first = wide_element_around(mark.start);
  const Piece* last = wide_element_around(mark.end);
  const OpId begin_after = element_before(first != nullptr ? first->position : mark.start);
  editor_.change_.mark(object_, begin_after, element_before(last != nullptr ? last->end() : mark.end), mark);
}

}  // namespace automerge

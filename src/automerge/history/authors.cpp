#include "automerge/history/authors.h"

#include "automerge/format/change.h"
#include "automerge/support/sort.h"

namespace automerge {

Vector<std::optional<ByteView>> authors_of(const Timeline& timeline) {
  Vector<std::optional<ByteView>> authors(timeline.actors().size());
  ChangeCursor changes(timeline.document().changes, timeline.document().actors.count);
  for (const Timeline::Stint& stint : timeline.stints()) {
    poll_interrupts();
    if (stint.first_seq == 1) authors[stint.actor] = author_in(changes.extra.bytes(stint.first_row));
  }
  return authors;
}

Vector<Authorship> list_authors(ByteView stored) {
  const Document document = Document::parse_stored(stored);
  const Timeline timeline(document, document.actors.decode());
  Vector<Authorship> list;
  size_t actor = 0;
  for (const std::optional<ByteView>& author : authors_of(timeline)) {
    if (author) list.push_back({*author, timeline.actors()[actor]});
    ++actor;
  }
  sort(list);
  return list;
}

}  // namespace automerge

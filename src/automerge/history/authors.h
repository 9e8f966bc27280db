// Who stands behind each actor. An actor names its author, if it has one, in its first change.
#pragma once

#include "automerge/history/timeline.h"

namespace automerge {

// By actor index.
Vector<std::optional<ByteView>> authors_of(const Timeline& timeline);

struct Authorship {
  ByteView author;
  ByteView actor;

  auto operator<=>(const Authorship&) const = default;  // NOLINT(modernize-use-nullptr): it compares with 0
};

// The actors that have an author, ascending. The views point into the stored value.
Vector<Authorship> list_authors(ByteView stored);

}  // namespace automerge

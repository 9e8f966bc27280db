// The jsonb mapping. For use under a guard.
#pragma once

#include "automerge/read/bounds.h"
#include "automerge/read/value.h"
#include "postgres/server.h"

namespace pg_automerge {

// A tree takes at most four times its size as jsonb, so a larger one cannot fit. Spans and patches repeat
// each open mark, and can be far larger than their document.
inline constexpr size_t kMaxTreeSize = size_t{1} << 30;

// `wrappers` outer levels do not count towards the limit on nesting.
Datum to_jsonb(const automerge::Value& value, int wrappers = 0);

// Whether a document's content is within the limits on nesting and size, whatever the server's encoding.
bool fits_jsonb(ByteView stored);

// Whether any content within these bounds is.
bool surely_fits_jsonb(const automerge::ContentBounds& bounds);

// What ->> would make of that jsonb: a string without quotes, and nothing for null.
std::optional<Datum> to_text(const automerge::Value& value);

// A jsonb datum as json or text.
Datum print_jsonb(Datum jsonb);

}  // namespace pg_automerge

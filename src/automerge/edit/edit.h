// Editing a stored value. Each edit makes one change and merges it like any other.
//
// The result is a new value that still needs seal(), or nothing if the edit changes nothing. A path or a
// position that does not fit the document is Fault::kInvalidArgument. Positions in text count characters from
// 0, and all strings must be UTF-8.
#pragma once

#include <functional>

#include "automerge/edit/content.h"
#include "automerge/edit/own_actors.h"
#include "automerge/edit/text_diff.h"
#include "automerge/merge/merge.h"
#include "automerge/read/read.h"

namespace automerge {

struct EditOptions {
  OwnActors& actors;
  int64_t time = 0;
  std::optional<ByteView> message;
  std::optional<ByteView> author;
  WriteOptions write;
};

struct Target {
  Path path;
  std::function<std::string()> describe;  // for messages
};

using Edited = std::optional<Bytes>;

// The value of a kind that the caller would show as this scalar or text, if there is one.
using Retype = std::function<std::optional<Value>(const Value& shown, Kind kind)>;

// The Retype of a caller that tells all kinds apart.
std::optional<Value> keep_kind(const Value& shown, Kind kind);

// The last step may name a new key, or the end of a list: by its length, or as the key "-". A scalar or a
// short text that already shows as `content` stays.
Edited edit_set(StoredValue& document, const Target& target, const Content& content, const Retype& retype,
                const EditOptions& options);
// Inserts before an item of a list, or at its end.
Edited edit_insert(StoredValue& document, const Target& target, const Content& content,
                   const EditOptions& options);
Edited edit_delete(StoredValue& document, const Target& target, const EditOptions& options);
Edited edit_increment(StoredValue& document, const Target& target, int64_t amount,
                      const EditOptions& options);
Edited edit_splice(StoredValue& document, const Target& target, const Splice& splice,
                   const EditOptions& options);
Edited edit_mark(StoredValue& document, const Target& target, const Mark& mark, const EditOptions& options);

// Makes the root read as `after`. `before` is how the caller shows it now: the same tree, but for the kinds
// of its scalars and for U+FFFD in place of NUL. Whatever is equal in the two is left alone. A text
// is spliced if it is prose (prose.h), and otherwise replaced.
Edited edit_update(StoredValue& document, const Content& before, const Content& after, const Retype& retype,
                   const EditOptions& options);

// The change chunk that edit_update() would merge, if any. Both contents must be maps. A key that neither has
// is left alone.
std::optional<Bytes> change_for_update(StoredValue& document, const Content& before, const Content& after,
                                       const Retype& retype, const EditOptions& options);

}  // namespace automerge

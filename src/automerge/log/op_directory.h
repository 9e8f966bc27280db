// From an operation's id to its object and key, for every row of a document, and how far each actor has got.
//
// An actor's counters only grow, so its entries are only ever appended. The latest lie on the actor's own
// page, and the others on pages that never change:
//
//   'a' actor                                   seq | counter | entries
//   'o' length of actor, actor, last counter    entries
//   entry    gap since the last | count | flags | [object] | [key or element] | [depth | root key]
#pragma once

#include "automerge/format/actors.h"
#include "automerge/format/op.h"
#include "automerge/log/pages.h"
#include "automerge/read/bounds.h"

namespace automerge {

// An id that needs no table of actors. The default is the root.
struct OpName {
  ByteView actor;
  uint32_t counter = 0;

  bool operator==(const OpName&) const = default;
};

// Rows with consecutive counters. Only elements of one sequence that make no object share an entry.
struct OpEntry {
  enum class Role : uint8_t { kMember, kElement, kUpdate };
  enum class Makes : uint8_t { kNothing, kMap, kList, kText };

  uint32_t first = 0;
  uint32_t count = 1;
  Role role = Role::kMember;
  Makes makes = Makes::kNothing;
  uint32_t depth = 0;  // of what it makes, as ContentBounds counts
  OpName object;
  ByteView key;       // of a member
  OpName element;     // that an update is of
  ByteView root_key;  // under which what it makes lies

  [[nodiscard]] uint32_t last() const { return first + count - 1; }
};

// Every actor and key here is a short_name(). Runs index the table `actors` that comes with them.
class OpDirectory {
 public:
  struct Progress {
    uint32_t seq = 0;
    uint32_t counter = 0;
  };

  explicit OpDirectory(Pages& pages) : pages_(pages) {}

  Progress progress_of(ByteView actor) { return record_of(actor).progress; }
  void set_progress(ByteView actor, Progress progress);

  // Enters the rows among new runs, and widens the bounds by them. False if one lies in no object, which
  // leaves the directory unfit for flush().
  bool add(const OpRuns& runs, Actors actors, ContentBounds& bounds);

  // Whether a run's object is of the kind that it needs, and has its element and predecessor.
  bool has_place_for(const OpRun& run, Actors actors);

  // The key of the root that a run is of or under. Its object must exist.
  ByteView root_key_of(const OpRun& run, Actors actors);

  void flush();

 private:
  using Entries = Vector<OpEntry>;
  struct Record {
    Progress progress;
    Entries latest;
    Map<uint32_t, Entries> older;  // the pages read so far, by last counter
    bool changed = false;
  };

  Record& record_of(ByteView actor);
  const Entries* older_page(ByteView actor, Record& record, uint32_t counter);
  // The entry lasts until the next add().
  const OpEntry* find(OpName id);
  // The entry that makes an object, or null. It lasts until the next call.
  const OpEntry* maker_of(OpName object);
  bool has_elements(OpName object, OpName first, uint32_t count);

  Pages& pages_;
  Arena arena_;
  Map<ByteView, Record> records_;
  OpName last_object_;
  OpEntry last_maker_{.makes = OpEntry::Makes::kMap, .depth = 1};
};

}  // namespace automerge

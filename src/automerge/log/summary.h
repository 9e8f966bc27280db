// What it takes to judge a new change without reading its document. It lies on pages, of which a small change
// reads and writes a few, and it can always be made again from the document.
//
//   '!'             version | recent changes | bounds | backlog | the keys that have excerpts
//   'e' root key    an excerpt
//   'w' sign        nothing: an orphan waits for this
//
// op_directory.h and recent_changes.h have the other pages.
#pragma once

#include "automerge/log/op_directory.h"
#include "automerge/log/recent_changes.h"
#include "automerge/merge/budget.h"
#include "automerge/merge/incoming.h"

namespace automerge {

// What the host keeps beside the document.
struct Backlog {
  uint64_t stamp = 0;  // by which the host tells whether the summary is current
  uint64_t folded_size = 0;
  uint64_t log_work = 0;  // see log_work()
  uint64_t orphans = 0;   // these two are upper bounds
  uint64_t orphan_bytes = 0;
};

// Changes reach the pages only with flush(). The pages must outlive it.
class Summary {
 public:
  // Nothing if the pages hold none, or one of another version.
  static std::optional<Summary> open(Pages& pages);

  // Erases the pages, and summarizes a stored value on them.
  static Summary build(Pages& pages, ByteView stored);

  // Makes `load` exact again, given the stored value that is summarized.
  void measure(ByteView stored);

  // The excerpt of a key of the root, if it has one. It lasts as long as the summary.
  std::optional<ByteView> excerpt_of(ByteView key);
  // Gives a key an excerpt from the stored value that is summarized, and keeps it current from then on.
  ByteView add_excerpt(ByteView key, ByteView stored);
  // Adds new runs to the excerpts that they belong in.
  void extend_excerpts(const OpRuns& runs, Actors actors, Actors short_actors);

  // Notes a change that waits for others, at once. Notes are forgotten all together.
  void note_orphan(const IncomingChange& orphan);
  void forget_orphans();
  // Whether a new change may release an orphan, or is one.
  bool is_awaited(const IncomingChange& change);

  void flush();

  RecentChanges changes;
  OpDirectory ops;
  Workload load;                   // at least what validating the document takes
  ContentBounds content{0, 0, 1};  // where the letters of a text are no values
  Backlog backlog;

 private:
  struct Excerpt {
    std::optional<ByteView> bytes;  // once it has been read
    bool changed = false;
  };

  Summary(Pages& pages, RecentChanges recent) : changes(std::move(recent)), ops(pages), pages_(pages) {}

  template <class Visit>
  void for_each_number(Visit visit);
  ByteView bytes_of(ByteView short_key, Excerpt& excerpt);
  std::string previous_change_key(ByteView actor, uint64_t seq);

  Pages& pages_;
  Arena arena_;
  Map<ByteView, Excerpt> excerpts_;
};

}  // namespace automerge

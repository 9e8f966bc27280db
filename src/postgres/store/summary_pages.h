// The pages of one document's summary, as rows of the table `summary`. For use under a guard.
//
// A save reads and writes several, and a statement for each would take longer than the rest of it. So this
// goes to the table directly, as the server does to its catalogs. It checks no privilege: the caller must
// hold the lock on the document's state, and must update that row if it writes here.
#pragma once

#include "automerge/log/pages.h"
#include "postgres/store/collection.h"

namespace pg_automerge::store {

class SummaryPages final : public automerge::Pages {
 public:
  explicit SummaryPages(const DocumentRows& document) : document_(document) {}

  std::optional<automerge::Page> first_between(ByteView first, ByteView last, Arena& arena) override;
  void put(ByteView key, ByteView content) override;
  void erase(ByteView prefix) override;

 private:
  template <class Visit, class Finish>
  void scan(ByteView first, ByteView last, Visit visit, Finish finish);

  const DocumentRows& document_;
};

}  // namespace pg_automerge::store

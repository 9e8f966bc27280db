// One client input on its way into one document.
#pragma once

#include "automerge/merge/input.h"
#include "automerge/merge/merge.h"
#include "automerge/merge/save.h"
#include "automerge/merge/schedule.h"

namespace automerge {

class Intake {
 public:
  // Splits the input. Both it and the document must outlive this object.
  Intake(StoredValue& document, ByteView input, const WriteOptions& options);

  // These two look at the document's header alone, so false only means that it does not tell.
  [[nodiscard]] bool plainly_contained() const;
  [[nodiscard]] bool plainly_not_contained() const;

  [[nodiscard]] bool starts_with_save() const { return leading_save_.has_value(); }

  // Works out what is new, and what of it can be applied. Call it once.
  const Schedule& plan();

  // These two come after plan().
  [[nodiscard]] bool adds_changes() const { return adopted_.has_value() || !schedule_.batch.changes.empty(); }
  // The document with all that can be applied, or nothing if that is no change.
  std::optional<Bytes> apply(Budget::For result);

 private:
  [[nodiscard]] bool is_lone_save() const { return leading_save_ && chunks_.size() == 1; }
  void take_save(const Save& save);

  StoredValue& document_;
  WriteOptions options_;
  Budget budget_;
  Incoming incoming_;
  Deque<InputChunk> chunks_;
  std::optional<Save> leading_save_;
  std::optional<Bytes> adopted_;  // the leading save, where it takes the place of an empty document
  std::optional<History> base_;
  Schedule schedule_;
};

}  // namespace automerge

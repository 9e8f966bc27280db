#include "automerge/merge/intake.h"

#include "automerge/encoding/survey.h"
#include "automerge/merge/apply.h"
#include "automerge/merge/difference.h"
#include "automerge/merge/validate.h"

namespace automerge {

Intake::Intake(StoredValue& document, ByteView input, const WriteOptions& options)
    : document_(document),
      options_(options),
      budget_(options.memory_limit, Budget::For::kInput),
      chunks_(read_chunks(input, budget_, incoming_.arena)) {
  budget_.note({.bytes = input.size()});
  if (!chunks_.empty() && chunks_.front().type == ChunkType::kDocument) {
    blame_input([&] { leading_save_.emplace(chunks_.front().body, budget_); });
  }
}

bool Intake::plainly_contained() const {
  if (chunks_.empty()) return true;
  const Hashes heads = document_.heads();
  if (is_lone_save()) {
    // A save that lists no heads is contained only if it is really empty.
    return !leading_save_->document.heads.empty() && all_among(leading_save_->document.heads, heads);
  }
  return std::all_of(chunks_.begin(), chunks_.end(), [=](const InputChunk& chunk) {
    return chunk.type == ChunkType::kChange && all_among({&chunk.hash, 1}, heads);
  });
}

bool Intake::plainly_not_contained() const {
  if (is_lone_save()) {
    const Document& save = leading_save_->document;
    return !all_among(save.heads, document_.heads()) &&
           blame_input([&] { return survey<UintCodec>(save.changes[kChangeActor]).rows; }) >=
               document_.change_count();
  }
  const Hashes heads = document_.heads();
  return std::any_of(chunks_.begin(), chunks_.end(), [=](const InputChunk& chunk) {
    if (chunk.type != ChunkType::kChange) return false;
    Reader body(chunk.body);
    const Hashes deps = read_hashes(body);
    return std::any_of(deps.begin(), deps.end(),
                       [=](const Hash& dep) { return all_among({&dep, 1}, heads); });
  });
}

const Schedule& Intake::plan() {
  if (leading_save_ && document_.heads().empty()) {
    budget_.charge(blame_input([&] { return leading_save_->workload(); }));
    adopted_ = validate(*leading_save_, options_);
    if (leading_save_->document.heads.empty()) adopted_.reset();
  }
  base_.emplace(Document::parse_stored(adopted_ ? adopted_->view() : document_.all()));
  if (leading_save_ && !adopted_) take_save(*leading_save_);

  if (leading_save_) chunks_.pop_front();
  for (; !chunks_.empty(); chunks_.pop_front()) {
    poll_interrupts();
    const InputChunk& chunk = chunks_.front();
    if (chunk.type == ChunkType::kDocument) {
      take_save(blame_input([&] { return Save(chunk.body, budget_); }));
    } else {
      take_changes(chunk, budget_, incoming_);
    }
  }
  schedule_ = schedule(*base_, incoming_);
  return schedule_;
}

void Intake::take_save(const Save& save) {
  const Timeline timeline = blame_input([&] { return Timeline(save.document, save.actors); });
  const bool adds = !base_->timeline().covers(timeline);
  const auto charge = [&] { budget_.charge(blame_input([&] { return save.workload(); })); };
  if (adds) charge();
  if (take_difference(*base_, timeline, true, incoming_)) return;

  // Validating tells a damaged save from a reused actor id, which scheduling its changes then names.
  if (!adds) charge();
  const Bytes stored = validate(save, options_);
  take_all(History(Document::parse_stored(stored.view())), incoming_);
}

std::optional<Bytes> Intake::apply(Budget::For result) {
  if (schedule_.batch.changes.empty()) return std::move(adopted_);
  return automerge::apply(*base_, schedule_.batch, {options_, Budget::For::kInput, result});
}

}  // namespace automerge

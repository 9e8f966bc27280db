#include "automerge/edit/edit.h"

#include "automerge/edit/prose.h"
#include "automerge/edit/sequence.h"
#include "automerge/edit/update.h"

namespace automerge {
namespace {

template <class Edit>
std::optional<ChangeBuilder::Finished> draft(StoredValue& stored, const EditOptions& options, Edit edit) {
  const Document document = Document::parse_stored(stored.all());
  Editor editor(document, options);
  edit(editor);
  return editor.change().finish();
}

template <class Edit>
Edited with_editor(StoredValue& stored, const EditOptions& options, Edit edit) {
  const std::optional<ChangeBuilder::Finished> change = draft(stored, options, edit);
  if (!change) return std::nullopt;
  Edited edited = merge_input(stored, change->chunk.view(), options.write);
  options.actors.note_issued(change->turn, change->hash);
  return edited;
}

[[noreturn]] void throw_missing(const Target& target, std::string detail = {},
                                SourceLine where = SourceLine()) {
  throw Error(Fault::kInvalidArgument, "automerge path " + target.describe() + " does not exist",
              std::move(detail), {}, where);
}

[[noreturn]] void throw_wrong_kind(const Target& target, const char* relation, Kind found, const char* wanted,
                                   SourceLine where = SourceLine()) {
  throw Error(Fault::kInvalidArgument,
              "automerge value at path " + target.describe() + relation + describe(found) + ", not " + wanted,
              {}, {}, where);
}

// The map or list that the last step of a path goes into.
class Parent {
 public:
  Parent(Editor& editor, const Target& target) : editor_(editor), target_(target) {
    if (target.path.empty()) {
      throw Error(Fault::kInvalidArgument,
                  "automerge path " + target.describe() + " is the root, not a key or an item");
    }
    const std::optional<VisibleOp> op = editor.find(target.path.first(target.path.size() - 1));
    if (!op) throw_missing(target, "Every step but the last must lead to a map or a list.");
    object_ = op->id;
    kind_ = kind_of(*op);
    if (kind_ == Kind::kList) {
      list_.emplace(editor, object_, kind_);
    } else if (kind_ != Kind::kMap && kind_ != Kind::kTable) {
      throw_wrong_kind(target, " would be inside ", kind_, "a map or a list");
    }
  }

  // Visits the present slots that the path names. The one that shows is the last.
  void for_each_slot(const std::function<void(const Slot&)>& visit) {
    if (!list_) {
      const ByteView name = key();
      editor_.for_each_slot(object_, {&name, 1}, [&](size_t /*index*/, const Slot& slot) { visit(slot); });
    } else if (const uint64_t position = index(*list_); position < list_->length()) {
      visit(list_->slot_at(position));
    }
  }

  std::optional<Slot> slot() {
    std::optional<Slot> last;
    for_each_slot([&](const Slot& slot) { last = slot; });
    return last;
  }

  // Where slot() has found nothing.
  void add(const Content& content) {
    if (list_) return insert(content);
    editor_.change().put({object_, key()}, content);
  }

  void insert(const Content& content) {
    if (!list_) throw_wrong_kind(target_, " would be inside ", kind_, "a list");
    editor_.change().insert(object_, list_->element_before(index(*list_)), {&content, 1});
  }

 private:
  [[nodiscard]] ByteView key() const {
    const PathStep& step = target_.path.back();
    if (!step.key) throw_missing(target_);
    return *step.key;
  }

  // At most the length.
  [[nodiscard]] uint64_t index(const Sequence& list) const {
    const PathStep& step = target_.path.back();
    const auto length = static_cast<int64_t>(list.length());
    if (step.key == "-") return list.length();
    if (!step.index) throw_missing(target_, "The last step goes into a list, but is not an index.");
    if (*step.index < -length || *step.index > length) {
      throw_missing(target_, "The length of the list is " + std::to_string(length) + ".");
    }
    return static_cast<uint64_t>(*step.index < 0 ? *step.index + length : *step.index);
  }

  Editor& editor_;
  const Target& target_;
  OpId object_;
  Kind kind_;
  std::optional<Sequence> list_;
};

// The text at a path, which must reach at least to `end`.
Sequence open_text(Editor& editor, const Target& target, uint64_t end) {
  const std::optional<VisibleOp> op = editor.find(target.path);
  if (!op) throw_missing(target);
  if (op->action != Action::kMakeText) throw_wrong_kind(target, " is ", kind_of(*op), "a text object");
  Sequence text(editor, op->id, Kind::kText, end);
  if (end > text.length()) {
    throw Error(Fault::kInvalidArgument,
                "position " + std::to_string(end) + " is beyond the end of the automerge text at path " +
                    target.describe(),
                "The length of the text is " + std::to_string(text.length()) + ".");
  }
  return text;
}

bool already_shows(Editor& editor, const VisibleOp& op, const Value& value, const Retype& retype) {
  if (op.action == Action::kMakeText) {
    return value.kind() == Kind::kText && is_short(value.bytes()) && editor.read(op).bytes() == value.bytes();
  }
  const std::optional<Value> alike = op.action == Action::kSet ? retype(value, kind_of(op)) : std::nullopt;
  return alike && same_scalar(scalar_of(op), *alike);
}

}  // namespace

std::optional<Value> keep_kind(const Value& shown, Kind kind) {
  return shown.kind() == kind ? std::optional(shown) : std::nullopt;
}

Edited edit_set(StoredValue& document, const Target& target, const Content& content, const Retype& retype,
                const EditOptions& options) {
  return with_editor(document, options, [&](Editor& editor) {
    Parent parent(editor, target);
    std::optional<Slot> slot = parent.slot();
    if (!slot) return parent.add(content);
    if (!already_shows(editor, slot->ops.back(), content.value, retype)) {
      return editor.change().put(*slot, content);
    }
    // As in Automerge, setting what is there already only settles a conflict.
    slot->ops = slot->ops.first(slot->ops.size() - 1);
    if (!slot->ops.empty()) editor.change().remove(*slot);
  });
}

Edited edit_insert(StoredValue& document, const Target& target, const Content& content,
                   const EditOptions& options) {
  return with_editor(document, options, [&](Editor& editor) { Parent(editor, target).insert(content); });
}

Edited edit_delete(StoredValue& document, const Target& target, const EditOptions& options) {
  return with_editor(document, options, [&](Editor& editor) {
    bool found = false;
    Parent(editor, target).for_each_slot([&](const Slot& slot) {
      editor.change().remove(slot);
      found = true;
    });
    if (!found) throw_missing(target);
  });
}

Edited edit_increment(StoredValue& document, const Target& target, int64_t amount,
                      const EditOptions& options) {
  return with_editor(document, options, [&](Editor& editor) {
    const std::optional<Slot> slot = Parent(editor, target).slot();
    if (!slot) throw_missing(target);
    const Kind kind = kind_of(slot->ops.back());
    if (kind != Kind::kCounter) throw_wrong_kind(target, " is ", kind, "a counter");
    if (amount != 0) editor.change().increment(*slot, amount);
  });
}

Edited edit_splice(StoredValue& document, const Target& target, const Splice& splice,
                   const EditOptions& options) {
  return with_editor(document, options, [&](Editor& editor) {
    Sequence text = open_text(editor, target, splice.position + splice.deleted);
    if (splice.deleted != 0 || !splice.inserted.empty()) text.splice({&splice, 1});
  });
}

Edited edit_mark(StoredValue& document, const Target& target, const Mark& mark, const EditOptions& options) {
  if (mark.start > mark.end) {
    throw Error(Fault::kInvalidArgument, "automerge mark starts at " + std::to_string(mark.start) +
                                             ", after its end at " + std::to_string(mark.end));
  }
  return with_editor(document, options, [&](Editor& editor) {
    Sequence text = open_text(editor, target, mark.end);
    if (mark.start < mark.end) text.mark(mark);
  });
}

Edited edit_update(StoredValue& document, const Content& before, const Content& after, const Retype& retype,
                   const EditOptions& options) {
  if (after.kind() != Kind::kMap) {
    throw Error(Fault::kInvalidArgument, "the content of an automerge document must be an object");
  }
  return with_editor(document, options, [&](Editor& editor) { update_root(editor, before, after, retype); });
}

std::optional<Bytes> change_for_update(StoredValue& document, const Content& before, const Content& after,
                                       const Retype& retype, const EditOptions& options) {
  std::optional<ChangeBuilder::Finished> change =
      draft(document, options, [&](Editor& editor) { update_root(editor, before, after, retype); });
  if (!change) return std::nullopt;
  options.actors.note_issued(change->turn, change->hash);
  return std::move(change->chunk);
}

}  // namespace automerge

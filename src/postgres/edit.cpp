// Creating and editing documents. These functions are not strict, since their last arguments are optional.
#include "automerge/edit/edit.h"

#include "automerge/format/document.h"
#include "postgres/content.h"
#include "postgres/datum.h"
#include "postgres/edit_options.h"
#include "postgres/expanded.h"
#include "postgres/hashes.h"
#include "postgres/jsonb_reader.h"
#include "postgres/path.h"
#include "postgres/text.h"

namespace pg_automerge {
namespace {

using automerge::Content;
using automerge::Edited;
using automerge::Kind;

// Takes the arguments of one call in order, from the second on.
class EditCall {
 public:
  explicit EditCall(FunctionCallInfo fcinfo) : fcinfo_(fcinfo) {}

  // A NULL result would wipe out the column that it is assigned to.
  Datum required(const char* name) {
    const NullableDatum argument = fcinfo_->args[next_++];
    if (argument.isnull)
      throw SqlError(ERRCODE_NULL_VALUE_NOT_ALLOWED, std::string(name) + " must not be NULL");
    return argument.value;
  }

  ByteView server_text(const char* name) { return arena_.copy(Argument(required(name)).all()); }
  ByteView text(const char* name) { return to_utf8(arena_, server_text(name)); }
  Content content(const char* name) { return from_jsonb(arena_, required(name)); }

  uint64_t count(const char* name) {
    const int64_t number = DatumGetInt64(required(name));
    if (number < 0)
      throw SqlError(ERRCODE_INVALID_PARAMETER_VALUE, std::string(name) + " must not be negative");
    return static_cast<uint64_t>(number);
  }

  automerge::Target target() {
    const Datum array = required("path");
    const std::optional<Vector<automerge::PathStep>> path = parse_path(arena_, array);
    if (!path) throw SqlError(ERRCODE_NULL_VALUE_NOT_ALLOWED, "path must not contain NULL");
    return {arena_.copy<automerge::PathStep>(*path), [=] { return describe_path(array); }};
  }

  // Takes the message and the author.
  automerge::EditOptions options() {
    automerge::EditOptions options = edit_options();
    if (const std::optional<ByteView> message = optional_text()) options.message = to_utf8(arena_, *message);
    if (const std::optional<ByteView> author = optional_text()) options.author = parse_author(*author);
    return options;
  }

  // Takes as_type.
  Content typed(const Content& content) {
    const std::optional<ByteView> type = optional_text();
    names_type_ = type.has_value();
    return type ? Content{to_named_type(arena_, content.value, *type)} : content;
  }

  // Kinds that jsonb shows alike stand for each other, unless typed() has taken the name of one.
  automerge::Retype retyping() {
    if (names_type_) return automerge::keep_kind;
    return [this](const automerge::Value& shown, Kind kind) { return retype(arena_, shown, kind); };
  }

  Arena& arena() { return arena_; }

 private:
  std::optional<ByteView> optional_text() {
    const NullableDatum argument = fcinfo_->args[next_++];
    return argument.isnull ? std::nullopt : std::optional(arena_.copy(Argument(argument.value).all()));
  }

  ByteView parse_author(ByteView hex) {
    if (hex.empty() || hex.size() % 2 != 0 || count_hex_digits(hex) != hex.size()) {
      throw SqlError(
          ERRCODE_INVALID_TEXT_REPRESENTATION,
          "invalid automerge author \"" + abbreviate(hex) + "\": expected pairs of hexadecimal digits", {},
          "To use a name, pass encode(convert_to(name, 'UTF8'), 'hex').");
    }
    const std::span<char> author = arena_.allocate<char>(hex.size() / 2);
    hex_decode(hex.data(), hex.size(), author.data());
    return {author.data(), author.size()};
  }

  FunctionCallInfo fcinfo_;
  int next_ = 1;
  bool names_type_ = false;
  Arena arena_;
};

template <class Edit>
Datum edit_document(FunctionCallInfo fcinfo, Edit edit) {
  if (PG_ARGISNULL(0)) PG_RETURN_NULL();
  Argument document(fcinfo, 0);
  EditCall call(fcinfo);
  Edited edited = edit(document, call);
  return edited ? make_expanded(std::move(*edited)) : PG_GETARG_DATUM(0);
}

Datum write_value(FunctionCallInfo fcinfo, decltype(automerge::edit_set) write) {
  return edit_document(fcinfo, [=](Argument& document, EditCall& call) {
    const automerge::Target target = call.target();
    const Content value = call.content("value");
    const automerge::EditOptions options = call.options();
    const Content typed = call.typed(value);
    return write(document, target, typed, call.retyping(), options);
  });
}

Edited update(automerge::StoredValue& document, const Content& before, const Content& after, EditCall& call) {
  return automerge::edit_update(document, before, after, call.retyping(), call.options());
}

void set_expand(automerge::Mark& mark, ByteView expand) {
  mark.expands_before = expand == "before" || expand == "both";
  mark.expands_after = expand == "after" || expand == "both";
  if (!mark.expands_before && !mark.expands_after && expand != "none") {
    throw SqlError(ERRCODE_INVALID_PARAMETER_VALUE,
                   "expand must be before, after, both or none, not \"" + abbreviate(expand) + "\"");
  }
}

}  // namespace

SQL_FUNCTION(automerge_from_jsonb) {
  if (PG_ARGISNULL(0)) PG_RETURN_NULL();
  automerge::ValueInMemory empty(automerge::kEmptyDocument);
  EditCall call(fcinfo);
  Edited edited =
      update(empty, {automerge::Value::of_members({})}, from_jsonb(call.arena(), PG_GETARG_DATUM(0)), call);
  return make_expanded(edited ? std::move(*edited) : Bytes(empty.all()));
}

SQL_FUNCTION(automerge_update) {
  return edit_document(fcinfo, [=](Argument& document, EditCall& call) {
    const Content after = call.content("content");
    // By way of jsonb, so that whatever the mapping cannot tell apart counts as unchanged.
    return update(document, from_jsonb(call.arena(), shared_jsonb(PG_GETARG_DATUM(0))), after, call);
  });
}

SQL_FUNCTION(automerge_set) { return write_value(fcinfo, automerge::edit_set); }

SQL_FUNCTION(automerge_insert) {
  return write_value(fcinfo, [](auto& document, auto& target, auto& value, auto& /*retype*/, auto& options) {
    return automerge::edit_insert(document, target, value, options);
  });
}

SQL_FUNCTION(automerge_delete) {
  return edit_document(fcinfo, [](Argument& document, EditCall& call) {
    const automerge::Target target = call.target();
    return automerge::edit_delete(document, target, call.options());
  });
}

SQL_FUNCTION(automerge_increment) {
  return edit_document(fcinfo, [](Argument& document, EditCall& call) {
    const automerge::Target target = call.target();
    const int64_t amount = DatumGetInt64(call.required("by"));
    return automerge::edit_increment(document, target, amount, call.options());
  });
}

SQL_FUNCTION(automerge_splice) {
  return edit_document(fcinfo, [](Argument& document, EditCall& call) {
    const automerge::Target target = call.target();
    const automerge::Splice splice{call.count("position"), call.count("delete_count"), call.text("text")};
    return automerge::edit_splice(document, target, splice, call.options());
  });
}

SQL_FUNCTION(automerge_mark) {
  return edit_document(fcinfo, [](Argument& document, EditCall& call) {
    const automerge::Target target = call.target();
    automerge::Mark mark{call.count("start"), call.count("end"), call.text("name"),
                         call.content("value").value};
    if (mark.value.kind() == Kind::kMap || mark.value.kind() == Kind::kList) {
      throw SqlError(ERRCODE_INVALID_PARAMETER_VALUE, std::string("automerge mark value is ") +
                                                          automerge::describe(mark.value.kind()) +
                                                          ", not a scalar");
    }
    set_expand(mark, call.server_text("expand"));
    return automerge::edit_mark(document, target, mark, call.options());
  });
}

}  // namespace pg_automerge

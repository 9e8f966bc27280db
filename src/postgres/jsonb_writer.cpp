// Writes the layout of utils/jsonb.h directly, byte for byte as the server does. A container is a count, one
// JEntry for each child (all keys, then all values) and the children's data.
#include "postgres/jsonb_writer.h"

#include "automerge/encoding/utf8.h"
#include "automerge/read/read.h"
#include "automerge/support/sort.h"
#include "postgres/datum.h"
#include "postgres/numeric.h"
#include "postgres/text.h"
#include "postgres/timestamp.h"

extern "C" {
#include "common/base64.h"
#include "utils/jsonb.h"
}

namespace pg_automerge {
namespace {

using automerge::Kind;
using automerge::Member;
using automerge::Value;

constexpr int kMaxDepth = 1000;
// The server builds containers in arrays of these, so it could not edit a larger one.
constexpr size_t kMaxElements = MaxAllocSize / sizeof(JsonbValue);
constexpr size_t kMaxPairs = MaxAllocSize / sizeof(JsonbPair);

[[noreturn]] void throw_over_limit(const std::string& what, size_t limit, SourceLine where = SourceLine()) {
  throw SqlError(ERRCODE_PROGRAM_LIMIT_EXCEEDED,
                 what + " exceeds the maximum allowed (" + std::to_string(limit) + ")", {}, {}, where);
}

ByteView format_timestamp(Arena& arena, int64_t milliseconds) {
  using std::chrono::days;
  const std::chrono::milliseconds time(milliseconds);
  // The remainder comes first, because the start of the least day is beyond 64 bits.
  const bool before_epoch = time % days(1) < days(0);
  const std::chrono::hh_mm_ss clock(time % days(1) + days(before_epoch));
  const days day(time / days(1) - int64_t{before_epoch});

  const std::chrono::year_month_day date(std::chrono::sys_days(day % kCalendarCycle));
  const int64_t year = static_cast<int>(date.year()) + day / kCalendarCycle * kYearsPerCycle;

  char* const text = arena.allocate<char>(32).data();
  char* next = text;
  const auto field = [&](int64_t number, int width, char suffix) {
    next = pg_ultostr_zeropad(next, static_cast<uint32>(number), width);
    *next++ = suffix;
  };
  const bool plain_year = year >= 0 && year <= 9999;
  if (!plain_year) *next++ = year < 0 ? '-' : '+';
  field(std::abs(year), plain_year ? 4 : 6, '-');
  field(static_cast<unsigned>(date.month()), 2, '-');
  field(static_cast<unsigned>(date.day()), 2, 'T');
  field(clock.hours().count(), 2, ':');
  field(clock.minutes().count(), 2, ':');
  field(clock.seconds().count(), 2, '.');
  field(clock.subseconds().count(), 3, 'Z');
  return {text, next};
}

ByteView format_base64(Arena& arena, ByteView bytes) {
  using Octet = std::conditional_t<PG_VERSION_NUM >= 180000, uint8, char>;
  const std::span<char> text = arena.allocate<char>((bytes.size() + 2) / 3 * 4);
  char* next = text.data();
  in_pieces(bytes.size(), [&](size_t offset, size_t length) {
    next += pg_b64_encode(reinterpret_cast<const Octet*>(bytes.data() + offset), static_cast<int>(length),
                          next, pg_b64_enc_len(static_cast<int>(length)));
  });
  return {text.data(), text.size()};
}

// From a document's text to the output's.
using Recode = ByteView (*)(Arena& arena, ByteView utf8);

// The string that a value maps to, if it maps to one.
std::optional<ByteView> string_of(Arena& arena, const Value& value, Recode recode) {
  switch (value.kind()) {
    case Kind::kString:
    case Kind::kText:
      return recode(arena, value.bytes());
    case Kind::kBytes:
      return format_base64(arena, value.bytes());
    case Kind::kTimestamp:
      return format_timestamp(arena, value.integer());
    default:
      return std::nullopt;
  }
}

bool maps_to_null(const Value& value) {
  return value.kind() == Kind::kNull || value.kind() == Kind::kUnknown ||
         (value.kind() == Kind::kFloat && !std::isfinite(value.floating()));
}

bool is_container(const Value& value) {
  return value.kind() == Kind::kList || value.kind() == Kind::kMap || value.kind() == Kind::kTable;
}

class JsonbWriter {
 public:
  JsonbWriter(int wrappers, Recode recode) : depth_(-wrappers), recode_(recode) {}

  Datum write(const Value& root) {
    call_server([this] { initStringInfo(&out_); });
    extend(VARHDRSZ);
    if (is_container(root)) {
      write_value(root);
    } else {
      write_array({&root, 1}, JB_FSCALAR);
    }
    SET_VARSIZE(out_.data, out_.len);
    return PointerGetDatum(out_.data);
  }

 private:
  struct Pair {
    ByteView key;
    const Value* value;
  };

  // A container that is being written.
  struct Container {
    const char* name;
    int entries;  // offsets in the output
    int data;
    uint32 count = 0;
  };

  char* extend(size_t size) {
    if (size >= static_cast<size_t>(out_.maxlen - out_.len)) {
      call_server([&] { enlargeStringInfo(&out_, static_cast<int>(size)); });
    }
    return out_.data + std::exchange(out_.len, out_.len + static_cast<int>(size));
  }

  void append(ByteView bytes) { std::copy(bytes.begin(), bytes.end(), extend(bytes.size())); }

  void align() {
    while (out_.len % ALIGNOF_INT != 0) *extend(1) = 0;
  }

  Container open(const char* name, uint32 header, size_t children) {
    if (++depth_ > kMaxDepth) {
      throw SqlError(ERRCODE_PROGRAM_LIMIT_EXCEEDED,
                     "automerge document is nested more than 1000 levels deep");
    }
    if (stack_is_too_deep()) call_server(check_stack_depth);
    align();
    std::memcpy(extend(sizeof header + children * sizeof(JEntry)), &header, sizeof header);
    return {name, out_.len - static_cast<int>(children * sizeof(JEntry)), out_.len};
  }

  // Calls write(), which gives the child's type, and fills in its entry.
  template <class Write>
  void add_child(Container& container, Write write) {
    automerge::poll_interrupts();
    const int start = out_.len;
    JEntry entry = write();
    const auto end_offset = static_cast<uint32>(out_.len - container.data);
    check_size(container, end_offset);
    entry |= container.count % JB_OFFSET_STRIDE == 0 ? JENTRY_HAS_OFF | end_offset : out_.len - start;
    std::memcpy(out_.data + container.entries + container.count++ * sizeof entry, &entry, sizeof entry);
  }

  JEntry close(const Container& container) {
    check_size(container, out_.len - container.entries + sizeof(uint32));
    --depth_;
    return JENTRY_ISCONTAINER;
  }

  static void check_size(const Container& container, size_t size) {
    if (size <= JENTRY_OFFLENMASK) return;
    throw SqlError(ERRCODE_PROGRAM_LIMIT_EXCEEDED, std::string("total size of jsonb ") + container.name +
                                                       " elements exceeds the maximum of 268435455 bytes");
  }

  JEntry write_string(ByteView text) {
    if (text.size() > JENTRY_OFFLENMASK) {
      throw SqlError(ERRCODE_PROGRAM_LIMIT_EXCEEDED, "string too long to represent as jsonb string",
                     "Due to an implementation restriction, jsonb strings cannot exceed 268435455 bytes.");
    }
    append(text);
    return JENTRY_ISSTRING;
  }

  JEntry write_number(const EncodedNumeric& number) {
    align();
    append(number.view());
    return JENTRY_ISNUMERIC;
  }

  JEntry write_value(const Value& value) {
    if (maps_to_null(value)) return JENTRY_ISNULL;
    switch (value.kind()) {
      case Kind::kBoolean:
        return value.boolean() ? JENTRY_ISBOOL_TRUE : JENTRY_ISBOOL_FALSE;
      case Kind::kUnsigned:
        return write_number(EncodedNumeric(value.unsigned_integer()));
      case Kind::kInteger:
      case Kind::kCounter:
        return write_number(EncodedNumeric(value.integer()));
      case Kind::kFloat:
        return write_number(EncodedNumeric::of_float(value.floating()));
      case Kind::kList:
        return write_array(value.items(), 0);
      case Kind::kMap:
      case Kind::kTable:
        return write_object(value.members());
      default:
        return write_string(string_of(arena_, value, recode_).value());
    }
  }

  JEntry write_array(std::span<const Value> items, uint32 flags) {
    if (items.size() > kMaxElements) throw_over_limit("number of jsonb array elements", kMaxElements);
    Container array = open("array", static_cast<uint32>(items.size()) | JB_FARRAY | flags, items.size());
    for (const Value& item : items) add_child(array, [&] { return write_value(item); });
    return close(array);
  }

  JEntry write_object(std::span<const Member> members) {
    if (members.size() > kMaxPairs) throw_over_limit("number of jsonb object pairs", kMaxPairs);
    const size_t first = pairs_.size();
    push_sorted(members);
    const size_t end = pairs_.size();
    Container object = open("object", static_cast<uint32>(end - first) | JB_FOBJECT, 2 * (end - first));
    for (size_t i = first; i < end; ++i) add_child(object, [&] { return write_string(pairs_[i].key); });
    for (size_t i = first; i < end; ++i) add_child(object, [&] { return write_value(*pairs_[i].value); });
    pairs_.resize(first);
    return close(object);
  }

  // jsonb orders keys by length, then bytes. Of keys that the mapping makes equal, the last one stays.
  void push_sorted(std::span<const Member> members) {
    bool as_stored = true;
    for (const Member& member : members) {
      pairs_.push_back({recode_(arena_, member.key), &member.value});
      as_stored &= pairs_.back().key.data() == member.key.data();
    }
    const std::span<Pair> added = std::span(pairs_).last(members.size());
    automerge::sort(added, [=](const Pair& left, const Pair& right) {
      if (left.key.size() != right.key.size()) return left.key.size() < right.key.size();
      if (as_stored) return left.value < right.value;
      return left.key != right.key ? left.key < right.key : left.value > right.value;
    });
    if (as_stored) return;
    const auto same_key = [](const Pair& left, const Pair& right) { return left.key == right.key; };
    pairs_.erase(std::unique(pairs_.end() - std::ssize(added), pairs_.end(), same_key), pairs_.end());
  }

  StringInfoData out_{};
  int depth_;
  Recode recode_;
  Arena arena_;
  Vector<Pair> pairs_;  // of the objects that are open
};

}  // namespace

Datum to_jsonb(const Value& value, int wrappers) {
  return JsonbWriter(wrappers, to_server_text).write(value);
}

bool surely_fits_jsonb(const automerge::ContentBounds& bounds) {
  // Two entries, padding, and at worst a timestamp; a NUL, which becomes U+FFFD.
  constexpr uint64_t kMostForValue = 48;
  constexpr uint64_t kMostForByte = 3;
  return bounds.depth <= kMaxDepth && bounds.bytes < JENTRY_OFFLENMASK &&
         (bounds.values + 1) * kMostForValue + bounds.bytes * kMostForByte < JENTRY_OFFLENMASK;
}

bool fits_jsonb(ByteView stored) {
  if (surely_fits_jsonb(automerge::bound_content(stored, kMaxDepth))) return true;
  try {
    Arena arena(kMaxTreeSize);
    const Value content = automerge::read_value(arena, stored, {}).value();
    pfree(DatumGetPointer(JsonbWriter(0, automerge::replace_nuls).write(content)));
    return true;
  } catch (const SqlError& error) {
    if (error.sqlstate != ERRCODE_PROGRAM_LIMIT_EXCEEDED) throw;
  } catch (const automerge::Error& error) {
    if (error.fault != automerge::Fault::kTooLarge) throw;
  }
  return false;
}

std::optional<Datum> to_text(const Value& value) {
  if (maps_to_null(value)) return std::nullopt;
  Arena arena;
  if (const std::optional<ByteView> text = string_of(arena, value, to_server_text))
    return PointerGetDatum(copy_to_varlena(*text));
  return print_jsonb(to_jsonb(value));
}

Datum print_jsonb(Datum jsonb) {
  return call_server([=] {
    Jsonb* value = DatumGetJsonbP(jsonb);
    return CStringGetTextDatum(JsonbToCString(nullptr, &value->root, static_cast<int>(VARSIZE(value))));
  });
}

}  // namespace pg_automerge

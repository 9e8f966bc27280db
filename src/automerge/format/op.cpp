#include "automerge/format/op.h"

#include "automerge/encoding/leb128.h"
#include "automerge/encoding/utf8.h"

namespace automerge {
namespace {

void check_strings(ByteView strings, size_t size) {
  if (size == 1) return expect(is_ascii(strings), "string is not UTF-8");
  expect(is_utf8(strings), "string is not UTF-8");
  for (size_t start = size; start < strings.size(); start += size) {
    expect(!is_continuation_byte(strings[start]), "string is not UTF-8");
  }
}

void check_integers(const OpRun& run) {
  for (size_t i = 0; i < run.count(); ++i) {
    Reader in({run.values + i * run.value_size, run.value_size});
    if (run.value_type == ValueType::kUnsigned) {
      in.exact_unsigned();
    } else {
      in.exact_signed();
    }
    expect(in.done(), "integer value has spare bytes");
  }
}

void check_values(const OpRun& run) {
  switch (run.value_type) {
    case ValueType::kNull:
    case ValueType::kFalse:
    case ValueType::kTrue:
      return expect(run.value_size == 0, "null or boolean value has bytes");
    case ValueType::kUnsigned:
    case ValueType::kInteger:
    case ValueType::kCounter:
    case ValueType::kTimestamp:
      return check_integers(run);
    case ValueType::kFloat:
      return expect(run.value_size == sizeof(double), "float value is not eight bytes");
    case ValueType::kString:
      return check_strings({run.values, size_t{run.count()} * run.value_size}, run.value_size);
    default:
      return;
  }
}

}  // namespace

void OpRun::set_name(ByteView name) {
  if (name.size() > kMaxExtent)
    throw Error(Fault::kTooLarge, "automerge key or mark name is 32 MB or longer");
  name_data = name.data() != nullptr ? name.data() : "";
  extent = name.size() & kMaxExtent;
}

void OpRun::set_value(ValueType type, ByteView bytes) {
  if (bytes.size() > kMaxValueSize) throw Error(Fault::kTooLarge, "automerge value is 512 MB or longer");
  value_type = type;
  value_size = bytes.size() & kMaxValueSize;
  values = bytes.data();
}

void check_run(const OpRun& run) {
  expect(run.object.counter < run.id.counter && run.key.counter < run.id.counter,
         "operation refers to an object or element that is not older than itself");
  expect(run.in_map() ? !run.insert : run.insert || !run.key.none(), "operation has the wrong kind of key");
  if (run.is_link()) {
    return expect(run.pred.counter < run.id.counter,
                  "operation supersedes one that is not older than itself");
  }
  if (run.has_name()) expect(is_utf8(run.name()), "key or mark name is not UTF-8");
  if (run.action == Action::kMark) expect(run.insert, "mark is not an element of a sequence");
  if (run.action == Action::kIncrement) {
    expect(!run.insert && (run.value_type == ValueType::kInteger || run.value_type == ValueType::kUnsigned),
           "increment is an insert, or is not by an integer");
  }
  check_values(run);
}

}  // namespace automerge

// The one exception type of the engine. Whatever the host throws passes through unchanged.
#pragma once

#include <exception>
#include <string>
#include <utility>

namespace automerge {

enum class Fault {
  kCorrupt,       // a stored value does not decode; the message is the reason
  kInvalidInput,  // client bytes are malformed or incomplete; the message is the reason
  // From here on the message is a whole sentence, in the style of a PostgreSQL primary message.
  kConflict,         // two histories cannot be combined
  kInvalidArgument,  // unknown heads, or a path that leads to the wrong kind of value
  kTooLarge,         // a fixed limit of the format or the engine
  kOverBudget,       // the caller's memory limit; the message names the work, and the caller adds the limit
};

struct SourceLine {
  explicit SourceLine(const char* file_name = __builtin_FILE(), int line_number = __builtin_LINE(),
                      const char* function_name = __builtin_FUNCTION())
      : file(file_name), line(line_number), function(function_name) {}

  const char* file;
  int line;
  const char* function;
};

struct Error : std::exception {
  Error(Fault kind, std::string text, std::string detail_text = {}, std::string hint_text = {},
        SourceLine origin = SourceLine())
      : fault(kind),
        message(std::move(text)),
        detail(std::move(detail_text)),
        hint(std::move(hint_text)),
        where(origin) {}

  [[nodiscard]] const char* what() const noexcept override { return message.c_str(); }

  Fault fault;
  std::string message;
  std::string detail;  // may be empty
  std::string hint;    // may be empty
  SourceLine where;
};

// Decoders do not know whose bytes they read: they report kCorrupt, and blame_input corrects that.
[[noreturn, gnu::cold]] void throw_corrupt(const char* reason, const char* file = __builtin_FILE(),
                                           int line = __builtin_LINE(),
                                           const char* function = __builtin_FUNCTION());
[[noreturn]] void throw_invalid(const char* reason, SourceLine where = SourceLine());

// A SourceLine parameter would be written to the stack at each check, failed or not.
[[gnu::always_inline]] inline void expect(bool condition, const char* reason,
                                          const char* file = __builtin_FILE(), int line = __builtin_LINE(),
                                          const char* function = __builtin_FUNCTION()) {
  if (!condition) [[unlikely]] {
    throw_corrupt(reason, file, line, function);
  }
}

// Runs work that decodes nothing but client bytes.
template <class Work>
auto blame_input(Work work) {
  try {
    return work();
  } catch (Error& error) {
    if (error.fault == Fault::kCorrupt) error.fault = Fault::kInvalidInput;
    throw;
  }
}

}  // namespace automerge

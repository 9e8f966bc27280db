// The two crossings between C++ exceptions and PostgreSQL's longjmp.
//
// Code under guard() may throw and may own objects with destructors; it makes any server call that can raise
// through call_server(). Code outside guard(), or under call_server(), may raise and must do neither.
#pragma once

#include <type_traits>

#include "postgres/server.h"

namespace pg_automerge {

struct SqlError {
  SqlError(int code, std::string text, std::string detail_text = {}, std::string hint_text = {},
           SourceLine origin = SourceLine())
      : sqlstate(code),
        message(std::move(text)),
        detail(std::move(detail_text)),
        hint(std::move(hint_text)),
        where(origin) {}

  int sqlstate;
  std::string message;
  std::string detail;
  std::string hint;
  SourceLine where;
};

// What call_server() throws.
struct ServerError {
  ErrorData* data;
};

// `input` names the client bytes that are to blame for Fault::kInvalidInput: "document" or "changes".
SqlError to_sql_error(const automerge::Error& error, const char* input);

// A callable without its type, so that each crossing is compiled once.
class WorkRef {
 public:
  template <class Work>
  explicit WorkRef(Work& work)
      : work_(static_cast<void*>(&work)), call_([](void* erased) { (*static_cast<Work*>(erased))(); }) {}

  void operator()() const { call_(work_); }

 private:
  void* work_;
  void (*call_)(void*);
};

void run_guarded(WorkRef work, Node* soft_errors);
void run_in_server(WorkRef work);

template <class Work, class Run>
auto result_through(Work& work, Run run) {
  if constexpr (std::is_void_v<decltype(work())>) {
    run(WorkRef(work));
  } else {
    decltype(work()) result{};
    static_assert(std::is_trivially_destructible_v<decltype(result)>);
    auto keep_result = [&] { result = work(); };
    run(WorkRef(keep_result));
    return result;
  }
}

// Raises what `work` throws. If `soft_errors` is an ErrorSaveContext, an error in the input is saved there
// instead, and the result is zero.
template <class Work>
auto guard(Work work, Node* soft_errors = nullptr) {
  return result_through(work, [=](WorkRef erased) { run_guarded(erased, soft_errors); });
}

// Throws what `work` raises. Whoever catches that must throw again, or roll back a subtransaction.
template <class Work>
auto call_server(Work work) {
  return result_through(work, run_in_server);
}

}  // namespace pg_automerge

// Opens the definition of a SQL-callable function whose body runs outside any guard.
#define UNGUARDED_SQL_FUNCTION(name)        \
  extern "C" {                              \
  PGDLLEXPORT Datum name(PG_FUNCTION_ARGS); \
  PG_FUNCTION_INFO_V1(name);                \
  }                                         \
  Datum name([[maybe_unused]] PG_FUNCTION_ARGS)

// The same, with the body under guard().
#define SQL_FUNCTION(name)                                             \
  static Datum name##_body(PG_FUNCTION_ARGS);                          \
  UNGUARDED_SQL_FUNCTION(name) {                                       \
    return ::pg_automerge::guard([=] { return name##_body(fcinfo); }); \
  }                                                                    \
  static Datum name##_body([[maybe_unused]] PG_FUNCTION_ARGS)

#include "postgres/guard.h"

#include "postgres/memory.h"
#include "postgres/settings.h"

namespace pg_automerge {
namespace {

using automerge::Fault;

// An error that needs no destructor, so that it can be raised once the exception is gone.
struct Report {
  int sqlstate = ERRCODE_OUT_OF_MEMORY;
  const char* message = "out of memory";
  const char* detail = nullptr;
  const char* hint = nullptr;
  SourceLine where = SourceLine();  // NOLINT(readability-redundant-member-init): the constructor is explicit
  ErrorData* from_server = nullptr;
};

const char* copy_text(const std::string& text) {
  if (text.empty()) return nullptr;
  void* copy = palloc_extended(text.size() + 1, MCXT_ALLOC_NO_OOM | MCXT_ALLOC_HUGE);
  if (copy == nullptr) throw std::bad_alloc();
  return static_cast<const char*>(std::memcpy(copy, text.c_str(), text.size() + 1));
}

Report report_of(const SqlError& error) {
  return {error.sqlstate, copy_text(error.message), copy_text(error.detail), copy_text(error.hint),
          error.where};
}

SqlError engine_failure(const std::string& reason) {
  return {ERRCODE_INTERNAL_ERROR, "automerge failed on a stored value: " + reason};
}

// Call it in a handler.
Report report_current_exception() noexcept {
  try {
    try {
      throw;
    } catch (const ServerError& error) {
      return {.from_server = error.data};
    } catch (const SqlError& error) {
      return report_of(error);
    } catch (const automerge::Error& error) {
      return report_of(to_sql_error(error, "changes"));
    } catch (const std::bad_alloc&) {
      return {};
    } catch (const std::exception& error) {
      return report_of(engine_failure(error.what()));
    } catch (...) {
      return report_of(engine_failure("unknown exception"));
    }
  } catch (const std::bad_alloc&) {
    return {};
  }
}

void fill_in(const Report& report) {
  errcode(report.sqlstate);
  errmsg_internal("%s", report.message);
  if (report.detail != nullptr) errdetail_internal("%s", report.detail);
  if (report.hint != nullptr) errhint("%s", report.hint);
}

void raise(const Report& report, [[maybe_unused]] Node* soft_errors) {
  if (report.from_server != nullptr) ReThrowError(report.from_server);
  const SourceLine& where = report.where;
#if PG_VERSION_NUM >= 160000
  const bool about_input =
      report.sqlstate != ERRCODE_OUT_OF_MEMORY && report.sqlstate != ERRCODE_INTERNAL_ERROR;
  if (!errsave_start(about_input ? soft_errors : nullptr, nullptr)) return;
  fill_in(report);
  errsave_finish(soft_errors, where.file, where.line, where.function);
#else
  errstart(ERROR, nullptr);
  fill_in(report);
  errfinish(where.file, where.line, where.function);
#endif
}

}  // namespace

SqlError to_sql_error(const automerge::Error& error, const char* input) {
  SqlError result(ERRCODE_INTERNAL_ERROR, error.message, error.detail, error.hint, error.where);
  switch (error.fault) {
    case Fault::kCorrupt:
      result.message.insert(0, "corrupt stored automerge value: ");
      break;
    case Fault::kInvalidInput:
      result.sqlstate = ERRCODE_INVALID_TEXT_REPRESENTATION;
      result.message.insert(0, std::string("invalid automerge ") + input + ": ");
      break;
    case Fault::kConflict:
      result.sqlstate = ERRCODE_DATA_EXCEPTION;
      break;
    case Fault::kInvalidArgument:
      result.sqlstate = ERRCODE_INVALID_PARAMETER_VALUE;
      break;
    case Fault::kTooLarge:
      result.sqlstate = ERRCODE_PROGRAM_LIMIT_EXCEEDED;
      break;
    case Fault::kOverBudget:
      result.sqlstate = ERRCODE_CONFIGURATION_LIMIT_EXCEEDED;
      result.message += " exceeds \"pg_automerge.max_load_memory\" (" + describe_memory_limit() + ")";
      result.hint = "A superuser can raise \"pg_automerge.max_load_memory\".";
      break;
  }
  return result;
}

void run_guarded(WorkRef work, Node* soft_errors) {
  Report report;
  try {
    work();
    release_idle_memory();
    return;
  } catch (...) {
    report = report_current_exception();
  }
  release_idle_memory();
  raise(report, soft_errors);
}

void run_in_server(WorkRef work) {
  MemoryContext caller = CurrentMemoryContext;
  // Copying an error takes memory. If that fails too, the second error comes back here as well.
  volatile int failures = 0;
  ErrorData* volatile error = nullptr;
  sigjmp_buf* const outer_handler = PG_exception_stack;
  ErrorContextCallback* const outer_context = error_context_stack;
  sigjmp_buf handler;
  if (sigsetjmp(handler, 0) == 0) {
    PG_exception_stack = &handler;
    work();
  } else {
    failures = failures + 1;
    PG_exception_stack = &handler;
    error_context_stack = outer_context;
    MemoryContextSwitchTo(caller);
    if (failures == 1) error = CopyErrorData();
    FlushErrorState();
  }
  PG_exception_stack = outer_handler;
  if (error != nullptr) throw ServerError{error};
  if (failures != 0) throw std::bad_alloc();
}

}  // namespace pg_automerge

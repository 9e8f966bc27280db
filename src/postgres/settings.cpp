#include "postgres/settings.h"

extern "C" {
#include "utils/guc.h"
}

namespace pg_automerge {
namespace {

constexpr int kKilo = 1024;

bool verify_writes = true;
int max_load_kilobytes = 2 * kKilo * kKilo;
int trim_kilobytes = 64 * kKilo;

void define_size(const char* name, const char* description, const char* meaning_of_off, int& kilobytes) {
  DefineCustomIntVariable(name, description, meaning_of_off, &kilobytes, kilobytes, -1, INT_MAX, PGC_SUSET,
                          GUC_UNIT_KB, nullptr, nullptr, nullptr);
}

std::optional<size_t> in_bytes(int kilobytes) {
  if (kilobytes < 0) return std::nullopt;
  return static_cast<size_t>(kilobytes) * kKilo;
}

}  // namespace

void define_settings() {
  DefineCustomBoolVariable("pg_automerge.verify_writes",
                           "Checks that each change from a client rebuilds from the new document.", nullptr,
                           &verify_writes, verify_writes, PGC_SUSET, 0, nullptr, nullptr, nullptr);
  define_size("pg_automerge.max_load_memory", "Sets the most memory that one write may be estimated to need.",
              "-1 means no limit.", max_load_kilobytes);
  define_size("pg_automerge.trim_threshold",
              "Sets how much memory must have been freed before it goes back to the operating system.",
              "-1 means never.", trim_kilobytes);
  MarkGUCPrefixReserved("pg_automerge");
}

automerge::WriteOptions write_options() {
  return {verify_writes, in_bytes(max_load_kilobytes).value_or(UINT64_MAX)};
}

automerge::WriteOptions rewrite_options() {
  automerge::WriteOptions options = write_options();
  options.was_stored = true;
  return options;
}

std::string describe_memory_limit() {
  return max_load_kilobytes % kKilo == 0 ? std::to_string(max_load_kilobytes / kKilo) + " MB"
                                         : std::to_string(max_load_kilobytes) + " kB";
}

std::optional<size_t> trim_threshold() { return in_bytes(trim_kilobytes); }

}  // namespace pg_automerge

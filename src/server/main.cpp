// pg_automerge_sync. docs/sync-server.md is its manual, and docs/architecture.md says how it works.
#include <spdlog/sinks/stdout_sinks.h>
#include <spdlog/spdlog.h>
#include <sys/resource.h>

#include "server/net/server.h"

int main(int count, char** arguments) try {
  spdlog::set_default_logger(spdlog::stderr_logger_st("sync"));
  spdlog::set_pattern("%Y-%m-%dT%H:%M:%S.%eZ %l %v", spdlog::pattern_time_type::utc);
  const pg_automerge::server::Options options = pg_automerge::server::parse_options(count, arguments);
  spdlog::set_level(spdlog::level::from_str(options.log_level));

  // Each client takes a descriptor, and the usual soft limit is 1024.
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  pg_automerge::server::serve(options);
  return 0;
} catch (const std::exception& error) {
  spdlog::error("{}", error.what());
  return 1;
}

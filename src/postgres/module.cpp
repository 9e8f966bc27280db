#include "postgres/guard.h"
#include "postgres/memory.h"
#include "postgres/planner.h"
#include "postgres/settings.h"

extern "C" {
#if PG_VERSION_NUM >= 180000
PG_MODULE_MAGIC_EXT(.name = "pg_automerge", .version = PG_AUTOMERGE_VERSION);
#else
PG_MODULE_MAGIC;
#endif

PGDLLEXPORT void _PG_init() {  // NOLINT(bugprone-reserved-identifier): the server's name for it
  pg_automerge::define_settings();
  pg_automerge::set_up_memory();
  pg_automerge::hook_into_planner();
  automerge::host.interrupt_pending = &InterruptPending;
  automerge::host.check_interrupts = [] { pg_automerge::call_server([] { CHECK_FOR_INTERRUPTS(); }); };
}
}

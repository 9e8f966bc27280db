// A module that is faulty on purpose, to show that the sanitizers' reports get out of a server.
#include "postgres/server.h"

extern "C" {
PG_MODULE_MAGIC;

PG_FUNCTION_INFO_V1(automerge_read_of_four);
PGDLLEXPORT Datum automerge_read_of_four(PG_FUNCTION_ARGS) {
  const std::vector<int32> four(4);
  const volatile int32* items = four.data();
  PG_RETURN_INT32(items[PG_GETARG_INT32(0)]);
}

PG_FUNCTION_INFO_V1(automerge_shift_one);
PGDLLEXPORT Datum automerge_shift_one(PG_FUNCTION_ARGS) { PG_RETURN_INT32(1 << PG_GETARG_INT32(0)); }
}

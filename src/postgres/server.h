// PostgreSQL's basic headers. Its macros break several standard headers, so those come first.
#pragma once

#include <algorithm>
#include <charconv>
#include <chrono>
#include <cmath>
#include <functional>
#include <locale>
#include <memory>
#include <optional>
#include <string>
#include <variant>
#include <vector>

#include "automerge/support/arena.h"
#include "automerge/support/error.h"

// PostgreSQL 15 leaves this empty, and the library's symbols are hidden by default.
#define PGDLLEXPORT __attribute__((visibility("default")))

extern "C" {
#include "postgres.h"
// Nothing else may precede postgres.h.
#include "fmgr.h"
#include "miscadmin.h"
#include "utils/builtins.h"
#include "utils/memutils.h"
#if PG_VERSION_NUM >= 160000
#include "varatt.h"
#endif
}

namespace pg_automerge {

using automerge::Arena;
using automerge::Bytes;
using automerge::ByteView;
using automerge::SourceLine;
using automerge::Vector;

// The content of a value that is neither compressed nor external.
inline ByteView content_of(const varlena* plain) { return {VARDATA_ANY(plain), VARSIZE_ANY_EXHDR(plain)}; }

inline varlena* as_varlena(Datum datum) { return reinterpret_cast<varlena*>(DatumGetPointer(datum)); }

}  // namespace pg_automerge

// What the fuzz targets share. Each defines fuzz(); an exception that escapes it is a finding.
#pragma once

#include <functional>
#include <optional>
#include <string>

#include "../engine/test_host.h"
#include "../engine/typist.h"
#include "automerge/encoding/leb128.h"
#include "automerge/merge/merge.h"
#include "automerge/support/error.h"

namespace automerge::testing {

inline constexpr WriteOptions kOptions = {.verify = true, .memory_limit = 4 << 20};

void fuzz(ByteView input, TestHost& test_host);

// Ends the run with a finding unless the property holds.
void require(bool holds, const char* property);

// Runs work on client bytes, which may be refused but never as corruption. Says whether they were accepted.
template <class Work>
bool accepts(Work work) {
  try {
    work();
    return true;
  } catch (const Error& error) {
    require(error.fault != Fault::kCorrupt, error.what());
    return false;
  }
}

// The stored value of an input that is accepted.
std::optional<std::string> try_load(ByteView input, const WriteOptions& options = kOptions);

// The same for the next chunk.
std::optional<std::string> take_document(Reader& in);

// Whatever the engine makes, it must accept unchanged.
void require_loads_unchanged(ByteView stored);

// Every way to read a stored value. attempt(work) decides what an error means.
void read_everything(ByteView stored, void (*attempt)(const std::function<void()>& work));

}  // namespace automerge::testing

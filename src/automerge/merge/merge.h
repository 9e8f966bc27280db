// The ways into a document. Arguments never change, and every new value still needs seal().
#pragma once

#include <optional>

#include "automerge/format/stored_value.h"

namespace automerge {

struct WriteOptions {
  // Rebuild each change that came from a client out of the new document, and compare hashes.
  bool verify = true;
  // In bytes. Work estimated to need more is Fault::kOverBudget.
  uint64_t memory_limit = UINT64_MAX;
  // A database has accepted these changes before: see check_author().
  bool was_stored = false;
};

// Validates client bytes (a save, changes, bundles) and makes a stored value of them.
Bytes load(ByteView input, const WriteOptions& options);

// Refuses an input by its size alone, for callers that have yet to decode it from text.
void check_input_size(uint64_t size, const WriteOptions& options);

// Adds the new changes in client bytes. Gives nothing if there are none.
std::optional<Bytes> merge_input(StoredValue& document, ByteView input, const WriteOptions& options);

struct PartialMerge {
  std::optional<Bytes> merged;  // nothing if no change could be added
  Bytes pending;                // the changes that must wait, as change chunks
  Vector<Hash> missing;         // the dependencies that they wait for, ascending
};

// As merge_input, but changes with unmet dependencies are handed back. Unless the document is empty, `added`
// receives the chunks of the changes that it gains, each after its dependencies.
PartialMerge merge_partial(StoredValue& document, ByteView input, const WriteOptions& options,
                           Bytes* added = nullptr);

struct Union {
  enum class Is { kFirst, kSecond, kNew };
  Is is;
  Bytes merged;  // for kNew
};

Union merge_documents(StoredValue& first, StoredValue& second, const WriteOptions& options);

bool contains(StoredValue& document, StoredValue& other);
bool contains_input(StoredValue& document, ByteView input, const WriteOptions& options);

}  // namespace automerge

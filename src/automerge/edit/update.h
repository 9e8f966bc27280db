// Finding a small change that gives a document some content.
#pragma once

#include "automerge/edit/editor.h"

namespace automerge {

// See edit_update().
void update_root(Editor& editor, const Content& before, const Content& after, const Retype& retype);

}  // namespace automerge

// A document as clients like to receive it.
#pragma once

#include "automerge/support/bytes.h"

namespace automerge {

// A sealed document chunk with its larger columns deflated, as Automerge's save() makes it.
Bytes compressed_save(ByteView stored);

}  // namespace automerge

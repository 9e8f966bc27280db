// What one document has that another lacks.
#pragma once

#include "automerge/history/history.h"
#include "automerge/merge/incoming.h"

namespace automerge {

// Rebuilds the changes of `other` beyond the seq clock of `base`, on base's hashes for the rows that the
// two seem to share. So nothing else of `other` is trusted or needed.
//
// If other's heads do not then come out right, it adds nothing and gives false: an actor id was reused, or
// `other` is damaged. `other_is_input` says who is to blame if it does not even decode.
bool take_difference(History& base, const Timeline& other, bool other_is_input, Incoming& incoming);

// Rebuild some changes of a stored value, by ascending row, or all of them.
void take_rows(const History& history, const ChangeRows& rows, Incoming& incoming);
void take_all(const History& history, Incoming& incoming);

}  // namespace automerge

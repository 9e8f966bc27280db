#pragma once

#include "server/database/transaction.h"
#include "server/support/timer.h"

namespace pg_automerge::server {

class Hub;

// Folds the logs of idle documents, whoever has written them, under any role that may.
class Folder {
 public:
  explicit Folder(Hub& hub);

 private:
  void rest();
  void find_role();
  void fold(const std::string& role);
  void complain(const Failure& failure);

  Hub& hub_;
  Timer timer_;
  std::string last_complaint_;
};

}  // namespace pg_automerge::server

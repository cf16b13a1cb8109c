// Debuggers that stop one GPU at the same moment can leave the driver unable to stop a process in
// time ever again, so those of all warplens processes on a machine take turns.
#pragma once

#include "support/file_descriptor.h"

namespace warplens::debugger {

/// It lasts as long as the object.
class Turn {
 public:
  /// Goes on without it after a while, since its owner may be stalled.
  static Turn await();

 private:
  /// False only while another has it.
  bool try_to_take();

  FileDescriptor socket_;
};

}  // namespace warplens::debugger

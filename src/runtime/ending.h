#pragma once

#include "trace/settings.h"

namespace warplens::runtime {

/// SIGTERM, and SIGKILL two seconds later. Under `warplens check` it first asks that to end the
/// whole command. Never returns.
void end_process(const trace::Settings& settings);

}  // namespace warplens::runtime

#pragma once

#include "runtime/region_control.h"

namespace warplens::runtime {

/// The real driver and rewriter. Tests link another.
const Platform& platform();

}  // namespace warplens::runtime

#pragma once

#include "cli/command.h"

namespace warplens::cli {

Command residual_command();

}  // namespace warplens::cli

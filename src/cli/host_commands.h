#pragma once

#include "cli/command.h"

namespace warplens::cli {

Command residual_command();
Command slurm_task_command();

}  // namespace warplens::cli

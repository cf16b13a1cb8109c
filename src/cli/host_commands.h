#pragma once

#include "cli/command.h"

namespace warplens::cli {

Command doctor_command();
Command residual_command();
Command slurm_task_command();

}  // namespace warplens::cli

#include "cli/host_commands.h"

namespace warplens::cli {

std::vector<Command> host_commands() {
  return {doctor_command(), residual_command(), slurm_task_command()};
}

}  // namespace warplens::cli

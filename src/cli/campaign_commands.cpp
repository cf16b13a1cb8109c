#include "cli/campaign_options.h"

namespace warplens::cli {

std::vector<Command> campaign_commands() {
  return {diagnose_command(), stress_command(), reduce_command(), reproduce_command()};
}

}  // namespace warplens::cli

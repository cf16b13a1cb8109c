#include "cli/command.h"

namespace warplens::cli {

std::vector<Command> campaign_commands() { return {}; }

}  // namespace warplens::cli

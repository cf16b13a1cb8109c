#include "cli/command.h"

namespace warplens::cli {

std::vector<Command> host_commands() { return {}; }

}  // namespace warplens::cli

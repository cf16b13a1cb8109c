// From a command line to a command. parser.cpp alone knows CLI11, which is slow to compile.
#pragma once

#include "cli/command.h"

namespace warplens::cli {

/// Sets the options of the command that `arguments` name, and runs it; or prints the help, the
/// version or what is wrong. Returns the exit status.
int parse_and_run(const Command& root, std::vector<std::string> arguments);

}  // namespace warplens::cli

// A client for any command that reads a prompt on standard input and prints the reply.
#pragma once

#include "report/ai/client.h"

namespace warplens::report::ai {

Result<std::unique_ptr<Client>> make_command_client(const Options& options);

}  // namespace warplens::report::ai

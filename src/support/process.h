#pragma once

#include <sys/types.h>

#include <chrono>
#include <string>
#include <vector>

#include "support/file_descriptor.h"
#include "support/result.h"

namespace warplens {

struct ProcessOutput {
  int status = 0;  ///< The exit status, or 128 plus the signal.
  std::string out;
  std::string err;
};

/// Runs a tool with no shell and collects what it prints. Safe inside a traced program: the child
/// inherits neither the injection nor LD_PRELOAD, and the program's SIGCHLD handling is tolerated.
/// A tool that outlasts a `limit` other than zero is killed, which is an error.
Result<ProcessOutput> run_tool(const std::vector<std::string>& argv,
                               std::chrono::seconds limit = {});

/// Starts a tool with all three standard streams on `stream`, and in a session of its own, where a
/// terminal's Ctrl-C does not reach it. `variables` are NAME=VALUE, and only the tool gets them.
Result<pid_t> start_tool(const std::vector<std::string>& argv, int stream,
                         const std::vector<std::string>& variables = {});

/// Takes over a new descriptor, which in a program that has closed its standard streams may have
/// got the number of one.
FileDescriptor above_standard_streams(int fd);

}  // namespace warplens

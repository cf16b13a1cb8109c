#include <cstdio>

#include "cli/analyze.h"
#include "cli/commands.h"
#include "cli/parser.h"
#include "cli/root_command.h"
#include "support/files.h"

int main(int argc, char** argv) {
  using namespace warplens;
  try {
    const int status = cli::parse_and_run(cli::root_command(),
                                          cli::with_implied_analyzer({argv + 1, argv + argc}));
    if (std::fflush(stdout) != 0) return cli::fail(file_error("write", "standard output"));
    return status;
  } catch (const std::exception& exception) {
    return cli::fail({exception.what()});
  }
}

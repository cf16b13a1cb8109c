#include "cli/root_command.h"

namespace warplens::cli {

Command root_command() {
  Command root{.name = "warplens",
               .help =
                   "Finds why GPU kernels race or hang, and records what they execute.\n"
                   "\n"
                   "Where to start:\n"
                   "  Find races and hangs   warplens check -- python model.py\n"
                   "  A job is stuck now     warplens hang --pid 4711\n"
                   "  Make a race go wrong   warplens reproduce races.json -- ./app\n"
                   "  Record a kernel        warplens trace -i reg_trace -k gemm -o out -- ./app\n"
                   "  Test this machine      warplens doctor\n",
               .footer = "`warplens COMMAND --help` lists a command's options, with an example."};
  for (const std::vector<Command>& group : {
           {check_command(), hang_command(), trace_command(), results_command()},
           campaign_commands(),
           {analyze_command(), report_command(), info_command(), query_command(),
            validate_command(), compare_command(), convert_command(), export_command(),
            sass_command(), instrument_command()},
           host_commands(),
           {sanitizer_command(), completion_command()},
       }) {
    root.subcommands.insert(root.subcommands.end(), group.begin(), group.end());
  }
  return root;
}

}  // namespace warplens::cli

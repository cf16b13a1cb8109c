#include <unistd.h>

#include "cli/commands.h"
#include "cli/completion.h"
#include "cli/root_command.h"
#include "cli/setters.h"
#include "support/files.h"

namespace warplens::cli {

Command completion_command() {
  const auto shell = std::make_shared<std::string>();
  const auto run = [=](const auto&) {
    const auto script_for = *shell == "bash"  ? bash_completion
                            : *shell == "zsh" ? zsh_completion
                                              : fish_completion;
    if (write_all(STDOUT_FILENO, bytes_of(script_for(root_command())))) return 0;
    return fail(file_error("write", "standard output"));
  };
  return {
      .name = "completion",
      .help = "Print a script that makes a shell complete these commands",
      .examples = {"warplens completion bash"},
      .footer =
          "To load it, add a line to the shell's start-up file:\n"
          "  ~/.bashrc                    source <(warplens completion bash)\n"
          "  ~/.zshrc, after compinit     source <(warplens completion zsh)\n"
          "  ~/.config/fish/config.fish   warplens completion fish | source",
      .options = {{.flags = "SHELL",
                   .value_name = "NAME",
                   .help = "Which shell",
                   .set = text_setter(*shell),
                   .is_required = true,
                   .choices = {"bash", "zsh", "fish"}}},
      .run = run,
  };
}

}  // namespace warplens::cli

#include <unistd.h>

#include <algorithm>
#include <cctype>
#include <cerrno>
#include <cstdlib>
#include <filesystem>

#include "cli/commands.h"
#include "support/files.h"
#include "support/text.h"
#include "trace/settings.h"

namespace warplens::cli {
namespace {

namespace fs = std::filesystem;

constexpr const char* kInjectionVariable = "CUDA_INJECTION64_PATH";
// As in a shell.
constexpr int kExitCannotRun = 126;
constexpr int kExitNotFound = 127;

bool is_assignment(const std::string& word) {
  const size_t equals = word.find('=');
  if (equals == word.npos || equals == 0 || std::isdigit(static_cast<unsigned char>(word[0]))) {
    return false;
  }
  return std::all_of(word.begin(), word.begin() + static_cast<ptrdiff_t>(equals),
                     [](unsigned char c) { return std::isalnum(c) || c == '_'; });
}

/// Moves the leading VAR=x words into the environment.
void export_assignments(std::vector<std::string>& command) {
  while (!command.empty() && is_assignment(command[0])) {
    const size_t equals = command[0].find('=');
    ::setenv(command[0].substr(0, equals).c_str(), command[0].c_str() + equals + 1, 1);
    command.erase(command.begin());
  }
}

Status export_settings(const TraceOptions& options) {
  for (const trace::SettingSpec& spec : trace::setting_specs()) {
    if (const auto given = options.settings.find(spec.variable); given != options.settings.end()) {
      trace::Settings trial;
      if (const Status valid = spec.apply(given->second, trial); !valid.ok()) {
        const auto flags = split_list(spec.flags, ',');
        const std::string flag(flags[flags[0].starts_with("--") ? 0 : 1]);
        return Error{flag + ": " + valid.error().what, valid.error().hint};
      }
      ::setenv(spec.variable, given->second.c_str(), 1);
      if (given->second.empty() && spec.peer_variable) ::unsetenv(spec.peer_variable);
    }
  }
  return {};
}

/// The command may change directory before it first uses the GPU.
void make_folders_absolute(const trace::Settings& settings) {
  for (const trace::SettingSpec& spec : trace::setting_specs()) {
    if (!spec.folder) continue;
    for (const char* variable : {spec.variable, spec.peer_variable}) {
      if (variable && !environment_value(variable).empty() && !(settings.*spec.folder).empty()) {
        ::setenv(variable, fs::absolute(environment_value(variable)).c_str(), 1);
      }
    }
  }
}

Result<fs::path> find_library(const std::string& chosen) {
  if (chosen.empty() && !environment_value(kInjectionVariable).empty()) {
    return Error{std::string(kInjectionVariable) + " is already set to " +
                     std::string(environment_value(kInjectionVariable)),
                 "the driver loads one such library: unset it, or name the library with --library"};
  }
  const fs::path library =
      chosen.empty()
          ? fs::canonical("/proc/self/exe").parent_path().parent_path() / "lib/libwarplens.so"
          : fs::absolute(chosen);
  if (fs::is_regular_file(library)) return library;
  return Error{"there is no library at " + library.native(),
               "name libwarplens.so with --library, or run `make` to build it"};
}

Status prepare_output_dir(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) return Error{"cannot create " + folder.native() + ": " + error.message()};
  if (::access(folder.c_str(), W_OK | X_OK) != 0) return file_error("write to", folder);
  return {};
}

int execute(std::vector<std::string>& command) {
  std::vector<char*> argv;
  for (std::string& word : command) argv.push_back(word.data());
  argv.push_back(nullptr);
  ::execvp(argv[0], argv.data());
  const int status = errno == ENOENT ? kExitNotFound : kExitCannotRun;
  Error error = file_error("run", command[0]);
  if (status == kExitNotFound && command[0].find('/') == std::string::npos &&
      fs::exists(command[0])) {
    error.hint = "write ./" + command[0] + " for the file in this directory";
  }
  return fail(error, status);
}

}  // namespace

int run_trace(const TraceOptions& options) {
  if (const Status valid = export_settings(options); !valid.ok()) {
    return fail(valid.error(), kExitUsage);
  }
  std::vector<std::string> command = options.command;
  export_assignments(command);
  if (command.empty()) {
    return fail({"no command to trace", "write: warplens trace [flags] -- COMMAND..."}, kExitUsage);
  }
  if (command[0].starts_with('-')) {
    return fail({"'" + command[0] + "' is neither an option of trace nor a command",
                 "see warplens trace --help"},
                kExitUsage);
  }
  const auto settings = trace::settings_from_environment();
  if (!settings.ok()) return fail(settings.error(), kExitUsage);
  const auto library = find_library(options.library);
  if (!library.ok()) return fail(library.error());
  if (const Status ready = prepare_output_dir(settings->output_dir); !ready.ok()) {
    return fail(ready.error());
  }
  make_folders_absolute(*settings);
  ::setenv(kInjectionVariable, library->c_str(), 1);
  return execute(command);
}

}  // namespace warplens::cli

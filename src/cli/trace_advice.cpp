#include "cli/trace_advice.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

#include "cli/commands.h"
#include "support/files.h"
#include "support/suggest.h"
#include "support/text.h"
#include "trace/settings.h"

namespace warplens::cli {
namespace {

namespace fs = std::filesystem;
using Words = std::span<const std::string>;

constexpr int kExitCannotRun = 126;
constexpr int kExitNotFound = 127;

/// 0, or an errno.
int why_not_executable(const fs::path& file) {
  if (::access(file.c_str(), X_OK) != 0) return errno == ENOTDIR ? ENOENT : errno;
  std::error_code unknown;
  return fs::is_directory(file, unknown) ? EACCES : 0;
}

/// Whether one of the options before the launcher's first other word is one of `wanted`.
bool has_option(Words arguments, std::initializer_list<std::string_view> wanted) {
  for (const std::string& word : arguments) {
    if (!word.starts_with('-')) break;
    if (std::ranges::find(wanted, word) != wanted.end()) return true;
  }
  return false;
}

std::string action_of(Words arguments) {
  const auto found = std::ranges::find_if(
      arguments, [](const std::string& word) { return !word.starts_with('-'); });
  return found == arguments.end() ? "" : *found;
}

/// Empty if this launcher passes the environment on.
std::string remedy_for(const std::string& name, Words arguments) {
  const std::string action = action_of(arguments);
  if ((name == "buck" || name == "buck2" || name == "bazel") && action == "test") {
    return fmt::format("use {} run, or trace the test's binary", name);
  }
  if (name == "sudo" && !has_option(arguments, {"-E", "--preserve-env"})) {
    return "write sudo warplens trace ...";
  }
  if (name == "env" && has_option(arguments, {"-", "-i", "--ignore-environment"})) {
    return "put it before warplens";
  }
  if (name == "srun" && std::ranges::count(arguments, "--export=NONE") > 0) {
    return "use --export=ALL, or put srun before warplens";
  }
  if (name == "ssh" ||
      ((name == "docker" || name == "podman") && (action == "run" || action == "exec"))) {
    return "run warplens at the other end";
  }
  return {};
}

/// For a command that starts with a dash.
Error stray_option(std::string_view subcommand, const std::string& word) {
  const bool is_check = subcommand == "check";
  std::vector<std::string_view> flags{"--library", "--cutracer-so"};
  if (is_check) {
    flags = {"--library",  "--format",        "-f",        "--output", "-o",
             "--suppress", "--sanitizer-log", "--verbose", "-v"};
  }
  const std::string flag = word.substr(0, word.find('='));
  bool is_the_others = false;
  for (const trace::SettingSpec& spec : trace::setting_specs()) {
    const bool is_ours = is_check ? spec.is_flag_of_check() : spec.is_flag_of_trace();
    for (const std::string_view name : split_list(spec.flags, ',')) {
      if (is_ours) flags.push_back(name);
      is_the_others = is_the_others || (!is_ours && name == flag);
    }
  }
  if (std::ranges::find(flags, flag) != flags.end()) {
    return {fmt::format("'{}' is an option of {}, not a command", word, subcommand),
            "put it before the -- and before any VAR=value"};
  }
  if (is_the_others) {
    return {fmt::format("'{}' is an option of {}, not of {}", flag, is_check ? "trace" : "check",
                        subcommand),
            fmt::format("see warplens {} --help", subcommand)};
  }
  const auto nearest = flag.starts_with("--") ? nearest_word(flag, flags) : std::nullopt;
  return {fmt::format("'{}' is neither an option of {} nor a command", word, subcommand),
          nearest ? fmt::format("did you mean {}?", *nearest)
                  : fmt::format("see warplens {} --help", subcommand)};
}

std::optional<Unrunnable> check_runnable(const std::string& program) {
  int failure = ENOENT;
  if (program.empty() || program.find('/') != program.npos) {
    failure = why_not_executable(program);
  } else {
    const std::string path = fmt::format(":{}:", environment_value("PATH"));
    if (path.find("::") != path.npos) return std::nullopt;  // An unusual PATH is left to execvp.
    for (const std::string_view folder : split_list(path, ':')) {
      const int here = why_not_executable(fs::path(folder) / program);
      if (here == 0) return std::nullopt;
      if (here == EACCES) failure = here;
    }
  }
  if (failure == 0) return std::nullopt;
  errno = failure;
  return unrunnable(program);
}

}  // namespace

Unrunnable unrunnable(const std::string& program) {
  const bool is_missing = errno == ENOENT;
  Error error = file_error("run", program);
  std::error_code unknown;
  if (is_missing && program.find('/') == program.npos && fs::exists(program, unknown)) {
    error.hint = "write ./" + program + " for the file in this directory";
  } else if (is_missing && program.find(' ') != program.npos) {
    error.hint = "give the command as separate words, or a shell line after sh -c";
  }
  return {error, is_missing ? kExitNotFound : kExitCannotRun};
}

std::optional<Unrunnable> why_unrunnable(std::string_view subcommand, Words command) {
  if (command.empty()) {
    return Unrunnable{{fmt::format("no command to {}", subcommand),
                       fmt::format("write: warplens {} [flags] -- COMMAND...", subcommand)},
                      kExitUsage};
  }
  if (command[0].starts_with('-')) {
    return Unrunnable{stray_option(subcommand, command[0]), kExitUsage};
  }
  return check_runnable(command[0]);
}

std::vector<std::string> files_named_by(Words command) {
  std::vector<std::string> files(command.begin(), command.end());
  for (const std::string_view folder : split_list(environment_value("PATH"), ':')) {
    files.push_back(fs::path(folder) / command[0]);
  }
  std::error_code absent;
  std::erase_if(files, [&](const std::string& file) { return !fs::is_regular_file(file, absent); });
  return files;
}

std::optional<std::string> scrubbing_launcher(Words command) {
  // At any position, since launchers nest: timeout 60 sudo ./app.
  for (size_t i = 0; i + 1 < command.size(); ++i) {
    const std::string name = fs::path(command[i]).filename();
    if (const std::string remedy = remedy_for(name, command.subspan(i + 1)); !remedy.empty()) {
      return fmt::format("{} does not pass the environment on here, so nothing may be traced; {}",
                         name, remedy);
    }
  }
  return std::nullopt;
}

}  // namespace warplens::cli

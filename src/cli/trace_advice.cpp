#include "cli/trace_advice.h"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <filesystem>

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

std::string subcommand(Words arguments) {
  const auto found = std::ranges::find_if(
      arguments, [](const std::string& word) { return !word.starts_with('-'); });
  return found == arguments.end() ? "" : *found;
}

/// Empty if this launcher passes the environment on.
std::string remedy_for(const std::string& name, Words arguments) {
  const std::string action = subcommand(arguments);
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

}  // namespace

Error stray_option(const std::string& word) {
  std::vector<std::string_view> flags{"--library", "--cutracer-so"};
  for (const trace::SettingSpec& spec : trace::setting_specs()) {
    for (const std::string_view flag : split_list(spec.flags, ',')) flags.push_back(flag);
  }
  const std::string flag = word.substr(0, word.find('='));
  if (std::ranges::find(flags, flag) != flags.end()) {
    return {fmt::format("'{}' is an option of trace, not a command", word),
            "put it before the -- and before any VAR=value"};
  }
  const auto nearest = flag.starts_with("--") ? nearest_word(flag, flags) : std::nullopt;
  return {fmt::format("'{}' is neither an option of trace nor a command", word),
          nearest ? fmt::format("did you mean {}?", *nearest) : "see warplens trace --help"};
}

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

#include "debugger/target.h"

#include <fmt/core.h>

#include <algorithm>
#include <fstream>
#include <sstream>

#include "support/text.h"

namespace warplens::debugger {
namespace {

/// Files of /proc have no size, so they are read as streams.
std::optional<std::string> content_of(const std::string& path) {
  const std::ifstream file(path);
  if (!file) return std::nullopt;
  std::ostringstream text;
  text << file.rdbuf();
  return text.str();
}

std::optional<std::string> proc_file(pid_t pid, std::string_view name) {
  return content_of(fmt::format("/proc/{}/{}", pid, name));
}

std::string status_field(pid_t pid, std::string_view name) {
  const std::string status = proc_file(pid, "status").value_or("");
  const std::string key = fmt::format("\n{}:\t", name);
  const size_t at = status.find(key);
  if (at == std::string::npos) return {};
  const size_t start = at + key.size();
  return status.substr(start, status.find('\n', start) - start);
}

pid_t pid_in(std::string_view text) { return static_cast<pid_t>(parse_unsigned(text).value_or(0)); }

/// A program may set the variable after it has started, which only its mappings show.
std::string mapped_injection(std::string_view maps) {
  for (const std::string_view line : split_list(maps, '\n')) {
    const size_t start = line.find('/');
    if (start == std::string_view::npos) continue;
    const std::string_view path = line.substr(start, line.find(" (deleted)") - start);
    const std::string name = to_lower_ascii(path.substr(path.rfind('/') + 1));
    for (const char* part : {"libwarplens", "injection", "cutracer", "nvbit", "sanitizer-coll"}) {
      if (name.find(part) != std::string::npos && name.find(".so") != std::string::npos)
        return std::string(path);
    }
  }
  return {};
}

size_t count_mapped_files(std::string_view maps) {
  return std::ranges::count_if(split_list(maps, '\n'), [](std::string_view line) {
    return line.find('/') != std::string_view::npos;
  });
}

}  // namespace

Error no_permission(pid_t pid) {
  const std::string scope = content_of("/proc/sys/kernel/yama/ptrace_scope").value_or("0");
  return {fmt::format("no permission to attach to process {}", pid),
          scope.starts_with('0')
              ? "run warplens as the process's user or as root; a container needs "
                "--cap-add SYS_PTRACE"
              : fmt::format("kernel.yama.ptrace_scope is {}: run warplens as root (a container "
                            "needs --cap-add SYS_PTRACE), or start the program with `warplens "
                            "hang --after`",
                            scope.front())};
}

bool exists(pid_t pid) {
  const std::string state = status_field(pid, "State");
  return !state.empty() && !state.starts_with('Z');
}

bool is_stopped(pid_t pid) { return status_field(pid, "State").starts_with('T'); }

bool belongs_to_debugger(pid_t pid) {
  const std::string name = proc_file(pid, "comm").value_or("");
  return name.starts_with("cuda-gdb") || name.starts_with("cudbg") ||
         proc_file(pid, "maps").value_or("").find("/NvDebugAgent") != std::string::npos;
}

Result<Target> describe_target(pid_t pid) {
  const auto environment = proc_file(pid, "environ");
  const auto maps = proc_file(pid, "maps");
  if (!environment || !maps) return no_permission(pid);
  Target target{.is_stopped = is_stopped(pid),
                .tracer = pid_in(status_field(pid, "TracerPid")),
                .uses_gpu = maps->find("/dev/nvidia") != std::string::npos,
                .mapped_files = count_mapped_files(*maps),
                .injection = mapped_injection(*maps)};
  constexpr std::string_view kVariable = "CUDA_INJECTION64_PATH=";
  for (const std::string_view entry : split_list(*environment, '\0')) {
    if (target.injection.empty() && entry.starts_with(kVariable))
      target.injection = entry.substr(kVariable.size());
  }
  return target;
}

/// Device memory has host addresses too, but they are reserved with no access.
bool maps_for_host(pid_t pid, uint64_t address) {
  const auto maps = proc_file(pid, "maps");
  if (!maps) return true;
  for (const std::string_view line : split_list(*maps, '\n')) {
    const size_t dash = line.find('-'), space = line.find(' ');
    if (parse_unsigned(line.substr(0, dash), 16) <= address &&
        address < parse_unsigned(line.substr(dash + 1, space - dash - 1), 16))
      return line.substr(space + 1).starts_with('r');
  }
  return false;
}

}  // namespace warplens::debugger

#include "host/doctor/host_checks.h"

#include <fmt/core.h>
#include <sys/ptrace.h>
#include <sys/wait.h>
#include <unistd.h>

#include <algorithm>

#include "host/doctor/gpu_probes.h"
#include "host/nvml.h"
#include "sass/disassembler.h"
#include "support/cuda_tools.h"
#include "support/files.h"
#include "support/process.h"
#include "support/text.h"
#include "trace/settings.h"

namespace warplens::doctor {
namespace {

namespace fs = std::filesystem;

/// The line of `tool --version` that has `mark` in it, or else the first.
Status tell_version(const Teller& teller, const fs::path& tool, std::string_view mark) {
  teller.step("--version");
  WL_ASSIGN(const ProcessOutput output, run_tool({tool, "--version"}));
  if (output.status != 0) {
    return Error{fmt::format("--version ended with status {}: {}", output.status,
                             trim_spaces(std::string_view(output.err).substr(0, 500)))};
  }
  const auto lines = split_list(output.out, '\n');
  const auto marked = std::ranges::find_if(
      lines, [&](std::string_view line) { return line.find(mark) != line.npos; });
  if (!lines.empty())
    teller.tell("version", std::string(marked == lines.end() ? lines[0] : *marked));
  return {};
}

Status decode_nop(const Teller& teller, const fs::path& tool, uint32_t sm) {
  WL_ASSIGN(const sass::Arch arch, sass::find_arch(sm));
  Bytes nop;
  append(nop, uint64_t{0x7918});
  append(nop, uint64_t{0x000fc00000000000});
  teller.step("disassembling");
  WL_ASSIGN(const std::string listing, sass::nvdisasm_at(tool)(arch, nop));
  if (listing.find("NOP") == listing.npos) return Error{fmt::format("it cannot decode sm_{}", sm)};
  return {};
}

void check_cache_folder(const fs::path& folder, Report& report) {
  if (folder.empty()) return report.ok(Check::kCacheFolder, "the cache is off");
  std::error_code ignored;
  fs::path existing = fs::absolute(folder, ignored);
  while (!fs::exists(fs::symlink_status(existing, ignored)) && existing.has_relative_path()) {
    existing = existing.parent_path();
  }
  const bool is_folder = fs::is_directory(existing, ignored);
  if (is_folder && ::access(existing.c_str(), W_OK | X_OK) == 0) {
    return report.ok(Check::kCacheFolder, folder);
  }
  report.warn(Check::kCacheFolder,
              {fmt::format("{}, so every run will disassemble its kernels again",
                           is_folder ? file_error("write to", existing).what
                                     : existing.native() + " is not a folder"),
               "set WARPLENS_CACHE_DIR to a folder that you can write to, or to off"});
}

/// Yama lets a process attach to its descendants, so here a child attaches to its parent.
Status attach_to_own_parent(const Teller& teller) {
  teller.step("ptrace");
  const pid_t target = ::getpid();
  const pid_t tracer = ::fork();
  if (tracer == 0) ::_exit(::ptrace(PTRACE_SEIZE, target, nullptr, nullptr) == 0 ? 0 : errno);
  int status = 0;
  if (tracer < 0 || ::waitpid(tracer, &status, 0) < 0) return file_error("start", "a process");
  if (status == 0) return {};
  return Error{fmt::format(
      "attaching to another process of this user fails ({})",
      WIFEXITED(status) ? std::strerror(WEXITSTATUS(status)) : ::strsignal(WTERMSIG(status)))};
}

}  // namespace

void check_library(const fs::path& library, Report& report) {
  const Answer answer = ask_child([&](const Teller& teller) -> Status {
    WL_ASSIGN(void* loaded, load_library(teller, library));
    if (::dlsym(loaded, "InitializeInjection")) return {};
    return Error{library.native() + " has no InitializeInjection"};
  });
  const std::string_view injected = environment_value(kInjectionVariable);
  if (!answer.failure().empty()) {
    report.fail(Check::kLibrary,
                {answer.failure(), "reinstall warplens, or run `make` to build it"});
  } else if (!injected.empty()) {
    report.warn(Check::kLibrary,
                {fmt::format("{} is already set to {}", kInjectionVariable, injected),
                 "unset it before `warplens trace` or `check`"});
  } else {
    report.ok(Check::kLibrary, library);
  }
}

void check_nvdisasm(uint32_t sm, Report& report) {
  const Result<fs::path> tool = find_nvdisasm();
  if (!tool.ok()) return report.fail(Check::kNvdisasm, tool.error());
  const Answer answer = ask_child([&](const Teller& teller) -> Status {
    WL_TRY(tell_version(teller, *tool, "release"));
    return decode_nop(teller, *tool, sm);
  });
  if (answer.failure().empty()) {
    report.ok(Check::kNvdisasm, fmt::format("{} ({})", tool->native(), answer.text("version")));
  } else {
    report.fail(Check::kNvdisasm,
                {fmt::format("{}: {}", tool->native(), answer.failure()),
                 "run `pip install nvidia-cuda-nvdisasm`, and set WARPLENS_NVDISASM to its path"});
  }
}

void check_settings(Report& report) {
  const Result<trace::Settings> settings = trace::settings_from_environment();
  if (!settings.ok()) {
    const Error& error = settings.error();
    report.fail(
        Check::kSettings,
        {error.what, error.hint.empty() ? "correct the variable, or unset it" : error.hint});
    return report.skip(Check::kCacheFolder, report.blocker(Check::kSettings, Check::kSettings));
  }
  std::string given;
  for (const auto& [name, value] : settings->given) {
    given += fmt::format("{}{}={}", given.empty() ? "" : ", ", name, value);
  }
  report.ok(Check::kSettings, given.empty() ? "all at their defaults" : given);
  check_cache_folder(settings->cache_dir, report);
}

void check_cuda_gdb(Report& report) {
  const auto warn = [&](const std::string& evidence, const std::string& remedy) {
    report.warn(Check::kCudaGdb, {evidence + "; only `warplens hang` needs it", remedy});
  };
  const Result<fs::path> tool = find_cuda_gdb();
  if (!tool.ok()) return warn(tool.error().what, tool.error().hint);
  const Answer answer =
      ask_child([&](const Teller& teller) { return tell_version(teller, *tool, "NVIDIA"); });
  if (!answer.failure().empty()) {
    return warn(fmt::format("{}: {}", tool->native(), answer.failure()),
                "reinstall it, or set WARPLENS_CUDA_GDB to another");
  }
  report.ok(Check::kCudaGdb, fmt::format("{} ({})", tool->native(), answer.text("version")));
}

void check_ptrace(Report& report) {
  std::string failure = ask_child(attach_to_own_parent).failure();
  if (failure.empty()) return report.ok(Check::kPtrace, "this user's processes can be attached to");
  if (const Result<Bytes> scope = read_file("/proc/sys/kernel/yama/ptrace_scope", 4096);
      scope.ok() && !scope->empty()) {
    failure += fmt::format(", and kernel.yama.ptrace_scope is {}", text_of(*scope).front());
  }
  report.warn(Check::kPtrace, {failure + "; only `warplens hang` needs it",
                               "run it as root (a container needs --cap-add SYS_PTRACE), or start "
                               "the program with `warplens hang --after`"});
}

void check_nvml(Report& report) {
  const Answer answer = ask_child([](const Teller& teller) -> Status {
    teller.step("NVML");
    WL_ASSIGN(const auto nvml, host::Nvml::open());
    WL_ASSIGN(const unsigned count, nvml->gpu_count());
    teller.tell_number("gpus", count);
    return {};
  });
  if (answer.failure().empty()) {
    return report.ok(Check::kNvml, fmt::format("GPUs that it lists: {}", answer.text("gpus")));
  }
  report.warn(Check::kNvml, {answer.failure() + "; only the check for residual memory needs it",
                             "install the driver's libnvidia-ml.so.1; a container needs `utility` "
                             "in NVIDIA_DRIVER_CAPABILITIES"});
}

}  // namespace warplens::doctor

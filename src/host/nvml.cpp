#include "host/nvml.h"

#include <dlfcn.h>

#include <algorithm>

namespace warplens::host {
namespace {

using nvml::Code;
using nvml::Handle;

bool is_unavailable(Code code) {
  return code == Code::kNotSupported || code == Code::kFunctionNotFound ||
         code == Code::kArgumentVersionMismatch;
}

/// A process with contexts of two kinds is in two lists, each time with all of its memory. Within
/// one list an equal PID means nothing: a container may see every owner under the same one.
void merge(std::vector<GpuProcess>& all, const std::vector<GpuProcess>& more) {
  const auto earlier = static_cast<std::ptrdiff_t>(all.size());
  for (const GpuProcess& process : more) {
    const auto end = all.begin() + earlier;
    const auto same = std::ranges::find(all.begin(), end, process.pid, &GpuProcess::pid);
    if (same == end) {
      all.push_back(process);
    } else {
      same->used_bytes = std::max(same->used_bytes, process.used_bytes);
    }
  }
}

}  // namespace

template <typename... Arguments>
Code Nvml::call(const char* function, Arguments... arguments) const {
  const auto address = reinterpret_cast<Code (*)(Arguments...)>(::dlsym(library_, function));
  return address ? address(arguments...) : Code::kFunctionNotFound;
}

template <typename... Arguments>
Status Nvml::require(const char* function, Arguments... arguments) const {
  const Code code = call(function, arguments...);
  if (code != Code::kSuccess) return failure(function, code);
  return {};
}

Error Nvml::failure(const std::string& function, Code code) const {
  if (code == Code::kFunctionNotFound) return {"this NVML has no " + function};
  const auto describe =
      reinterpret_cast<const char* (*)(Code)>(::dlsym(library_, "nvmlErrorString"));
  const char* description = describe ? describe(code) : nullptr;
  return {function + ": " + (description ? description : "failed") + " (error " +
          std::to_string(static_cast<uint32_t>(code)) + ")"};
}

Result<std::unique_ptr<Nvml>> Nvml::open() {
  // It is never unloaded: a campaign comes back before every trial.
  void* library = ::dlopen("libnvidia-ml.so.1", RTLD_NOW | RTLD_LOCAL);
  if (!library) return Error{std::string("cannot load NVML: ") + ::dlerror()};
  std::unique_ptr<Nvml> opened(new Nvml(library));
  WL_TRY(opened->require("nvmlInit_v2"));
  opened->is_initialised_ = true;
  return opened;
}

Nvml::~Nvml() {
  if (is_initialised_) call("nvmlShutdown");
}

Result<unsigned> Nvml::gpu_count() const {
  unsigned count = 0;
  WL_TRY(require("nvmlDeviceGetCount_v2", &count));
  return count;
}

Result<Handle> Nvml::gpu(unsigned index) const {
  Handle handle = nullptr;
  WL_TRY(require("nvmlDeviceGetHandleByIndex_v2", index, &handle));
  return handle;
}

Result<std::string> Nvml::text(const char* function, Handle device) const {
  std::array<char, nvml::kTextBytes + 1> buffer{};
  WL_TRY(require(function, device, buffer.data(), nvml::kTextBytes));
  return std::string(buffer.data());
}

Result<std::string> Nvml::uuid(Handle device) const { return text("nvmlDeviceGetUUID", device); }

Result<std::string> Nvml::model(Handle gpu) const { return text("nvmlDeviceGetName", gpu); }

Result<Nvml::PciAddress> Nvml::pci_address(Handle gpu) const {
  nvml::PciInfo info{};
  WL_TRY(require("nvmlDeviceGetPciInfo_v3", gpu, &info));
  return PciAddress{info.domain, info.bus, info.device};
}

Result<bool> Nvml::is_partitioned(Handle gpu) const {
  constexpr const char* kFunction = "nvmlDeviceGetMigMode";
  unsigned current = 0, pending = 0;
  const Code code = call(kFunction, gpu, &current, &pending);
  if (is_unavailable(code)) return false;
  if (code != Code::kSuccess) return failure(kFunction, code);
  return current == nvml::kMigEnabled;
}

std::vector<Result<Handle>> Nvml::instances(Handle gpu) const {
  constexpr const char* kFunction = "nvmlDeviceGetMigDeviceHandleByIndex";
  unsigned slots = 0;
  if (const Status counted = require("nvmlDeviceGetMaxMigDeviceCount", gpu, &slots);
      !counted.ok()) {
    return {counted.error()};
  }
  std::vector<Result<Handle>> found;
  for (unsigned slot = 0; slot < slots; ++slot) {
    Handle instance = nullptr;
    const Code code = call(kFunction, gpu, slot, &instance);
    if (code == Code::kSuccess) {
      found.emplace_back(instance);
    } else if (code != Code::kNotFound) {
      found.emplace_back(failure(kFunction, code));
    }
  }
  return found;
}

Result<std::optional<nvml::MemoryV2>> Nvml::memory(Handle device) const {
  constexpr const char* kFunction = "nvmlDeviceGetMemoryInfo_v2";
  nvml::MemoryV2 figures;
  const Code code = call(kFunction, device, &figures);
  if (code != Code::kSuccess && !is_unavailable(code)) return failure(kFunction, code);
  const bool is_known = code == Code::kSuccess && figures.used != nvml::kNotAvailable;
  return is_known ? std::optional(figures) : std::nullopt;
}

template <typename Process>
Code Nvml::list(const std::string& function, Handle device,
                std::vector<GpuProcess>& processes) const {
  constexpr unsigned kFirstRoom = 64, kMostRoom = 1U << 16;
  // Processes may start between two calls, so each has room to spare.
  for (unsigned room = kFirstRoom; room <= kMostRoom; room *= 4) {
    std::vector<Process> entries(room);
    unsigned count = room;
    const Code code = call(function.c_str(), device, &count, entries.data());
    if (code == Code::kInsufficientSize) continue;
    entries.resize(code == Code::kSuccess ? std::min(count, room) : 0);
    for (const Process& entry : entries) {
      GpuProcess& process = processes.emplace_back(GpuProcess{.pid = entry.pid});
      if (entry.used != nvml::kNotAvailable) process.used_bytes = entry.used;
    }
    return code;
  }
  return Code::kInsufficientSize;
}

Result<std::vector<GpuProcess>> Nvml::processes(Handle device) const {
  std::vector<GpuProcess> all;
  std::optional<Error> problem;
  for (const std::string kind : {"Compute", "Graphics", "MPSCompute"}) {
    const std::string function = "nvmlDeviceGet" + kind + "RunningProcesses";
    std::vector<GpuProcess> listed;
    // Version 3 has the same entries as version 2, which more drivers have.
    Code code = list<nvml::ProcessV2>(function + "_v2", device, listed);
    if (code == Code::kFunctionNotFound) {
      code = list<nvml::ProcessV2>(function + "_v3", device, listed);
    }
    if (code == Code::kFunctionNotFound) code = list<nvml::ProcessV1>(function, device, listed);
    if (code != Code::kSuccess && kind == "Compute") problem = failure(function, code);
    merge(all, listed);
  }
  if (problem) return *problem;
  return all;
}

}  // namespace warplens::host

// A libnvidia-ml.so.1 for tests, which fake_nvml.py drives. Each nvmlInit reads the file that
// FAKE_NVML_STATE names, and each call is appended to FAKE_NVML_LOG. With OLD_DRIVER it has neither
// version 2 of the memory and process queries nor MIG.
#include <cstdio>
#include <cstdlib>
#include <deque>
#include <fstream>
#include <map>
#include <string>
#include <vector>

#include "host/nvml_abi.h"

namespace {

using namespace warplens::host::nvml;

constexpr int kUninitialised = 1, kInvalidArgument = 2, kNotSupported = 3, kNoPermission = 4,
              kInsufficientSize = 7;
[[maybe_unused]] constexpr int kNotFound = 6;

struct Device {
  std::string uuid, model;
  uint32_t bus = 0;
  uint64_t used = 0, reserved = 0;
  bool has_mig = false;
  std::vector<Device*> slots;
  std::map<std::string, std::vector<ProcessV1>> processes;
  std::map<std::string, int> failures;
};

Device system_wide;
std::deque<Device> devices;
std::vector<Device*> gpus;
int users = 0;

void read_state() {
  system_wide = {};
  devices.clear();
  gpus.clear();
  const char* path = std::getenv("FAKE_NVML_STATE");
  std::ifstream state(path ? path : "");
  Device* last = &system_wide;
  for (std::string word; state >> word;) {
    if (word == "gpu" || word == "instance") {
      last = &devices.emplace_back();
      (word == "gpu" ? gpus : gpus.back()->slots).push_back(last);
      state >> last->uuid >> last->model >> last->bus >> last->used >> last->reserved >>
          last->has_mig;
    } else if (word == "empty_slot") {
      gpus.back()->slots.push_back(nullptr);
    } else if (word == "process" && state >> word) {
      ProcessV1& process = last->processes[word].emplace_back();
      state >> process.pid >> process.used;
    } else if (word == "fail" && state >> word) {
      state >> last->failures[word];
    }
  }
}

/// Logs the call, and returns the error that it is to give.
int enter(const std::string& function, const Device* device = &system_wide) {
  if (const char* path = std::getenv("FAKE_NVML_LOG")) {
    std::ofstream(path, std::ios::app)
        << function + (device->uuid.empty() ? "" : " ") + device->uuid + "\n";
  }
  if (users == 0 && function != "nvmlInit") return kUninitialised;
  const auto failure = device->failures.find(function);
  return failure == device->failures.end() ? 0 : failure->second;
}

int copy(const std::string& text, char* buffer, unsigned size) {
  if (text.size() >= size) return kInsufficientSize;
  std::snprintf(buffer, size, "%s", text.c_str());
  return 0;
}

template <typename Process>
int list(const std::string& kind, Device* device, unsigned* count, Process* entries) {
  if (const int error = enter("nvmlDeviceGet" + kind + "RunningProcesses", device)) return error;
  if (device->has_mig) return kNoPermission;
  const std::vector<ProcessV1>& processes = device->processes[kind];
  const unsigned room = *count;
  *count = processes.size();
  if (room < *count) return kInsufficientSize;
  for (const ProcessV1& process : processes) *entries++ = {process.pid, process.used};
  return 0;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
#pragma GCC visibility push(default)
extern "C" {

const char* nvmlErrorString(int code) {
  const std::map<int, const char*> texts{{kNotSupported, "Not Supported"},
                                         {kNoPermission, "Insufficient Permissions"},
                                         {9, "Driver Not Loaded"},
                                         {15, "GPU is lost"}};
  return texts.contains(code) ? texts.at(code) : "Unknown Error";
}

int nvmlInit_v2() {
  if (users == 0) read_state();
  if (const int error = enter("nvmlInit")) return error;
  ++users;
  return 0;
}

int nvmlShutdown() {
  const int error = enter("nvmlShutdown");
  users -= users > 0;
  return error;
}

int nvmlDeviceGetCount_v2(unsigned* count) {
  if (const int error = enter("nvmlDeviceGetCount")) return error;
  *count = gpus.size();
  return 0;
}

int nvmlDeviceGetHandleByIndex_v2(unsigned index, Device** device) {
  if (index >= gpus.size()) return kInvalidArgument;
  if (const int error = enter("nvmlDeviceGetHandleByIndex", gpus[index])) return error;
  *device = gpus[index];
  return 0;
}

int nvmlDeviceGetUUID(Device* device, char* uuid, unsigned size) {
  if (const int error = enter("nvmlDeviceGetUUID", device)) return error;
  return copy(device->uuid, uuid, size);
}

int nvmlDeviceGetName(Device* device, char* name, unsigned size) {
  if (const int error = enter("nvmlDeviceGetName", device)) return error;
  return copy(device->model, name, size);
}

int nvmlDeviceGetPciInfo_v3(Device* device, PciInfo* info) {
  if (const int error = enter("nvmlDeviceGetPciInfo", device)) return error;
  *info = {.bus = device->bus};
  return 0;
}

int nvmlDeviceGetMemoryInfo(Device* device, uint64_t total_free_used[3]) {
  if (const int error = enter("nvmlDeviceGetMemoryInfo", device)) return error;
  total_free_used[2] = device->used + device->reserved;
  return 0;
}

int nvmlDeviceGetComputeRunningProcesses(Device* device, unsigned* count, ProcessV1* entries) {
  return list("Compute", device, count, entries);
}

#ifndef OLD_DRIVER
int nvmlDeviceGetMemoryInfo_v2(Device* device, MemoryV2* memory) {
  if (const int error = enter("nvmlDeviceGetMemoryInfo_v2", device)) return error;
  if (memory->version != 0x02000028) return kInvalidArgument;
  if (device->has_mig) return kNoPermission;
  memory->used = device->used;
  memory->reserved = device->reserved;
  return 0;
}

int nvmlDeviceGetComputeRunningProcesses_v2(Device* device, unsigned* count, ProcessV2* entries) {
  return list("Compute", device, count, entries);
}

int nvmlDeviceGetGraphicsRunningProcesses_v2(Device* device, unsigned* count, ProcessV2* entries) {
  return list("Graphics", device, count, entries);
}

int nvmlDeviceGetMPSComputeRunningProcesses_v3(Device* device, unsigned* count,
                                               ProcessV2* entries) {
  return list("MPSCompute", device, count, entries);
}

int nvmlDeviceGetMigMode(Device* device, unsigned* current, unsigned* pending) {
  if (const int error = enter("nvmlDeviceGetMigMode", device)) return error;
  *current = *pending = device->has_mig;
  return 0;
}

int nvmlDeviceGetMaxMigDeviceCount(Device* device, unsigned* count) {
  if (const int error = enter("nvmlDeviceGetMaxMigDeviceCount", device)) return error;
  *count = 7;
  return 0;
}

int nvmlDeviceGetMigDeviceHandleByIndex(Device* device, unsigned slot, Device** instance) {
  if (slot >= device->slots.size() || !device->slots[slot]) return kNotFound;
  *instance = device->slots[slot];
  return enter("nvmlDeviceGetMigDeviceHandleByIndex", *instance);
}
#endif

}  // extern "C"
#pragma GCC visibility pop
// NOLINTEND(readability-identifier-naming)

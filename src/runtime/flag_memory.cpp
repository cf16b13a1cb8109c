#include "runtime/flag_memory.h"

#include <array>
#include <fstream>
#include <limits>

#include "runtime/threads.h"

namespace warplens::runtime {
namespace {

constexpr uint64_t kPageBytes = 4096;
constexpr auto kDriverPatience = std::chrono::milliseconds(500);

std::optional<bool> lies_outside(const Driver& driver, CUcontext context, uint64_t address) {
  const CurrentContext current(driver, context);
  CUdevice device = 0;
  unsigned type = 0, is_managed = 0;
  int owner = 0;
  std::array names{CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                   CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL};
  std::array<void*, 3> values{&type, &is_managed, &owner};
  if (driver.cuCtxGetDevice(&device) != CUDA_SUCCESS ||
      driver.cuPointerGetAttributes(names.size(), names.data(), values.data(), address) !=
          CUDA_SUCCESS ||
      type == 0) {
    return std::nullopt;
  }
  return type != CU_MEMORYTYPE_DEVICE || is_managed != 0 || owner != device;
}

/// Host and managed memory are mapped at the same address here; device memory is only reserved.
bool host_can_read(uint64_t address) {
  std::ifstream maps("/proc/self/maps");
  uint64_t first = 0, end = 0;
  for (char dash = 0, read = 0; maps >> std::hex >> first >> dash >> end >> read;) {
    if (first <= address && address < end) return read == 'r';
    maps.ignore(std::numeric_limits<std::streamsize>::max(), '\n');
  }
  return false;
}

}  // namespace

std::optional<bool> FlagMemory::ask_driver(CUcontext context, uint64_t address) {
  if (answer_.valid() && answer_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) {
    return std::nullopt;
  }
  const auto promise = std::make_shared<std::promise<std::optional<bool>>>();
  answer_ = promise->get_future();
  start_thread("warplens-ask", [promise, driver = driver_, context, address] {
    promise->set_value(lies_outside(driver, context, address));
  }).detach();
  if (answer_.wait_for(kDriverPatience) != std::future_status::ready) return std::nullopt;
  return answer_.get();
}

bool FlagMemory::is_external(CUcontext context, uint64_t address) {
  const auto [entry, is_new] = known_.try_emplace(address / kPageBytes);
  if (is_new) {
    const std::optional<bool> answer = ask_driver(context, address);
    entry->second = answer ? *answer : host_can_read(address);
  }
  return entry->second;
}

}  // namespace warplens::runtime

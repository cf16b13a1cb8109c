// Asks the driver and CUPTI about themselves, each time in a child process.
#pragma once

#include <dlfcn.h>

#include "host/doctor/child.h"
#include "host/doctor/cupti_copies.h"

#define WL_SYMBOL_TEXT(symbol) #symbol

/// Calls a function of a loaded library with the type and the versioned name that its header gives
/// it. Gives its result code, or nothing if the library lacks it.
#define WL_CALL(teller, library, function, ...)       \
  ::warplens::doctor::call_in<decltype(&(function))>( \
      teller, library, WL_SYMBOL_TEXT(function) __VA_OPT__(, ) __VA_ARGS__)

namespace warplens::doctor {

template <typename Function, typename... Arguments>
std::optional<uint64_t> call_in(const Teller& teller, void* library, const char* name,
                                Arguments... arguments) {
  const auto function = reinterpret_cast<Function>(::dlsym(library, name));
  if (!function) return std::nullopt;
  teller.step(name);
  return static_cast<uint32_t>(function(arguments...));
}

inline constexpr const char* kDriverSoname = "libcuda.so.1";
inline constexpr const char* kInjectionVariable = "CUDA_INJECTION64_PATH";

struct Device {
  int index = 0;
  std::string name;
  uint32_t sm = 0;
};

struct Driver {
  Answer answer;
  std::filesystem::path file;
  uint64_t cuda_version = 0;        ///< 12040 for 12.4.
  std::optional<uint64_t> started;  ///< What cuInit gave.
  std::vector<Device> devices;

  bool works() const { return answer.failure().empty() && !devices.empty(); }

  /// The first whose code warplens can rewrite, or null.
  const Device* traceable_device() const;
};

/// A code is absent if the probe did not get that far.
struct CuptiProbe {
  Answer answer;
  uint64_t major = 0;
  bool is_too_new = false;  ///< By its major, so it was not called.
  uint64_t api_version = 0;
  std::optional<uint64_t> subscribed;
  std::string holder;
  std::optional<uint64_t> knows_device;  ///< 0 or 1.
  std::optional<uint64_t> counters;

  /// Why the runtime would go on to the next copy; empty if it would not.
  std::string refusal() const;
};

Driver probe_driver();
CuptiProbe probe_cupti(const Copy& copy, const Driver& driver);

/// For probes: an error that names the driver's function and its result, unless that is success.
Status driver_status(void* driver, const char* function, std::optional<uint64_t> result);

#define WL_DRIVER(teller, driver, function, ...) \
  WL_TRY(driver_status(driver, #function,        \
                       WL_CALL(teller, driver, function __VA_OPT__(, ) __VA_ARGS__)))

}  // namespace warplens::doctor

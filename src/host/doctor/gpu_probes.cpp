#include "host/doctor/gpu_probes.h"

#include <cuda.h>
#include <cupti_callbacks.h>
#include <cupti_profiler_target.h>
#include <cupti_version.h>
#include <fmt/core.h>

#include <array>

#include "sass/arch.h"
#include "support/text.h"

// From cupti_activity.h, whose 9,000 lines are not otherwise needed.
extern "C" CUptiResult cuptiDeviceSupported(CUdevice device, int* support);  // NOLINT

namespace warplens::doctor {
namespace {

constexpr int kMostDevices = 64;

Status describe_device(const Teller& teller, void* driver, int index) {
  CUdevice device = 0;
  std::array<char, 256> name{};
  int major = 0;
  int minor = 0;
  WL_DRIVER(teller, driver, cuDeviceGet, &device, index);
  WL_DRIVER(teller, driver, cuDeviceGetName, name.data(), static_cast<int>(name.size()) - 1,
            device);
  WL_DRIVER(teller, driver, cuDeviceGetAttribute, &major,
            CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
  WL_DRIVER(teller, driver, cuDeviceGetAttribute, &minor,
            CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
  teller.tell(fmt::format("name{}", index), name.data());
  teller.tell(fmt::format("sm{}", index), std::to_string(major * 10 + minor));
  return {};
}

Status describe_driver(const Teller& teller) {
  ::unsetenv(kInjectionVariable);
  WL_ASSIGN(void* driver, load_library(teller, kDriverSoname));
  std::error_code ignored;
  teller.tell("file", std::filesystem::canonical(file_of(driver), ignored));
  int version = 0;
  if (WL_CALL(teller, driver, cuDriverGetVersion, &version) == CUDA_SUCCESS) {
    teller.tell("version", std::to_string(version));
  }
  const std::optional<uint64_t> started = WL_CALL(teller, driver, cuInit, 0U);
  if (started) teller.tell_number("started", *started);
  WL_TRY(driver_status(driver, "cuInit", started));
  int count = 0;
  WL_DRIVER(teller, driver, cuDeviceGetCount, &count);
  for (int index = 0; index < std::min(count, kMostDevices); ++index) {
    WL_TRY(describe_device(teller, driver, index));
  }
  return {};
}

void CUPTIAPI ignore_callback(void*, CUpti_CallbackDomain, CUpti_CallbackId, const void*) {}

/// The same calls as the runtime's, in the same order.
uint64_t subscribe(const Teller& teller, void* cupti) {
  CUpti_SubscriberHandle subscriber = nullptr;
  const uint64_t result =
      WL_CALL(teller, cupti, cuptiSubscribe, &subscriber, ignore_callback, nullptr)
          .value_or(CUPTI_ERROR_UNKNOWN);
  if (result != CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) return result;
  std::array<char, CUPTI_OLD_SUBSCRIBER_NAME_MIN_LEN + 1> holder{};
  CUpti_SubscriberParams params{.structSize = CUpti_SubscriberParams_STRUCT_SIZE,
                                .subscriberName = "warplens",
                                .oldSubscriberName = holder.data(),
                                .oldSubscriberSize = holder.size() - 1};
  const auto again =
      WL_CALL(teller, cupti, cuptiSubscribe_v2, &subscriber, ignore_callback, nullptr, &params);
  teller.tell("holder", holder.data());
  return again == CUPTI_SUCCESS ? *again : result;
}

Status try_cupti(const Teller& teller, const Copy& copy, int device_index) {
  // Another tool's injection stays, to show as a conflict. Ours would conflict with itself.
  if (environment_value(kInjectionVariable).ends_with("libwarplens.so")) {
    ::unsetenv(kInjectionVariable);
  }
  WL_ASSIGN(void* driver, load_library(teller, kDriverSoname));
  WL_DRIVER(teller, driver, cuInit, 0U);
  CUdevice device = 0;
  WL_DRIVER(teller, driver, cuDeviceGet, &device, device_index);
  WL_ASSIGN(void* cupti, load_library(teller, copy.path));
  uint32_t version = 0;
  if (WL_CALL(teller, cupti, cuptiGetVersion, &version) == CUPTI_SUCCESS) {
    teller.tell_number("version", version);
  }
  const uint64_t subscribed = subscribe(teller, cupti);
  teller.tell_number("subscribed", subscribed);
  if (subscribed != CUPTI_SUCCESS) return {};

  int support = 0;
  if (WL_CALL(teller, cupti, cuptiDeviceSupported, device, &support) == CUPTI_SUCCESS) {
    teller.tell_number("knows_device", support != 0 ? 1 : 0);
  }
  CUpti_Profiler_Initialize_Params params{CUpti_Profiler_Initialize_Params_STRUCT_SIZE, nullptr};
  if (const auto counters = WL_CALL(teller, cupti, cuptiProfilerInitialize, &params)) {
    teller.tell_number("counters", *counters);
  }
  return {};
}

}  // namespace

const Device* Driver::traceable_device() const {
  for (const Device& device : devices) {
    if (sass::find_arch(device.sm).ok()) return &device;
  }
  return nullptr;
}

std::string CuptiProbe::refusal() const {
  if (is_too_new) return "too new for the driver";
  if (!subscribed || subscribed == CUPTI_SUCCESS ||
      subscribed == CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED) {
    return {};
  }
  return fmt::format("refused with error {}", *subscribed);
}

Driver probe_driver() {
  Driver driver{.answer = ask_child(describe_driver)};
  const Answer& answer = driver.answer;
  driver.file = answer.text("file");
  driver.cuda_version = answer.number("version").value_or(0);
  driver.started = answer.number("started");
  for (int index = 0; const auto sm = answer.number(fmt::format("sm{}", index)); ++index) {
    driver.devices.push_back(
        {index, answer.text(fmt::format("name{}", index)), static_cast<uint32_t>(*sm)});
  }
  return driver;
}

CuptiProbe probe_cupti(const Copy& copy, const Driver& driver) {
  CuptiProbe probe{.major = major_in_name(copy.soname)};
  probe.is_too_new = driver.cuda_version < probe.major * 1000;
  if (probe.is_too_new) return probe;
  const Device* device = driver.traceable_device();
  probe.answer = ask_child(
      [&](const Teller& teller) { return try_cupti(teller, copy, device ? device->index : 0); });
  probe.api_version = probe.answer.number("version").value_or(copy.header_version);
  probe.subscribed = probe.answer.number("subscribed");
  probe.holder = probe.answer.text("holder");
  probe.knows_device = probe.answer.number("knows_device");
  probe.counters = probe.answer.number("counters");
  return probe;
}

Status driver_status(void* driver, const char* function, std::optional<uint64_t> result) {
  if (!result) return Error{fmt::format("the driver has no {}", function)};
  if (result == CUDA_SUCCESS) return {};
  const char* name = nullptr;
  if (const auto get_name =
          reinterpret_cast<decltype(&cuGetErrorName)>(::dlsym(driver, "cuGetErrorName"))) {
    get_name(static_cast<CUresult>(*result), &name);
  }
  return Error{
      fmt::format("{} gave error {}{}", function, *result, name ? fmt::format(" ({})", name) : "")};
}

}  // namespace warplens::doctor

// What the command line does not reach; tests/cpu/test_residual.py has the rest.
#include <dlfcn.h>
#include <gmock/gmock.h>
#include <rapidcheck/gtest.h>

#include "host/devices.h"
#include "support/testing.h"

namespace warplens::host {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;

/// The lines are those of tests/cpu/fake_nvml.cpp.
Result<std::vector<std::string>> usable_of(std::string_view state,
                                           const std::optional<std::string>& visible) {
  // Once it is loaded, it answers to its soname.
  ensure(::dlopen(WARPLENS_BUILD_DIR "/tests/fake_nvml/libnvidia-ml.so.1", RTLD_NOW) != nullptr,
         "the fake NVML is built");
  const TempFolder folder;
  const ScopedVariable file("FAKE_NVML_STATE", put_file(folder / "state", state).c_str());
  const ScopedVariable order("CUDA_DEVICE_ORDER", nullptr);
  return usable_gpus(visible);
}

TEST(UsableGpus, AreTheWorkingGpusAndInstances) {
  const char* state =
      "gpu GPU-a H100 1 0 0 0  gpu GPU-b H100 2 0 0 0 fail nvmlDeviceGetUUID 15 "
      "gpu GPU-c H100 3 0 0 1  instance MIG-1 H100 3 0 0 0  instance MIG-2 H100 3 0 0 0";
  EXPECT_THAT(must(usable_of(state, std::nullopt)), ElementsAre("GPU-a", "MIG-1", "MIG-2"));
}

TEST(UsableGpus, NeverReachBeyondWhatIsVisible) {
  const char* alike = "gpu GPU-a H100 9 0 0 0  gpu GPU-b H100 2 0 0 0";
  EXPECT_THAT(must(usable_of(alike, "0")), ElementsAre("GPU-b"));
  EXPECT_THAT(must(usable_of("gpu GPU-a H100 1 0 0 0  gpu GPU-b T4 2 0 0 0", "1,7,0")),
              ElementsAre("1"));
  EXPECT_THAT(error_of(usable_of(alike, "")), HasSubstr("leaves no GPU"));
}

TEST(UsableGpus, SayWhyThereIsNone) {
  EXPECT_THAT(error_of(usable_of("fail nvmlInit 9", std::nullopt)), HasSubstr("Driver Not Loaded"));
  EXPECT_EQ(error_of(usable_of("", std::nullopt)), "NVML lists no GPU");
}

RC_GTEST_PROP(VisibleDevices, EndAtTheFirstInvalidEntry, (const std::string& tail)) {
  std::vector<Gpu> gpus;
  for (uint32_t index = 0; index < 4; ++index) {
    const std::string uuid = std::string("GPU-").append(std::to_string(index));
    gpus.push_back({uuid, "H100", Nvml::PciAddress{0, index, 0}, {{index, uuid}}});
  }
  std::string list;
  std::vector<Device> wanted;
  const auto index_of_a_gpu = rc::gen::inRange<size_t>(0, gpus.size());
  for (size_t left = *rc::gen::inRange<size_t>(0, 6); left > 0; --left) {
    const size_t index = *index_of_a_gpu;
    list.append(*rc::gen::arbitrary<bool>() ? gpus[index].uuid : std::to_string(index)).append(",");
    const Device& device = gpus[index].devices[0];
    if (std::ranges::count(wanted, device) == 0) wanted.push_back(device);
  }
  list.append(*rc::gen::element<std::string>("", "-1", "4", "GPU-", "GPU-9", "x"));
  RC_ASSERT(visible_devices(gpus, list.append(",").append(tail), "").devices == wanted);
}

}  // namespace
}  // namespace warplens::host

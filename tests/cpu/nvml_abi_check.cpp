// Compiles only if our declarations agree with NVIDIA's. test_residual.py supplies the header.
#include <nvml.h>

#include <cstddef>

#include "host/nvml_abi.h"

using namespace warplens::host::nvml;

#define SAME_FIELD(Ours, ours, Theirs, theirs)                      \
  static_assert(sizeof(Ours) == sizeof(Theirs) &&                   \
                offsetof(Ours, ours) == offsetof(Theirs, theirs) && \
                sizeof(Ours::ours) == sizeof(Theirs::theirs))

SAME_FIELD(MemoryV2, version, nvmlMemory_v2_t, version);
SAME_FIELD(MemoryV2, reserved, nvmlMemory_v2_t, reserved);
SAME_FIELD(MemoryV2, used, nvmlMemory_v2_t, used);
SAME_FIELD(ProcessV1, pid, nvmlProcessInfo_v1_t, pid);
SAME_FIELD(ProcessV1, used, nvmlProcessInfo_v1_t, usedGpuMemory);
SAME_FIELD(ProcessV2, pid, nvmlProcessInfo_v2_t, pid);
SAME_FIELD(ProcessV2, used, nvmlProcessInfo_v2_t, usedGpuMemory);
SAME_FIELD(ProcessV2, used, nvmlProcessInfo_t, usedGpuMemory);
SAME_FIELD(PciInfo, domain, nvmlPciInfo_t, domain);
SAME_FIELD(PciInfo, bus, nvmlPciInfo_t, bus);
SAME_FIELD(PciInfo, device, nvmlPciInfo_t, device);

static_assert(MemoryV2{}.version == nvmlMemory_v2);
static_assert(kTextBytes >= NVML_DEVICE_UUID_V2_BUFFER_SIZE);
static_assert(kTextBytes >= NVML_DEVICE_NAME_V2_BUFFER_SIZE);
static_assert(kMigEnabled == NVML_DEVICE_MIG_ENABLE);
static_assert(kNotAvailable == static_cast<unsigned long long>(NVML_VALUE_NOT_AVAILABLE));

static_assert(sizeof(Code) == sizeof(nvmlReturn_t));
static_assert(Code::kSuccess == Code{NVML_SUCCESS});
static_assert(Code::kNotSupported == Code{NVML_ERROR_NOT_SUPPORTED});
static_assert(Code::kNotFound == Code{NVML_ERROR_NOT_FOUND});
static_assert(Code::kInsufficientSize == Code{NVML_ERROR_INSUFFICIENT_SIZE});
static_assert(Code::kFunctionNotFound == Code{NVML_ERROR_FUNCTION_NOT_FOUND});
static_assert(Code::kArgumentVersionMismatch == Code{NVML_ERROR_ARGUMENT_VERSION_MISMATCH});

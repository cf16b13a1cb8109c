#include "host/doctor/trace_check.h"

#include <cuda.h>
#include <fmt/core.h>

#include <bitset>

#include "host/doctor/gpu_probes.h"
#include "support/files.h"
#include "support/text.h"
#include "trace/read/reader.h"
#include "trace/settings.h"

namespace warplens::doctor {
namespace {

namespace fs = std::filesystem;
using trace::kLanes;

constexpr uint32_t kBlocks = 2;
constexpr uint32_t kBlockThreads = 64;
constexpr uint32_t kThreads = kBlocks * kBlockThreads;
constexpr uint32_t kSalt = 0x5eed0000;

constexpr const char* kKernelName = "warplens_doctor";
constexpr const char* kKernel = R"(
.version 7.0
.target sm_80
.address_size 64

.visible .entry warplens_doctor(.param .u64 out, .param .u32 salt)
{
  .reg .b32 %r<7>;
  .reg .b64 %rd<5>;
  ld.param.u64 %rd1, [out];
  ld.param.u32 %r1, [salt];
  mov.u32 %r2, %ctaid.x;
  mov.u32 %r3, %ntid.x;
  mov.u32 %r4, %tid.x;
  mad.lo.u32 %r5, %r2, %r3, %r4;
  mad.lo.u32 %r6, %r5, %r5, %r1;
  cvta.to.global.u64 %rd2, %rd1;
  mul.wide.u32 %rd3, %r5, 4;
  add.u64 %rd4, %rd2, %rd3;
  st.global.u32 [%rd4], %r6;
  ret;
}
)";

constexpr uint32_t value_of(uint32_t thread) { return thread * thread + kSalt; }

void export_settings(const TraceSetup& setup, const fs::path& folder) {
  for (const trace::SettingSpec& spec : trace::setting_specs()) {
    for (const char* variable : spec.variables()) ::unsetenv(variable);
  }
  ::setenv(kInjectionVariable, setup.library.c_str(), 1);
  if (!setup.cupti.empty()) ::setenv("WARPLENS_CUPTI", setup.cupti.c_str(), 1);
  ::setenv("WARPLENS_INSTRUMENT", "mem_value_trace", 1);
  ::setenv("WARPLENS_OUTPUT_DIR", folder.c_str(), 1);
  ::setenv("WARPLENS_CACHE_DIR", "off", 1);
  ::setenv("CUDA_CACHE_DISABLE", "1", 1);
  ::unsetenv("CUDA_DISABLE_PTX_JIT");
}

Status run_kernel(const Teller& teller, int device_index) {
  WL_ASSIGN(void* driver, load_library(teller, kDriverSoname));
  CUdevice device = 0;
  CUcontext context = nullptr;
  CUmodule image = nullptr;
  CUfunction kernel = nullptr;
  CUdeviceptr out = 0;
  uint32_t salt = kSalt;
  std::array<void*, 2> arguments{&out, &salt};
  std::array<uint32_t, kThreads> values{};
  WL_DRIVER(teller, driver, cuInit, 0U);
  WL_DRIVER(teller, driver, cuDeviceGet, &device, device_index);
  WL_DRIVER(teller, driver, cuDevicePrimaryCtxRetain, &context, device);
  WL_DRIVER(teller, driver, cuCtxSetCurrent, context);
  WL_DRIVER(teller, driver, cuModuleLoadData, &image, kKernel);
  WL_DRIVER(teller, driver, cuModuleGetFunction, &kernel, image, kKernelName);
  WL_DRIVER(teller, driver, cuMemAlloc, &out, sizeof values);
  WL_DRIVER(teller, driver, cuMemcpyHtoD, out, values.data(), sizeof values);
  WL_DRIVER(teller, driver, cuLaunchKernel, kernel, kBlocks, 1U, 1U, kBlockThreads, 1U, 1U, 0U,
            nullptr, arguments.data(), nullptr);
  WL_DRIVER(teller, driver, cuStreamSynchronize, nullptr);
  WL_DRIVER(teller, driver, cuMemcpyDtoH, values.data(), out, sizeof values);
  for (uint32_t thread = 0; thread < kThreads; ++thread) {
    if (values[thread] == value_of(thread)) continue;
    return Error{
        fmt::format("the traced kernel's result is wrong: thread {} wrote {:#x}, not {:#x}", thread,
                    values[thread], value_of(thread))};
  }
  teller.tell_number("out", out);
  exit_normally(teller);  // The runtime finishes its files in an exit handler.
}

Result<fs::path> trace_in(const fs::path& folder) {
  std::error_code error;
  for (fs::recursive_directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    if (entry->path().native().ends_with(fmt::format("{}.ndjson", kKernelName)))
      return entry->path();
  }
  return Error{"the kernel ran, but no trace was written"};
}

/// Notes the threads of one record of the store.
Status check_store(const trace::RecordHead& head, std::span<const uint32_t> words, uint64_t out,
                   std::bitset<kThreads>& seen) {
  for (uint32_t lane = 0; lane < kLanes; ++lane) {
    if ((head.active_mask >> lane & 1) == 0) continue;
    const uint64_t address = uint64_t{words[kLanes + lane]} << 32 | words[lane];
    const uint32_t value = words[2 * kLanes + lane];
    const uint64_t thread = (address - out) / sizeof value;
    if (thread >= kThreads || address != out + thread * sizeof value || thread % kLanes != lane ||
        thread / kBlockThreads != head.cta[0] || seen[thread] ||
        value != value_of(static_cast<uint32_t>(thread))) {
      return Error{
          fmt::format("the trace has a store that the kernel did not make: {:#x} to {:#x}, "
                      "by lane {} of warp {}",
                      value, address, lane, head.warp)};
    }
    seen.set(thread);
  }
  return {};
}

Status check_records(const fs::path& folder, uint64_t out) {
  WL_ASSIGN(const fs::path file, trace_in(folder));
  WL_ASSIGN(const auto reader, trace::TraceReader::open(file));
  std::bitset<kThreads> seen;
  for (trace::RecordBatch batch;;) {
    WL_ASSIGN(const bool has_more, reader->next(batch));
    if (!has_more) break;
    std::span<const uint32_t> words = batch.words();
    for (const trace::RecordHead& head : batch.heads()) {
      const trace::Site& site = reader->sites()[head.site];
      if (site.mode == trace::Mode::kMemValueTrace && !site.is_load && site.value_words() > 0) {
        WL_TRY(check_store(head, words, out, seen));
      }
      words = words.subspan(site.payload_words());
    }
  }
  if (reader->outcome().state != trace::Outcome::State::kComplete) {
    return Error{fmt::format("the trace is not complete: {}", reader->outcome().reason)};
  }
  if (seen.all()) return {};
  return Error{fmt::format("the trace has the stores of {} of {} threads", seen.count(), kThreads)};
}

/// The end of what the runtime printed, which names the cause when it gave up.
std::string last_words(std::string_view output) {
  constexpr size_t kKept = 600;
  while (output.ends_with('\n')) output.remove_suffix(1);
  if (output.empty()) return {};
  return fmt::format("; the runtime said: {}",
                     output.substr(output.size() - std::min(output.size(), kKept)));
}

}  // namespace

void check_trace(const TraceSetup& setup, Report& report) {
  const std::string_view temporary = environment_value("TMPDIR");
  std::string folder = fs::path(temporary.empty() ? "/tmp" : temporary) / "warplens-doctor-XXXXXX";
  if (!::mkdtemp(folder.data())) {
    return report.fail(Check::kTrace, {file_error("create", folder).what,
                                       "set TMPDIR to a folder that you can write to"});
  }
  const Answer answer = ask_child([&](const Teller& teller) {
    export_settings(setup, folder);
    return run_kernel(teller, setup.device);
  });
  const Status verified = answer.failure().empty()
                              ? check_records(folder, answer.number("out").value_or(0))
                              : Error{answer.failure()};
  std::error_code ignored;
  fs::remove_all(folder, ignored);
  if (verified.ok()) {
    report.ok(Check::kTrace, fmt::format("on GPU {}, the result and the recorded address and value "
                                         "of all {} threads are right",
                                         setup.device, kThreads));
  } else {
    report.fail(Check::kTrace, {verified.error().what + last_words(answer.output),
                                "try again on an idle GPU; if it still fails, report it with the "
                                "output of `warplens doctor --json`"});
  }
}

}  // namespace warplens::doctor

#include "runtime/kernel_catalog.h"

#include "support/demangle.h"

namespace warplens::runtime {
namespace {

Interest interest_in(bool matches_filter, const trace::Settings& settings) {
  if (matches_filter && settings.rewrites_kernels()) return Interest::kTrace;
  if (settings.kernel_events != trace::KernelEvents::kOff ||
      (matches_filter && settings.dump_cubin))
    return Interest::kChecksum;
  return Interest::kLogOnly;
}

}  // namespace

KernelCatalog::KernelCatalog(const Driver& driver, const trace::Settings& settings,
                             ModuleRegistry& modules)
    : driver_(driver), settings_(settings), modules_(modules) {}

const Kernel* KernelCatalog::known(CUcontext context, CUfunction handle) {
  if (const Kernel* kernel = recent_.find(context, handle).kernel) return kernel;
  const std::lock_guard lock(mutex_);
  const auto found = handles_.find({context, handle});
  if (found == handles_.end()) return nullptr;
  recent_.put(context, handle, *found->second);
  return found->second;
}

Result<Kernel> KernelCatalog::describe(CUcontext context, CUfunction handle) {
  Kernel kernel{.context = context};
  const ModuleRegistry::Moment start = modules_.now();
  if (driver_.cuKernelGetFunction(&kernel.function, reinterpret_cast<CUkernel>(handle)) !=
      CUDA_SUCCESS) {
    kernel.function = handle;
  }
  WL_TRY(WL_CUDA(driver_, cuFuncLoad, kernel.function));
  WL_TRY(WL_CUDA(driver_, cuFuncGetModule, &kernel.module, kernel.function));
  modules_.pair(start, kernel.module);

  const char* name = nullptr;
  int registers = 0;
  int shared_bytes = 0;
  WL_TRY(WL_CUDA(driver_, cuFuncGetName, &name, kernel.function));
  WL_TRY(WL_CUDA(driver_, cuFuncGetAttribute, &registers, CU_FUNC_ATTRIBUTE_NUM_REGS,
                 kernel.function));
  WL_TRY(WL_CUDA(driver_, cuFuncGetAttribute, &shared_bytes, CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES,
                 kernel.function));
  kernel.mangled = name;
  kernel.demangled = demangle(name);
  kernel.registers = registers;
  kernel.static_shared_bytes = shared_bytes;
  kernel.matches_filter = settings_.selects_kernel(kernel.mangled, kernel.demangled);
  kernel.interest = interest_in(kernel.matches_filter, settings_);
  kernel.clean_without_dynamic_shared =
      kernel.matches_filter && shared_bytes == 0 && checks_only_shared_memory();
  return kernel;
}

Result<const Kernel*> KernelCatalog::resolve(CUcontext context, CUfunction handle) {
  if (!context || !handle) return Error{"the launch has no context or no function"};
  WL_ASSIGN(Kernel described, describe(context, handle));
  const std::lock_guard lock(mutex_);
  const Kernel* kernel = &*kernels_.insert(std::move(described)).first;
  handles_[{context, handle}] = kernel;
  return kernel;
}

void KernelCatalog::forget_handles() {
  const std::lock_guard lock(mutex_);
  handles_.clear();
  recent_.clear();
}

bool KernelCatalog::checks_only_shared_memory() const {
  return !settings_.results_dir.empty() && settings_.selection.shared_memory_only;
}

bool KernelCatalog::matches_filter(const std::string& mangled) const {
  return settings_.selects_kernel(mangled, demangle(mangled));
}

void KernelCatalog::set_cache_config(CUfunction handle, CUfunc_cache config) {
  const std::lock_guard lock(mutex_);
  hints_[handle].cache_config = config;
}

void KernelCatalog::set_legacy_block(CUfunction handle, const Dim3& block) {
  const std::lock_guard lock(mutex_);
  hints_[handle].legacy_block = block;
}

void KernelCatalog::copy_hints_from(const KernelCatalog& other) {
  const std::scoped_lock locks(mutex_, other.mutex_);
  hints_ = other.hints_;
}

KernelCatalog::Hints KernelCatalog::hints(CUfunction handle) const {
  const std::lock_guard lock(mutex_);
  const auto found = hints_.find(handle);
  return found == hints_.end() ? Hints{} : found->second;
}

}  // namespace warplens::runtime

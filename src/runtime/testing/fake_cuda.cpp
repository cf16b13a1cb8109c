#include "runtime/testing/fake_cuda.h"

#include <algorithm>
#include <cstring>

namespace warplens::runtime::fake {
namespace {

Cuda* instance = nullptr;
thread_local CUcontext current_context = nullptr;

void copy_packed(void** extra, FakeLaunch& launch) {
  const void* buffer = nullptr;
  size_t bytes = 0;
  for (; *extra; extra += 2) {
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_POINTER) buffer = extra[1];
    if (extra[0] == CU_LAUNCH_PARAM_BUFFER_SIZE) bytes = *static_cast<size_t*>(extra[1]);
  }
  std::copy_n(static_cast<const uint8_t*>(buffer), bytes, launch.values.begin());
  launch.packed = true;
}

void fault(const rewrite::ControlBlock& control, CUcontext context, uint32_t records) {
  Warp doomed(control, 0, 0, context->stopped);
  Warp survivor(control, 0, 1, context->stopped);
  doomed.record();
  doomed.die_inside_a_record();
  for (uint32_t i = 0; i < records; ++i) survivor.record();
}

void run_probes(const FakeLaunch& launch, uint32_t records) {
  const CUcontext context = launch.function->module->context;
  const auto parameter = warplens::load<rewrite::ControlParameter>(launch.values, kControlOffset);
  if (parameter.key != kKey) return;
  auto& control = *reinterpret_cast<rewrite::ControlBlock*>(parameter.control);
  control.started = 1;
  if (launch.function->name == "faulter") return fault(control, context, records);
  run_grid(control, launch.config.ctas(), records, context->stopped);
}

}  // namespace

Cuda::Cuda() {
  instance = this;
  make_current(create_context());
}

Cuda::~Cuda() {
  for (CUctx_st& context : contexts_) context.stopped = true;
  for (CUctx_st& context : contexts_) context.streams.clear();
}

Cuda& Cuda::get() { return *instance; }
void Cuda::make_current(CUcontext context) { current_context = context; }
CUcontext Cuda::current() { return current_context; }

void Cuda::enable(CUpti_CallbackDomain domain, CUpti_CallbackId id, bool on) {
  const std::lock_guard lock(mutex_);
  if (on) {
    enabled_.emplace(domain, id);
  } else {
    enabled_.erase({domain, id});
  }
}

bool Cuda::is_enabled(CUpti_CallbackDomain domain, CUpti_CallbackId id) {
  const std::lock_guard lock(mutex_);
  return enabled_.contains({domain, id});
}

CUresult Cuda::call(CUpti_CallbackId id, void* params, const std::function<CUresult()>& body) {
  CUresult status = CUDA_SUCCESS;
  uint64_t correlation = 0xdeadbeef;
  CUpti_CallbackData data{.functionParams = params,
                          .functionReturnValue = &status,
                          .context = current(),
                          .correlationData = &correlation};
  const auto report = [&](CUpti_ApiCallbackSite site) {
    data.callbackSite = site;
    if (is_enabled(CUPTI_CB_DOMAIN_DRIVER_API, id))
      callback_(CUPTI_CB_DOMAIN_DRIVER_API, id, &data);
  };
  report(CUPTI_API_ENTER);
  status = body();
  report(CUPTI_API_EXIT);
  return status;
}

void Cuda::announce(CUpti_CallbackId id, CUcontext context, CUpti_ModuleResourceData module) {
  const CUpti_ResourceData data{.context = context, .resourceDescriptor = &module};
  if (is_enabled(CUPTI_CB_DOMAIN_RESOURCE, id)) callback_(CUPTI_CB_DOMAIN_RESOURCE, id, &data);
}

CUcontext Cuda::create_context() {
  const std::lock_guard lock(mutex_);
  const auto destroyed = std::ranges::find(contexts_, nullptr, &CUctx_st::legacy);
  CUcontext context = destroyed != contexts_.end() ? &*destroyed : &contexts_.emplace_back();
  context->stopped = false;
  context->fault = CUDA_SUCCESS;
  context->legacy = &context->streams.emplace_back(context, context->stopped);
  context->per_thread = &context->streams.emplace_back(context, context->stopped);
  const CUcontext previous = std::exchange(current_context, context);
  for (CUlib_st& library : libraries_) {
    if (loads_eagerly) module_of(&library);
  }
  current_context = previous;
  return context;
}

void Cuda::destroy_context(CUcontext context) {
  announce(CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING, context);
  context->stopped = true;
  context->streams.clear();
  for (CUmod_st& module : modules_) {
    if (module.context == context) unload(&module);
  }
  for (CUlib_st& library : libraries_) library.modules.erase(context);
  context->allocations.clear();
  context->legacy = nullptr;
}

CUstream Cuda::create_stream() {
  const std::lock_guard lock(mutex_);
  return &current()->streams.emplace_back(current(), current()->stopped);
}

CUstream Cuda::stream_for(CUstream handle, bool per_thread_default) {
  if (handle == CU_STREAM_PER_THREAD || (!handle && per_thread_default)) {
    return current()->per_thread;
  }
  return handle ? handle : current()->legacy;
}

CUresult Cuda::wait_for_context(CUcontext context) {
  std::vector<CUstream> streams;
  {
    const std::lock_guard lock(mutex_);
    for (CUstream_st& stream : context->streams) streams.push_back(&stream);
  }
  for (CUstream stream : streams) stream->queue.wait_until_empty();
  return context->fault;
}

CUmodule Cuda::load(const std::string& text, std::optional<uint32_t> id) {
  wait_for_context(current());
  const std::lock_guard lock(mutex_);
  const auto unloaded = std::ranges::find(modules_, nullptr, &CUmod_st::context);
  CUmodule module = unloaded != modules_.end() ? &*unloaded : &modules_.emplace_back();
  *module = {current(), id ? *id : next_module_id_++, Cubin::parse(text)};
  const bool has_probes = module->cubin.has_probes;
  CUfunc_st* function = module->functions.data();
  for (const cubin::KernelSummary& kernel : module->cubin.summary.kernels) {
    *function++ = {module,
                   kernel.name,
                   {{CU_FUNC_ATTRIBUTE_NUM_REGS, kernel.registers},
                    {CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, has_probes ? 512 : 1024}}};
  }
  for (const auto& variable : module->cubin.summary.variables) module->variables[variable.name] = 0;
  announce(CUPTI_CBID_RESOURCE_MODULE_LOADED, current(), {module->id, text.size(), text.data()});
  return module;
}

void Cuda::unload(CUmodule module) {
  wait_for_context(module->context);
  const std::lock_guard lock(mutex_);
  announce(CUPTI_CBID_RESOURCE_MODULE_UNLOAD_STARTING, module->context, {module->id});
  module->context = nullptr;
}

CUlibrary Cuda::add_library(const std::string& text) {
  return &libraries_.emplace_back(CUlib_st{text, next_module_id_++});
}

CUmodule Cuda::module_of(CUlibrary library) {
  const std::lock_guard lock(mutex_);
  CUmodule& module = library->modules[current()];
  if (!module) module = load(library->text, library->module_id);
  return module;
}

CUfunction Cuda::add_kernel(CUlibrary library, const std::string& name) {
  return reinterpret_cast<CUfunction>(&kernels_.emplace_back(CUkern_st{library, name}));
}

CUfunction Cuda::function_of(CUfunction handle) {
  const std::lock_guard lock(mutex_);
  for (CUkern_st& kernel : kernels_) {
    if (reinterpret_cast<CUfunction>(&kernel) != handle) continue;
    return &*std::ranges::find(module_of(kernel.library)->functions, kernel.name, &CUfunc_st::name);
  }
  return handle;
}

size_t Cuda::count_loaded_clones() {
  return std::ranges::count_if(
      modules_, [](const CUmod_st& module) { return module.context && module.cubin.has_probes; });
}

void* Cuda::allocate(size_t bytes) {
  const std::lock_guard lock(mutex_);
  void* memory = std::aligned_alloc(256, align_up(bytes, 256));
  std::memset(memory, 0xab, bytes);
  return current()->allocations.emplace_back(memory, std::free).get();
}

CUresult Cuda::accept(CUfunction handle, const LaunchConfig& config, void** pointers, void** extra,
                      FakeLaunch& launch) {
  if (!handle) return CUDA_ERROR_INVALID_HANDLE;
  const CUfunction function = function_of(handle);
  const std::lock_guard lock(mutex_);
  if (function->module->context->fault) return function->module->context->fault;
  const auto at_most = [&](uint32_t value, int attribute) {
    return value <= static_cast<uint32_t>(function->attributes[attribute]);
  };
  if (!pointers == !extra || config.ctas() == 0 ||
      !at_most(config.dynamic_shared_bytes, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES) ||
      !at_most(config.block_threads(), CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK)) {
    return CUDA_ERROR_INVALID_VALUE;
  }
  last_launched = function;
  // The old values go first, as in the driver, so they cannot be the source of the new ones.
  launch = {function, config};
  if (extra) {
    copy_packed(extra, launch);
    return CUDA_SUCCESS;
  }
  std::memcpy(&launch.values[0], pointers[0], 8);
  std::memcpy(&launch.values[8], pointers[1], 4);
  if (function->module->cubin.has_probes && !ignores_redirection) {
    std::memcpy(&launch.values[kControlOffset], pointers[2], sizeof(rewrite::ControlParameter));
  }
  return CUDA_SUCCESS;
}

void Cuda::execute(const FakeLaunch& launch) {
  CUmod_st& module = *launch.function->module;
  const std::atomic_ref out(*warplens::load<uint32_t*>(launch.values, 0));
  if (module.cubin.has_probes) ++get().runs_with_probes;
  if (module.cubin.has_probes) run_probes(launch, warplens::load<uint32_t>(launch.values, 8));
  if (launch.function->name == "faulter") {
    module.context->fault = CUDA_ERROR_ILLEGAL_ADDRESS;
    module.context->stopped = true;
    return;
  }
  if (launch.function->name == "waiter") {
    spin_until([&] { return out != 0 || module.context->stopped; });
  }
  if (module.cubin.bound.contains("counter")) {
    ++*reinterpret_cast<uint32_t*>(module.cubin.bound.at("counter"));
  } else if (module.variables.contains("counter")) {
    ++module.variables.at("counter");
  }
  out = module.cubin.variant +
        (module.variables.contains("scale") ? module.variables.at("scale") : 0);
}

}  // namespace warplens::runtime::fake

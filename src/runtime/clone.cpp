#include "runtime/clone.h"

#include <fmt/format.h>

#include <algorithm>

#include "runtime/module_registry.h"

namespace warplens::runtime {
namespace {

constexpr std::array kSettableAttributes{
    CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES,
    CU_FUNC_ATTRIBUTE_PREFERRED_SHARED_MEMORY_CARVEOUT,
    CU_FUNC_ATTRIBUTE_NON_PORTABLE_CLUSTER_SIZE_ALLOWED,
    CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_WIDTH,
    CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_HEIGHT,
    CU_FUNC_ATTRIBUTE_REQUIRED_CLUSTER_DEPTH,
    CU_FUNC_ATTRIBUTE_CLUSTER_SCHEDULING_POLICY_PREFERENCE,
};

/// 0 for a literal that the driver does not show, of which the clone may keep its own copy.
Result<CUdeviceptr> address_of(const Driver& driver, CUmodule module,
                               const cubin::Variable& variable) {
  CUdeviceptr address = 0;
  size_t size = 0;
  const Status found =
      WL_CUDA(driver, cuModuleGetGlobal, &address, &size, module, variable.name.c_str());
  if (found.ok()) return address;
  if (variable.is_literal) return CUdeviceptr{0};
  return Error{
      fmt::format("the variable {} cannot be shared: {}", variable.name, found.error().what)};
}

Result<std::map<std::string, uint64_t>> global_addresses(const Driver& driver,
                                                         const Clone::Source& source) {
  std::map<std::string, uint64_t> addresses;
  for (const cubin::Variable& variable : source.summary.variables) {
    if (variable.kind != cubin::Variable::Kind::kGlobal) continue;
    WL_ASSIGN(const CUdeviceptr address, address_of(driver, source.original, variable));
    if (address != 0) addresses[variable.name] = address;
  }
  return addresses;
}

}  // namespace

void RetiredModules::add(CUmodule module) {
  const std::lock_guard lock(mutex_);
  modules_.push_back(module);
}

void RetiredModules::unload_all(const Driver& driver) {
  std::unique_lock lock(mutex_);
  const std::vector<CUmodule> modules = std::exchange(modules_, {});
  lock.unlock();
  for (CUmodule module : modules) driver.cuModuleUnload(module);
}

Result<std::shared_ptr<Clone>> Clone::load(const Driver& driver, const Rewriter& rewriter,
                                           const Source& source,
                                           const std::shared_ptr<RetiredModules>& retired) {
  WL_ASSIGN(const auto addresses, global_addresses(driver, source));

  const ModuleRegistry::OwnLoad own;
  retired->unload_all(driver);
  const auto attempt = [&](ByteView unbound) -> Result<std::shared_ptr<Clone>> {
    WL_ASSIGN(const Bytes cubin, rewriter.bind(unbound, addresses));
    auto clone = std::make_shared<Clone>(driver, retired);
    WL_TRY(clone->load_module(cubin, source));
    return clone;
  };
  if (source.summary.kernels.size() <= 1) return attempt(source.rewritten.cubin);

  // Alone if that can be done, because the driver and CUPTI keep copies of what is loaded.
  const Result<Bytes> isolated = rewriter.isolate(source.rewritten.cubin, source.name);
  Result<std::shared_ptr<Clone>> alone = isolated.ok() ? attempt(*isolated) : isolated.error();
  if (alone.ok()) return alone;
  WL_ASSIGN(auto whole, attempt(source.rewritten.cubin));
  whole->why_whole_ = (isolated.ok() ? "it did not load alone: " : "") + alone.error().what;
  return whole;
}

Status Clone::load_module(ByteView cubin, const Source& source) {
  CUmodule module = nullptr;
  WL_TRY(WL_CUDA(driver_, cuModuleLoadData, &module, cubin.data()));
  module_ = module;
  WL_TRY(WL_CUDA(driver_, cuModuleGetFunction, &function_, module_, source.name.c_str()));
  WL_TRY(WL_CUDA(driver_, cuFuncLoad, function_));
  WL_TRY(read_layout(source.rewritten));
  return find_constants(source);
}

Clone::~Clone() {
  if (module_) retired_->add(module_);
}

Status Clone::read_layout(const rewrite::Rewritten& rewritten) {
  key_ = rewritten.key;
  layout_.control_offset = rewritten.control_offset;
  layout_.fields.resize(rewritten.parameter_count);
  for (size_t i = 0; i < layout_.fields.size(); ++i) {
    ParameterLayout::Field& field = layout_.fields[i];
    WL_TRY(WL_CUDA(driver_, cuFuncGetParamInfo, function_, i, &field.offset, &field.size));
  }
  return {};
}

Status Clone::find_constants(const Source& source) {
  std::vector<ConstantCopy> copies;
  for (const cubin::Variable& variable : source.summary.variables) {
    if (variable.kind != cubin::Variable::Kind::kConstant) continue;
    WL_ASSIGN(const CUdeviceptr from, address_of(driver_, source.original, variable));
    WL_ASSIGN(const CUdeviceptr to, address_of(driver_, module_, variable));
    if (variable.size > 0 && from != 0 && to != 0) copies.push_back({to, from, variable.size});
  }
  std::ranges::sort(copies, {}, &ConstantCopy::from);
  for (const ConstantCopy& copy : copies) {
    ConstantCopy* last = constants_.empty() ? nullptr : &constants_.back();
    if (last && last->from + last->bytes == copy.from && last->to + last->bytes == copy.to) {
      last->bytes += copy.bytes;
    } else {
      constants_.push_back(copy);
    }
  }
  return {};
}

Result<std::unique_ptr<Arguments>> Clone::arguments(void** pointers, void** extra,
                                                    CUdeviceptr control) const {
  return Arguments::copy(layout_, pointers, extra, {rewrite::DeviceAddress{control}, key_});
}

Status Clone::stand_in_for(CUfunction original, std::optional<CUfunc_cache> cache_config,
                           const LaunchConfig& config) const {
  if (cache_config) WL_TRY(WL_CUDA(driver_, cuFuncSetCacheConfig, function_, *cache_config));
  for (const CUfunction_attribute attribute : kSettableAttributes) {
    int wanted = 0;
    int present = 0;
    // Older devices lack some attributes, and those fixed at compile time cannot be set.
    if (driver_.cuFuncGetAttribute(&wanted, attribute, original) != CUDA_SUCCESS) continue;
    WL_TRY(WL_CUDA(driver_, cuFuncGetAttribute, &present, attribute, function_));
    if (present == wanted) continue;
    WL_TRY(WL_CUDA(driver_, cuFuncSetAttribute, function_, attribute, wanted));
  }
  int max_threads = 0;
  WL_TRY(WL_CUDA(driver_, cuFuncGetAttribute, &max_threads, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK,
                 function_));
  if (config.block_threads() > static_cast<uint32_t>(max_threads)) {
    return Error{fmt::format("with probes it allows {} threads in a block, not {}", max_threads,
                             config.block_threads())};
  }
  return config.cooperative ? check_cooperative_fit(config) : Status{};
}

Status Clone::check_cooperative_fit(const LaunchConfig& config) const {
  CUdevice device = 0;
  int multiprocessors = 0;
  int blocks_each = 0;
  WL_TRY(WL_CUDA(driver_, cuCtxGetDevice, &device));
  WL_TRY(WL_CUDA(driver_, cuDeviceGetAttribute, &multiprocessors,
                 CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, device));
  WL_TRY(WL_CUDA(driver_, cuOccupancyMaxActiveBlocksPerMultiprocessor, &blocks_each, function_,
                 static_cast<int>(config.block_threads()), config.dynamic_shared_bytes));
  const uint64_t resident = static_cast<uint64_t>(blocks_each) * multiprocessors;
  if (config.ctas() <= resident) return {};
  return Error{fmt::format("with probes only {} of its {} cooperating blocks fit on the device",
                           resident, config.ctas())};
}

Status Clone::copy_constants(CUstream stream) const {
  for (const ConstantCopy& copy : constants_) {
    WL_TRY(WL_CUDA(driver_, cuMemcpyDtoDAsync, copy.to, copy.from, copy.bytes, stream));
  }
  return {};
}

bool Clone::copies_constants_from(const AddressRange& range) const {
  return std::ranges::any_of(constants_, [&](const ConstantCopy& copy) {
    return range.begin < copy.from + copy.bytes && copy.from < range.end;
  });
}

}  // namespace warplens::runtime

#include "runtime/module_registry.h"

#include <algorithm>
#include <cstring>

namespace warplens::runtime {
namespace {

thread_local bool loading_own_module = false;

uint32_t count_parameters(const Driver& driver, CUfunction function) {
  uint32_t count = 0;
  size_t offset = 0;
  size_t size = 0;
  while (driver.cuFuncGetParamInfo(function, count, &offset, &size) == CUDA_SUCCESS) ++count;
  return count;
}

/// Keeps the items that pass, unless none does: then the test has told us nothing.
template <typename Items, typename Test>
void prefer(Items& items, Test test) {
  if (std::ranges::any_of(items, test)) std::erase_if(items, std::not_fn(test));
}

}  // namespace

const Result<cubin::ModuleSummary>& Image::summary(const Rewriter& rewriter) const {
  const std::lock_guard lock(mutex_);
  if (!summary_) summary_ = rewriter.summarize(cubin_);
  return *summary_;
}

ModuleRegistry::OwnLoad::OwnLoad() { loading_own_module = true; }
ModuleRegistry::OwnLoad::~OwnLoad() { loading_own_module = false; }

void ModuleRegistry::add(CUcontext context, uint32_t id, ByteView cubin) {
  if (loading_own_module) return;
  Entry entry{std::make_shared<Image>(id, cubin), context, std::this_thread::get_id()};
  const std::lock_guard lock(mutex_);
  entries_.emplace(Moment{loads_++}, std::move(entry));
}

void ModuleRegistry::remove(CUcontext context, uint32_t id) {
  const std::lock_guard lock(mutex_);
  std::erase_if(entries_, [&](const auto& item) {
    return item.second.context == context && item.second.image->id() == id;
  });
}

void ModuleRegistry::remove_context(CUcontext context) {
  const std::lock_guard lock(mutex_);
  std::erase_if(entries_, [context](const auto& item) { return item.second.context == context; });
}

bool ModuleRegistry::loaded_since(Moment start) const {
  if (now() == start) return false;
  const std::lock_guard lock(mutex_);
  return std::any_of(entries_.lower_bound(start), entries_.end(), [](const auto& item) {
    return item.second.loader == std::this_thread::get_id();
  });
}

std::vector<ModuleRegistry::Entry*> ModuleRegistry::loads_since(Moment start) {
  std::vector<Entry*> loads;
  for (auto item = entries_.lower_bound(start); item != entries_.end(); ++item) {
    if (item->second.loader == std::this_thread::get_id()) loads.push_back(&item->second);
  }
  return loads;
}

void ModuleRegistry::pair(Moment start, CUmodule module) {
  const std::lock_guard lock(mutex_);
  const std::vector<Entry*> loads = loads_since(start);
  if (loads.size() == 1) loads[0]->module = module;
}

void ModuleRegistry::pair(Moment start, CUlibrary library) {
  const std::lock_guard lock(mutex_);
  const std::vector<Entry*> loads = loads_since(start);
  // A library has one module in each context; two in one context cannot both be its own.
  for (Entry* load : loads) {
    if (std::ranges::count(loads, load->context, &Entry::context) == 1) load->library = library;
  }
}

std::shared_ptr<const Image> ModuleRegistry::find_paired(CUmodule module) const {
  const std::lock_guard lock(mutex_);
  for (auto item = entries_.rbegin(); item != entries_.rend(); ++item) {
    if (item->second.module == module) return item->second.image;
  }
  return nullptr;
}

const cubin::KernelSummary* ModuleRegistry::kernel_in(const Image& image,
                                                      const std::string& name) const {
  const ByteView bytes = image.cubin();
  if (!::memmem(bytes.data(), bytes.size(), name.data(), name.size())) return nullptr;
  const auto& summary = image.summary(rewriter_);
  if (!summary.ok()) return nullptr;
  const auto kernel = std::ranges::find(summary->kernels, name, &cubin::KernelSummary::name);
  return kernel == summary->kernels.end() ? nullptr : &*kernel;
}

ModuleRegistry::Candidates ModuleRegistry::unpaired_with(const Kernel& kernel) const {
  Candidates candidates;
  {
    const std::lock_guard lock(mutex_);
    for (const auto& [moment, entry] : entries_) {
      if (entry.context == kernel.context && !entry.module) candidates.emplace_back(moment, entry);
    }
  }
  std::erase_if(candidates,
                [&](const auto& item) { return !kernel_in(*item.second.image, kernel.mangled); });
  return candidates;
}

void ModuleRegistry::narrow_by_library(Candidates& candidates, const Kernel& kernel) const {
  for (auto& [moment, entry] : candidates) {
    if (entry.library) driver_.cuLibraryGetModule(&entry.module, entry.library);
  }
  std::erase_if(candidates, [&](const auto& item) {
    return item.second.module && item.second.module != kernel.module;
  });
  prefer(candidates, [&](const auto& item) { return item.second.module == kernel.module; });
}

void ModuleRegistry::narrow_by_fingerprint(Candidates& candidates, const Kernel& kernel) const {
  const uint32_t parameters = count_parameters(driver_, kernel.function);
  prefer(candidates, [&](const auto& item) {
    const cubin::KernelSummary& summary = *kernel_in(*item.second.image, kernel.mangled);
    return summary.registers == kernel.registers && summary.parameter_count == parameters;
  });
  unsigned kernels = 0;
  if (driver_.cuModuleGetFunctionCount(&kernels, kernel.module) != CUDA_SUCCESS) return;
  prefer(candidates, [&](const auto& item) {
    return item.second.image->summary(rewriter_)->kernels.size() == kernels;
  });
}

Result<ModuleRegistry::Match> ModuleRegistry::find(const Kernel& kernel) {
  if (const std::shared_ptr<const Image> paired = find_paired(kernel.module)) {
    WL_TRY(paired->summary(rewriter_));
    if (kernel_in(*paired, kernel.mangled)) return Match{paired};
  }
  Candidates candidates = unpaired_with(kernel);
  if (candidates.size() > 1) narrow_by_library(candidates, kernel);
  if (candidates.size() > 1) narrow_by_fingerprint(candidates, kernel);
  if (candidates.empty()) return Error{"CUPTI showed no cubin that holds it"};

  const auto& [moment, first] = candidates.front();
  for (const auto& other : candidates) {
    if (!std::ranges::equal(other.second.image->cubin(), first.image->cubin())) {
      return Error{"several cubins hold a kernel of this name, and they cannot be told apart",
                   "set CUDA_MODULE_LOADING=LAZY"};
    }
  }
  if (candidates.size() > 1) return Match{first.image, true};
  const std::lock_guard lock(mutex_);
  if (const auto entry = entries_.find(moment); entry != entries_.end()) {
    entry->second.module = kernel.module;
  }
  return Match{first.image};
}

}  // namespace warplens::runtime

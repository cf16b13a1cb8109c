#include "runtime/clone_store.h"

#include "cubin/elf_file.h"
#include "runtime/threads.h"

namespace warplens::runtime {
namespace {

// What counts as a small module: a program's own, and not a library's with hundreds of kernels.
constexpr size_t kSmallCubinBytes = 256 << 10;
constexpr size_t kSmallKernelCount = 32;
constexpr uint64_t kSmallVariableBytes = 1 << 20;

bool is_small(const Image& image, const Rewriter& rewriter) {
  if (image.cubin().size() > kSmallCubinBytes) return false;
  const auto& summary = image.summary(rewriter);
  if (!summary.ok()) return false;
  uint64_t variable_bytes = 0;
  for (const cubin::Variable& variable : summary->variables) {
    // Every clone allocates these again.
    if (variable.has_initial_bytes) variable_bytes += variable.size;
  }
  return summary->kernels.size() <= kSmallKernelCount && variable_bytes <= kSmallVariableBytes;
}

/// In a module that declares dynamic shared memory, any kernel may have this section. A wrong
/// answer only moves the rewriting to another moment.
bool may_use_shared(const Image& image, const std::string& kernel) {
  const auto elf = cubin::ElfFile::parse(image.cubin());
  return elf.ok() && elf->find_section(".nv.shared." + kernel).has_value();
}

/// A bug in the rewriter costs one kernel's trace, and is recorded like any other reason.
template <typename Step>
auto or_error(Step step) -> decltype(step()) {
  try {
    return step();
  } catch (const std::exception& error) {
    return Error{error.what()};
  }
}

}  // namespace

std::shared_ptr<CloneStore::Entry> CloneStore::entry_for(const Kernel& kernel) {
  {
    const std::lock_guard lock(mutex_);
    const auto found = entries_.find({kernel.module, kernel.mangled});
    if (found != entries_.end()) return found->second;
  }
  return entry_for(kernel, kernel.mangled, or_error([&] { return modules_.find(kernel); }));
}

std::shared_ptr<CloneStore::Entry> CloneStore::entry_for(const Kernel& neighbour,
                                                         const std::string& name,
                                                         Result<ModuleRegistry::Match> match) {
  // NOLINTNEXTLINE(modernize-make-shared): Clang before 16 cannot make an aggregate with it.
  std::shared_ptr<Entry> entry(
      new Entry{neighbour.context, neighbour.module, name, std::move(match)});
  const std::lock_guard lock(mutex_);
  return entries_.try_emplace({neighbour.module, name}, entry).first->second;
}

std::shared_ptr<const Preparation> CloneStore::prepare(const Kernel& kernel) {
  return complete(*entry_for(kernel), kernel.interest);
}

void CloneStore::prepare_neighbours(const Kernel& kernel, const KernelCatalog& catalog) {
  if (kernel.interest == Interest::kTrace) entry_for(kernel);  // Pairs the module if need be.
  const std::shared_ptr<const Image> image = modules_.find_paired(kernel.module);
  if (!image || !is_small(*image, rewriter_)) return;
  if (const std::lock_guard lock(mutex_);
      !images_visited_.emplace(kernel.context, image->id()).second) {
    return;
  }

  std::vector<std::shared_ptr<Entry>> selected;
  for (const cubin::KernelSummary& neighbour : image->summary(rewriter_)->kernels) {
    if (!catalog.matches_filter(neighbour.name)) continue;
    if (catalog.checks_only_shared_memory() && !may_use_shared(*image, neighbour.name)) continue;
    selected.push_back(entry_for(kernel, neighbour.name, ModuleRegistry::Match{image}));
  }
  std::vector<std::jthread> rewriters;
  rewriters.reserve(selected.size());
  for (const auto& entry : selected) {
    rewriters.push_back(start_thread("warplens-sass", [this, entry] {
      const std::lock_guard lock(entry->mutex);
      if (!entry->preparation) rewrite(*entry);
    }));
  }
  rewriters.clear();
  for (const auto& entry : selected) complete(*entry, Interest::kTrace);
}

void CloneStore::rewrite(Entry& entry) const {
  if (entry.rewritten) return;
  entry.rewritten = or_error([&]() -> Result<rewrite::Rewritten> {
    WL_TRY(rewriter_.ready());
    WL_TRY(entry.match);
    return rewriter_.rewrite(entry.match->image->cubin(), entry.name);
  });
}

std::shared_ptr<const Preparation> CloneStore::complete(Entry& entry, Interest interest) {
  const std::lock_guard lock(entry.mutex);
  if (entry.preparation) return entry.preparation;
  Preparation preparation;
  if (entry.match.ok()) preparation.image = entry.match->image;
  if (interest == Interest::kTrace) {
    const Status loaded = or_error([&] { return load(entry, preparation); });
    if (!loaded.ok()) preparation.failure = loaded.error().message();
    entry.rewritten.reset();
  }
  if (!preparation.checksum) {
    const Status summed = or_error([&] { return add_checksum(entry, preparation); });
    if (!summed.ok() && preparation.failure.empty()) preparation.failure = summed.error().message();
  }
  if (interest == Interest::kTrace && !preparation.sites) add_empty_sites(entry, preparation);
  entry.preparation = std::make_shared<Preparation>(std::move(preparation));
  return entry.preparation;
}

Status CloneStore::load(Entry& entry, Preparation& preparation) {
  rewrite(entry);
  WL_TRY(*entry.rewritten);
  rewrite::Rewritten& rewritten = **entry.rewritten;
  preparation.sites = std::make_shared<rewrite::SiteTable>(std::move(rewritten.sites));
  preparation.checksum = preparation.sites->kernel->checksum;

  const auto& summary = preparation.image->summary(rewriter_);
  WL_TRY(summary);
  std::unique_lock lock(mutex_);
  const std::shared_ptr<RetiredModules> retired =
      retired_.try_emplace(entry.context, std::make_shared<RetiredModules>()).first->second;
  lock.unlock();
  before_load_(entry.context, entry.name);
  WL_ASSIGN(
      preparation.clone,
      Clone::load(driver_, rewriter_, {entry.module, *summary, entry.name, rewritten}, retired));
  return {};
}

Status CloneStore::add_checksum(const Entry& entry, Preparation& preparation) const {
  WL_TRY(entry.match);
  WL_ASSIGN(preparation.checksum, rewriter_.checksum(preparation.image->cubin(), entry.name));
  return {};
}

void CloneStore::add_empty_sites(const Entry& entry, Preparation& preparation) const {
  trace::KernelInfo info{.mangled_name = entry.name,
                         .checksum = preparation.checksum.value_or(0),
                         .modes = modes_,
                         .functions = {entry.name}};
  if (preparation.image) {
    const auto& summary = preparation.image->summary(rewriter_);
    if (summary.ok()) info.sm_family = summary->sm;
  }
  preparation.sites = std::make_shared<rewrite::SiteTable>(
      rewrite::SiteTable{std::make_shared<trace::KernelInfo>(std::move(info))});
}

void CloneStore::forget_image(CUcontext context, uint32_t id) {
  const std::lock_guard lock(mutex_);
  images_visited_.erase({context, id});
  // An entry that is not sure of its image may be the one that is going.
  std::erase_if(entries_, [&](const auto& item) {
    if (item.second->context != context) return false;
    const Result<ModuleRegistry::Match>& match = item.second->match;
    return !match.ok() || match->is_twin || match->image->id() == id;
  });
}

void CloneStore::forget_context(CUcontext context) {
  const std::lock_guard lock(mutex_);
  std::erase_if(entries_, [context](const auto& item) { return item.second->context == context; });
  std::erase_if(images_visited_, [context](const auto& item) { return item.first == context; });
  retired_.erase(context);
}

}  // namespace warplens::runtime

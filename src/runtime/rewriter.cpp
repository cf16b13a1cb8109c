#include "runtime/rewriter.h"

#include <mutex>
#include <optional>

#include "cubin/isolate.h"
#include "runtime/disassembly_cache.h"
#include "sass/resident_disassembler.h"
#include "support/cuda_tools.h"

namespace warplens::runtime {
namespace {

class SassRewriter final : public Rewriter {
 public:
  explicit SassRewriter(const trace::Settings& settings)
      : plan_{settings.probed_modes(), settings.selection, settings.delays, settings.timeline} {
    std::error_code unusable;
    if (!settings.cache_dir.empty()) {
      cache_folder_ = std::filesystem::absolute(settings.cache_dir, unusable);
    }
  }

  Status ready() const override {
    WL_TRY(disassembler());
    return {};
  }

  Result<cubin::ModuleSummary> summarize(ByteView cubin) const override {
    return cubin::summarize(cubin);
  }

  Result<uint64_t> checksum(ByteView cubin, std::string_view kernel) const override {
    WL_TRY(ready());
    return rewrite::checksum_kernel(cubin, kernel, *disassembler());
  }

  Result<rewrite::Rewritten> rewrite(ByteView cubin, std::string_view kernel) const override {
    WL_TRY(ready());
    return rewrite::rewrite_kernel(cubin, kernel, plan_, *disassembler());
  }

  Result<Bytes> isolate(ByteView cubin, std::string_view kernel) const override {
    return cubin::isolate_kernel(cubin, kernel);
  }

  Result<Bytes> bind(ByteView cubin,
                     const std::map<std::string, uint64_t>& addresses) const override {
    return cubin::bind_variables(cubin, addresses);
  }

 private:
  const Result<sass::Disassembler>& disassembler() const {
    const std::lock_guard lock(mutex_);
    if (!disassembler_) disassembler_ = find_disassembler();
    return *disassembler_;
  }

  Result<sass::Disassembler> find_disassembler() const {
    WL_ASSIGN(const std::filesystem::path tool, find_nvdisasm());
    sass::Disassembler resident = sass::resident_nvdisasm(
        {tool, own_binary().parent_path() / sass::kServerLibraryName}, sass::nvdisasm_at(tool));
    if (cache_folder_.empty()) return resident;
    return with_disk_cache(std::move(resident),
                           {cache_folder_, WARPLENS_VERSION " " + identity_of(tool)});
  }

  const rewrite::ProbePlan plan_;
  std::filesystem::path cache_folder_;
  mutable std::mutex mutex_;
  mutable std::optional<Result<sass::Disassembler>> disassembler_;
};

}  // namespace

std::unique_ptr<Rewriter> make_rewriter(const trace::Settings& settings) {
  return std::make_unique<SassRewriter>(settings);
}

}  // namespace warplens::runtime

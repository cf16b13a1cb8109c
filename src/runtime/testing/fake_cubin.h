// Made-up cubins, as text, and a rewriter for them. One statement to a line:
//
//   variant 7        what its kernels store, which tells cubins apart
//   kernel NAME 16   with its register count
//   global NAME      also `constant NAME`, and `hidden NAME`, which the driver will not show
//   array NAME       a large global with no initial value; `table NAME` has one
//   probes           added by the rewriter, like `bound NAME ADDRESS`
#pragma once

#include <atomic>
#include <map>
#include <string>

#include "runtime/rewriter.h"

namespace warplens::runtime::fake {

/// Every kernel takes (uint32_t* out, uint32_t records_per_warp).
inline constexpr uint32_t kControlOffset = 16;
inline constexpr uint32_t kKey = 0xc0ffee;

// The two probes: one with no payload, and one with a register.
inline constexpr uint32_t kBareSite = 0;
inline constexpr uint32_t kRegisterSite = 1;
inline constexpr uint32_t kRegisterRecordBytes = 16 + 4 * trace::kLanes;

struct Cubin {
  static Cubin parse(const std::string& text);

  cubin::ModuleSummary summary{.sm = 90};
  uint32_t variant = 0;
  bool has_probes = false;
  bool is_isolated = false;
  std::string hidden;
  std::map<std::string, uint64_t> bound;
};

rewrite::SiteTable site_table(const std::string& kernel, const Cubin& cubin);

/// It refuses kernels named "unrewritable", throws on those named "buggy", and cannot isolate those
/// named "inseparable". A kernel's checksum is its cubin's variant.
class FakeRewriter final : public Rewriter {
 public:
  explicit FakeRewriter(std::atomic<int>& rewrites) : rewrites_(rewrites) {}

  Status ready() const override { return {}; }
  Result<cubin::ModuleSummary> summarize(ByteView cubin) const override;
  Result<uint64_t> checksum(ByteView cubin, std::string_view kernel) const override;
  Result<rewrite::Rewritten> rewrite(ByteView cubin, std::string_view kernel) const override;
  Result<Bytes> isolate(ByteView cubin, std::string_view kernel) const override;
  Result<Bytes> bind(ByteView cubin,
                     const std::map<std::string, uint64_t>& addresses) const override;

 private:
  std::atomic<int>& rewrites_;
};

}  // namespace warplens::runtime::fake

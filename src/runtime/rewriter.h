// All that the runtime knows about machine code, so that tests can run it on made-up cubins.
#pragma once

#include <map>
#include <memory>
#include <string>

#include "cubin/module.h"
#include "rewrite/rewrite.h"
#include "trace/settings.h"

namespace warplens::runtime {

/// Any thread may call any method.
class Rewriter {
 public:
  virtual ~Rewriter() = default;

  /// Fails when no kernel at all can be rewritten or checksummed.
  virtual Status ready() const = 0;

  virtual Result<cubin::ModuleSummary> summarize(ByteView cubin) const = 0;
  virtual Result<uint64_t> checksum(ByteView cubin, std::string_view kernel) const = 0;
  virtual Result<rewrite::Rewritten> rewrite(ByteView cubin, std::string_view kernel) const = 0;
  virtual Result<Bytes> isolate(ByteView cubin, std::string_view kernel) const = 0;
  virtual Result<Bytes> bind(ByteView cubin,
                             const std::map<std::string, uint64_t>& addresses) const = 0;
};

/// The real one: nvdisasm, looked for on first use, behind the disk cache.
std::unique_ptr<Rewriter> make_rewriter(const trace::Settings& settings);

}  // namespace warplens::runtime

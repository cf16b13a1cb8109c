// Any bytes as a cubin, through the whole rewriter.
#include <fmt/core.h>

#include "cubin/isolate.h"
#include "cubin/module.h"
#include "rewrite/rewrite.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace warplens;
  const ByteView image(data, size);
  const auto summary = cubin::summarize(image);
  if (!summary.ok()) return 0;

  std::map<std::string, uint64_t> addresses;
  for (const cubin::Variable& variable : summary->variables) addresses[variable.name] = 0x1000;
  static_cast<void>(cubin::bind_variables(image, addresses));

  const auto all_nops = [](const sass::Arch& arch, ByteView code) -> Result<std::string> {
    std::string listing = fmt::format("/*0*/ LDC R1, c[0x0][{:#x}] ;\n", arch.stack_top_offset);
    for (size_t pc = 16; pc < code.size(); pc += 16) listing += fmt::format("/*{:x}*/ NOP;\n", pc);
    return listing;
  };
  if (summary->kernels.empty()) return 0;
  static_cast<void>(cubin::isolate_kernel(image, summary->kernels.back().name));
  static_cast<void>(rewrite::rewrite_kernel(image, summary->kernels.back().name, {}, all_nops));
  return 0;
}

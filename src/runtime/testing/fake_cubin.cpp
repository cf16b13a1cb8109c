#include "runtime/testing/fake_cubin.h"

#include <sstream>

namespace warplens::runtime::fake {
namespace {

std::string text_of(ByteView cubin) { return {cubin.begin(), cubin.end()}; }
Bytes bytes_from(const std::string& text) { return {text.begin(), text.end()}; }

}  // namespace

Cubin Cubin::parse(const std::string& text) {
  using Kind = cubin::Variable::Kind;
  Cubin cubin;
  std::istringstream words(text);
  for (std::string word, name; words >> word;) {
    if (word == "sm") {
      words >> cubin.summary.sm;
    } else if (word == "variant") {
      words >> cubin.variant;
    } else if (word == "probes") {
      cubin.has_probes = true;
    } else if (word == "isolated") {
      cubin.is_isolated = true;
    } else if (word == "kernel" && words >> name) {
      words >> cubin.summary.kernels.emplace_back(cubin::KernelSummary{name, 0, 2, 12}).registers;
    } else if (word == "bound" && words >> name) {
      words >> cubin.bound[name];
    } else if ((word == "array" || word == "table") && words >> name) {
      cubin.summary.variables.push_back(
          {.name = name, .size = 1 << 30, .has_initial_bytes = word == "table"});
    } else if (words >> name) {
      cubin.summary.variables.push_back(
          {name, word == "constant" ? Kind::kConstant : Kind::kGlobal, sizeof(uint32_t)});
      if (word == "hidden") cubin.hidden = name;
    }
  }
  return cubin;
}

rewrite::SiteTable site_table(const std::string& kernel, const Cubin& cubin) {
  using trace::Mode;
  trace::KernelInfo info{
      .mangled_name = kernel,
      .checksum = cubin.variant,
      .sm_family = cubin.summary.sm,
      .modes = {Mode::kOpcodeOnly, Mode::kRegTrace},
      .instructions = {{.pc = 0, .sass = kernel == "clocked" ? "CS2R R4, SR_CLOCKLO ;" : "NOP ;"},
                       {.pc = 16, .sass = "MOV R0, 1 ;", .regs = {0}}},
      .sites = {{.mode = Mode::kOpcodeOnly},
                {.mode = Mode::kRegTrace, .opcode_id = 1, .pc = 16, .regs = {0}}},
      .functions = {kernel},
      .selection = {.end_clusters = kernel == "sampled" ? 4U : 0U}};
  return {std::make_shared<trace::KernelInfo>(std::move(info)),
          {{.record_bytes = sizeof(rewrite::RecordHeader), .records = {{.site = kBareSite}}},
           {.record_bytes = kRegisterRecordBytes,
            .lane_values = 1,
            .records = {{.site = kRegisterSite, .lanes = {0}}}}}};
}

Result<cubin::ModuleSummary> FakeRewriter::summarize(ByteView cubin) const {
  return Cubin::parse(text_of(cubin)).summary;
}

Result<uint64_t> FakeRewriter::checksum(ByteView cubin, std::string_view) const {
  return uint64_t{Cubin::parse(text_of(cubin)).variant};
}

Result<rewrite::Rewritten> FakeRewriter::rewrite(ByteView cubin, std::string_view kernel) const {
  ++rewrites_;
  if (kernel == "unrewritable") return Error{"it has an odd instruction"};
  ensure(kernel != "buggy", "no kernel is buggy");
  return rewrite::Rewritten{.cubin = bytes_from(text_of(cubin) + " probes"),
                            .sites = site_table(std::string(kernel), Cubin::parse(text_of(cubin))),
                            .parameter_count = 2,
                            .control_offset = kControlOffset,
                            .key = kKey};
}

Result<Bytes> FakeRewriter::isolate(ByteView cubin, std::string_view kernel) const {
  if (kernel == "inseparable") return Error{"it has pointers to functions"};
  return bytes_from(text_of(cubin) + " isolated");
}

Result<Bytes> FakeRewriter::bind(ByteView cubin,
                                 const std::map<std::string, uint64_t>& addresses) const {
  std::string text = text_of(cubin);
  for (const auto& [name, address] : addresses) {
    text += " bound " + name + " " + std::to_string(address);
  }
  return bytes_from(text + '\0');  // The driver is given no size.
}

}  // namespace warplens::runtime::fake

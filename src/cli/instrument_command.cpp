#include <fmt/format.h>

#include <algorithm>

#include "cli/commands.h"
#include "cli/root_command.h"
#include "cli/setters.h"
#include "cubin/module.h"
#include "rewrite/rewrite.h"
#include "support/cuda_tools.h"
#include "support/demangle.h"
#include "support/files.h"
#include "support/progress.h"
#include "support/text.h"
#include "trace/settings.h"

namespace warplens::cli {
namespace {

struct InstrumentOptions {
  std::string cubin;
  std::string modes;
  std::string kernel_filters;
  std::string output;
};

constexpr size_t kKernelsToList = 5;

Result<std::vector<std::string>> select_kernels(ByteView cubin, const InstrumentOptions& options) {
  const auto module = cubin::summarize(cubin);
  if (!module.ok()) return Error{options.cubin + ": " + module.error().what, module.error().hint};
  if (module->kernels.empty()) return Error{options.cubin + " holds no kernel"};

  const auto pieces = split_list(options.kernel_filters, ',');
  const std::vector<std::string> filters(pieces.begin(), pieces.end());
  std::vector<std::string> selected, examples;
  for (const cubin::KernelSummary& kernel : module->kernels) {
    const std::string readable = demangle(kernel.name);
    if (trace::selects(filters, kernel.name, readable)) selected.push_back(kernel.name);
    if (examples.size() < kKernelsToList) examples.push_back(readable);
  }
  if (!selected.empty()) return selected;
  const size_t unlisted = module->kernels.size() - examples.size();
  return Error{fmt::format("no kernel in {} matches '{}'", options.cubin, options.kernel_filters),
               fmt::format("it has {}{}", fmt::join(examples, "; "),
                           unlisted > 0 ? fmt::format(" and {} more", unlisted) : "")};
}

std::string describe(const std::string& kernel, const Result<rewrite::Rewritten>& outcome) {
  const std::string name = printable(demangle(kernel));
  if (!outcome.ok()) {
    return fmt::format("{}: left native: {}\n", name, printable(outcome.error().message()));
  }
  const trace::KernelInfo& info = *outcome->sites.kernel;
  std::string text = fmt::format("{}: {} probes on {} instructions\n", name,
                                 outcome->sites.probes.size(), info.instructions.size());
  for (const std::string& note : info.notes) text += fmt::format("  note: {}\n", printable(note));
  return text;
}

/// Rewrites `cubin` in place, and returns how many kernels got probes.
size_t rewrite_all(Bytes& cubin, const std::vector<std::string>& kernels, trace::ModeSet modes,
                   const sass::Disassembler& disassembler, std::string& report) {
  Progress progress("Rewriting", "kernels");
  size_t rewritten = 0;
  for (size_t i = 0; i < kernels.size(); ++i) {
    progress.update(i, static_cast<double>(i) / static_cast<double>(kernels.size()));
    auto outcome = rewrite::rewrite_kernel(cubin, kernels[i], {modes}, disassembler);
    report += describe(kernels[i], outcome);
    if (!outcome.ok()) continue;
    cubin = std::move(outcome->cubin);
    ++rewritten;
  }
  return rewritten;
}

Status instrument(const InstrumentOptions& options, trace::ModeSet modes) {
  std::error_code ignored;
  if (std::filesystem::equivalent(options.cubin, options.output, ignored)) {
    return Error{"writing " + options.output + " would overwrite the input", "choose another name"};
  }
  WL_ASSIGN(Bytes cubin, read_file(options.cubin, cubin::kMaxCubinBytes));
  WL_ASSIGN(const auto kernels, select_kernels(cubin, options));
  WL_ASSIGN(const auto nvdisasm, find_nvdisasm());
  std::string report;
  const size_t rewritten = rewrite_all(cubin, kernels, modes, sass::nvdisasm_at(nvdisasm), report);
  fmt::print("{}", report);
  if (rewritten == 0) return Error{"no kernel could be rewritten"};
  WL_TRY(write_output_file(options.output, cubin));
  fmt::print("Rewrote {} of {} kernels into {}\n", rewritten, kernels.size(), options.output);
  return {};
}

int run_instrument(const InstrumentOptions& options) {
  const auto modes = trace::parse_modes(options.modes);
  if (!modes.ok()) return fail(modes.error(), kExitUsage);
  if (modes->empty())
    return fail({"-i names no mode that records", "try -i reg_trace"}, kExitUsage);
  const Status done = instrument(options, *modes);
  return done.ok() ? 0 : fail(done.error());
}

}  // namespace

Command instrument_command() {
  const auto options = std::make_shared<InstrumentOptions>();
  std::vector<std::string> modes;
  modes.reserve(trace::kAllModes.size());
  for (const trace::Mode mode : trace::kAllModes) modes.emplace_back(mode_name(mode));
  return {
      .name = "instrument",
      .help = "Put probes into a cubin, with no GPU",
      .examples = {"warplens instrument kernels.cubin -i reg_trace -k gemm -o probed.cubin"},
      .options = {{.flags = "CUBIN",
                   .value_name = "FILE",
                   .help = "The cubin to read",
                   .set = if_file(text_setter(options->cubin)),
                   .is_required = true},
                  {.flags = "-i,--instrument",
                   .value_name = "MODES",
                   .help = "Comma list of modes, as for trace",
                   .set = text_setter(options->modes),
                   .is_required = true,
                   .suggestions = modes},
                  {"-k,--kernel-filters", "LIST",
                   "Comma list of substrings of kernel names; every kernel by default",
                   text_setter(options->kernel_filters)},
                  {.flags = "-o,--output",
                   .value_name = "FILE",
                   .help = "The cubin to write",
                   .set = text_setter(options->output),
                   .is_required = true}},
      .refuses_repeats = true,
      .run = [=](const auto&) { return run_instrument(*options); },
  };
}

}  // namespace warplens::cli

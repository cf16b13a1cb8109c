// Fills a folder with every kind of line that warplens writes, for test_schemas.py.
#include "runtime/launch_lines.h"
#include "runtime/warp_status.h"
#include "trace/testing_race.h"

namespace warplens {
namespace {

std::string event_lines() {
  using trace::KernelEvents;
  const runtime::Kernel kernel{.mangled = "gemm", .demangled = "gemm"};
  std::string text;
  for (const auto kind : {KernelEvents::kNoStack, KernelEvents::kDedup, KernelEvents::kFull}) {
    runtime::EventLines events(kind);
    events.append(text, {.kernel = &kernel});
    if (kind == KernelEvents::kNoStack) continue;
    const auto stack = events.keep({{"train.py:9 in <module>"}, "cpython_gil"});
    events.append(text, {.kernel = &kernel, .stack = stack});
  }
  return text;
}

std::string warp_status_line() {
  const auto kernel = trace::sample_kernel();
  const analysis::hang::LiveWarp looping{.activity = analysis::hang::Activity::kLooping,
                                         .loop = {0}};
  return runtime::WarpStatus{*kernel, trace::sample_launch(), {{looping}, {1}}}.snapshot_line();
}

void write_samples(const std::filesystem::path& folder) {
  using trace::Format;
  trace::write_sample(folder / "plain.ndjson", Format::kNdjson);
  trace::write_tensors(folder / "tensors.ndjson", {});
  trace::write_tensors(folder / "tensors.wlt", {Format::kWlt});
  trace::write_race(folder / "race.ndjson", {});
  trace::write_race(folder / "race.wlt", {Format::kWlt});
  const auto old = must(trace::TraceWriter::create(folder / "compat.ndjson", trace::sample_kernel(),
                                                   trace::sample_launch(),
                                                   {.compat = trace::Compat::kRelease030}));
  write_batch(*old, trace::sample_batch());
  must(old->finish({}));
  put_file(folder / "events.jsonl", event_lines());
  put_file(folder / "warp_status.jsonl", warp_status_line());
}

}  // namespace
}  // namespace warplens

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  warplens::write_samples(argv[1]);
}

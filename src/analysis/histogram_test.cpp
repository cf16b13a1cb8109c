#include "analysis/histogram.h"

#include <gtest/gtest.h>

#include "trace/read/testing.h"

namespace warplens::analysis {
namespace {

std::string histogram_of(std::initializer_list<uint32_t> executed) {
  trace::KernelInfo kernel{
      .instructions = {{.sass = "CS2R R2, SR_CLOCKLO ;"}, {.sass = "@!P0 LDG.E.64 R2, [R4] ;"}}};
  kernel.sites = {{.opcode_id = 0}, {.opcode_id = 1}, {.mode = trace::Mode::kRegTrace}};
  trace::RecordBatch batch;
  for (const uint32_t site : executed) batch.add({.site = site, .warp = 7}, 0);
  Histogram histogram(kernel);
  histogram.add(batch);
  const std::string closed = histogram.take_csv();
  return closed + "|" + histogram.finish();
}

TEST(Histogram, CountsFromTheOpeningReadAndKeepsAnOpenRegion) {
  EXPECT_EQ(
      histogram_of({1, 0, 2, 1, 1, 0, 1, 0}),
      "warp_id,region_id,instruction,count\n7,0,\"CS2R\",1\n7,0,\"LDG.E.64\",2\n|7,1,\"CS2R\",1\n");
  EXPECT_EQ(histogram_of({1, 1}), "|");
}

TEST(Histogram, OfCutracersTraceIsCutracersFile) {
  const std::string base = WARPLENS_SOURCE_DIR
      "/../shared/peer-traces/histogram/kernel_a9830f3880e7f980_iter0__Z7clockedPfPxi";
  if (!std::filesystem::exists(base + ".ndjson")) GTEST_SKIP() << "CUTracer's traces are not here";
  const auto reader = must(trace::TraceReader::open(base + ".ndjson"));
  trace::RecordBatch batch;
  must(reader->next(batch));
  trace::KernelInfo kernel = *reader->header().kernel;
  kernel.sites.assign(reader->sites().begin(), reader->sites().end());
  Histogram histogram(kernel);
  histogram.add(batch);
  EXPECT_EQ(histogram.finish(), file_text(base + "_hist.csv"));
}

}  // namespace
}  // namespace warplens::analysis

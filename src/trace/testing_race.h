// For tests only: a launch in mode `race`, with inlined code. testdata/v1-race.* were written from
// these values.
#pragma once

#include "trace/race_values.h"
#include "trace/testing_tensors.h"

namespace warplens::trace {

inline std::shared_ptr<const KernelInfo> race_kernel() {
  return std::make_shared<KernelInfo>(KernelInfo{
      .mangled_name = "handoff",
      .checksum = 0x123,
      .sm_family = 90,
      .modes = {Mode::kRace},
      .instructions = {{.sass = "ATOM.E.EXCH.STRONG.GPU PT, R2, desc[UR4][R2.64], R5 ;",
                        .file = 1,
                        .line = 4,
                        .inlined_at = {{1, 9}, {0, 20}}},
                       {.pc = 16,
                        .sass = "UBLKCP.G.S [UR8], [UR4], UR6 ;",
                        .file = 1,
                        .line = 10,
                        .inlined_at = {{0, 20}}},
                       {.pc = 32, .sass = "EXIT ;", .line = 21}},
      .sites = {{.mode = Mode::kRace,
                 .regs = {2, 3},
                 .uregs = {kSharedWindowValue, kSharedWindowValue + 1, kLocalWindowValue,
                           kLocalWindowValue + 1}},
                {.mode = Mode::kRace,
                 .ipoint = Ipoint::kAfter,
                 .regs = {2, 2, kPredicatesValue},
                 .uregs = {kSequenceValue}},
                {.mode = Mode::kRace, .opcode_id = 2, .pc = 32},
                {Mode::kTmaTrace, 1, 16, Ipoint::kAfter}},
      .functions = {"handoff"},
      .files = {"handoff.cu", "lock.cuh"},
      .selection = {.shared_memory_only = true},
  });
}

/// One record for each site.
inline RecordBatch race_batch() {
  const auto kernel = race_kernel();
  RecordBatch batch;
  for (uint32_t site = 0; site < 3; ++site) {
    const auto words = batch.add({site, UINT32_MAX}, kernel->sites[site].payload_words());
    std::iota(words.begin(), words.end(), site);
  }
  store_transfer(bulk_store(), batch.add({3, 1}, kTmaTransferWords).data());
  return batch;
}

inline std::filesystem::path write_race(const std::filesystem::path& path,
                                        const WriterOptions& options) {
  const auto writer = must(TraceWriter::create(path, race_kernel(), sample_launch(), options));
  write_batch(*writer, race_batch());
  must(writer->finish({}));
  return path;
}

}  // namespace warplens::trace

// For tests only: a kernel with one site of each mode, and records for it. The files in testdata/
// were written from these values.
#pragma once

#include <numeric>

#include "support/testing.h"
#include "trace/record.h"
#include "trace/writer.h"

namespace warplens::trace {

inline constexpr std::array kAllFormats{Format::kNdjson, Format::kZstd, Format::kWlt};

inline std::shared_ptr<const KernelInfo> sample_kernel() {
  return std::make_shared<KernelInfo>(KernelInfo{
      .mangled_name = "_Z5scalePf",
      .checksum = 0xabc,
      .sm_family = 90,
      .modes = {Mode::kOpcodeOnly, Mode::kRegTrace, Mode::kMemAddrTrace, Mode::kMemValueTrace},
      .instructions = {{.pc = 0,
                        .sass = "LDG.E.64 R2, desc[UR4][R6.64] ;",
                        .binary = "00ff",
                        .regs = {2, 6},
                        .uregs = {4, 5},
                        .line = 7},
                       {.pc = 0x30, .sass = "EXIT ;", .function = 1, .file = 1, .line = 9}},
      .sites =
          {{.mode = Mode::kOpcodeOnly, .opcode_id = 1, .pc = 0x30},
           {.mode = Mode::kRegTrace, .ipoint = Ipoint::kAfter, .regs = {2, 6}, .uregs = {4, 5}},
           {.mode = Mode::kMemAddrTrace, .space = MemorySpace::kGlobal},
           {.mode = Mode::kMemValueTrace,
            .ipoint = Ipoint::kAfter,
            .space = MemorySpace::kGlobal,
            .access_size = 8,
            .is_load = true},
           {.mode = Mode::kRegTrace, .opcode_id = 1, .pc = 0x30}},
      .functions = {"_Z5scalePf", "helper"},
      .files = {"scale.cu", "helper.cuh"},
      .notes = {"FOO at 0x40 is not known"},
  });
}

inline LaunchInfo sample_launch() {
  return {.unmangled_name = "scale(float*)",
          .ctx = 0x5500,
          .func_addr = 0x7f00,
          .grid_launch_id = 3,
          .grid = {4, 3, 2},
          .block = {64, 1, 1},
          .cluster = {2, 1, 1},
          .cluster_source = "launch_attribute",
          .nregs = 16,
          .shmem_static = 128,
          .shmem_dynamic = 256,
          .cubin_path = "out/scale.cubin"};
}

/// One record for each site.
inline RecordBatch sample_batch() {
  const auto kernel = sample_kernel();
  RecordBatch batch;
  const auto add = [&](uint32_t site, uint32_t mask) {
    const auto words = batch.add({site, mask, {3, 2, 1}, 47, 1'700'000'000'000'000'001},
                                 kernel->sites[site].payload_words());
    std::ranges::fill(words, 0);
    return words;
  };
  add(0, UINT32_MAX);

  auto words = add(1, UINT32_MAX);
  std::fill_n(words.begin(), kLanes, UINT32_MAX);
  std::iota(words.begin() + kLanes, words.end(), 99'999'990);

  words = add(2, 0x3);
  words[0] = 16;
  words[1] = 20;
  words[kLanes] = words[kLanes + 1] = 0x7f00;

  words = add(3, 0x5);
  words[0] = 8;
  words[2] = words[kLanes + 2] = UINT32_MAX;
  words[2 * kLanes] = 1;
  words[3 * kLanes] = 2;

  add(4, 0x80000000);
  return batch;
}

inline std::unique_ptr<TraceWriter> sample_writer(const std::filesystem::path& path,
                                                  Format format) {
  return must(TraceWriter::create(path, sample_kernel(), sample_launch(), {format}));
}

inline void write_batch(TraceWriter& writer, const RecordBatch& batch) {
  writer.write(writer.reserve(batch.heads().size()), batch);
}

inline std::filesystem::path write_sample(const std::filesystem::path& path, Format format,
                                          int batches = 1, const Outcome& outcome = {}) {
  const auto writer = sample_writer(path, format);
  for (int i = 0; i < batches; ++i) write_batch(*writer, sample_batch());
  must(writer->finish(outcome));
  return path;
}

}  // namespace warplens::trace

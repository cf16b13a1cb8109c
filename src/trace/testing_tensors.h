// For tests only: a narrowed launch with a call stack, each kind of TMA transfer, and two MMAs.
// testdata/v1-tensors.wlt was written from these values.
#pragma once

#include "trace/testing.h"
#include "trace/tma_text.h"

namespace warplens::trace {

inline constexpr auto kGlobalSpace = static_cast<uint32_t>(MemorySpace::kGlobal);
inline constexpr auto kSharedSpace = static_cast<uint32_t>(MemorySpace::kShared);

/// 64 by 128 halves of a 512 by 1024 tensor, into the shared memory of the cluster's CTA 1.
inline TmaTransfer tiled_load() {
  return {.kind = TmaKind::kTiled,
          .is_multicast = 1,
          .multicast_cta_mask = 3,
          .element_count = 8192,
          .element_bytes = 2,
          .byte_count = 16384,
          .operand_bytes = 28,
          .source = {kGlobalSpace},
          .destination = {kSharedSpace, 0x1000400, 1, 0x1000008},
          .address = 0x7f0000000000,
          .dimensions = 2,
          .coordinates = {-1, 128},
          .elements_out_of_bounds = 128,
          .map = {.global_address = 0x7f0000000000,
                  .global_dim = {512, 1024},
                  .global_strides = {1024},
                  .box_dim = {64, 128},
                  .element_strides = {1, 1},
                  .rank = 2,
                  .data_type = 6,
                  .swizzle = 3,
                  .l2_promotion = 2}};
}

inline TmaTransfer bulk_store() {
  return {.element_count = 256,
          .element_bytes = 1,
          .byte_count = 256,
          .operand_bytes = 16,
          .source = {kSharedSpace, 0x800},
          .destination = {kGlobalSpace},
          .address = 0x7f0000100000};
}

inline TmaTransfer im2col_prefetch() {
  return {.kind = TmaKind::kIm2col,
          .is_prefetch = 1,
          .source = {kGlobalSpace},
          .address = 0x7f0000200000,
          .dimensions = 3,
          .coordinates = {0, 1, 2}};
}

inline std::shared_ptr<const KernelInfo> tensor_kernel() {
  KernelInfo kernel{.mangled_name = "gemm",
                    .checksum = 0xdef,
                    .sm_family = 100,
                    .modes = {Mode::kRegTrace, Mode::kTmaTrace},
                    .functions = {"gemm"},
                    .selection = {1,
                                  7,
                                  {Category::kMma, Category::kTma},
                                  {{Mode::kTmaTrace, Ipoint::kAfter}},
                                  {{0, 0}, {4, 7}}}};
  for (const char* sass :
       {"NOP ;", "UTMALDG.2D.MULTICAST [UR8], [UR4], UR6 ;", "UBLKCP.G.S [UR8], [UR4], UR6 ;",
        "UTMAPF.L2.3D.IM2COL [UR8], [UR4], UR6 ;",
        "UTCOMMA gdesc[UR4], gdesc[UR6], tmem[UR8], tmem[UR10], idesc[UR11], tmem[UR12], UP0 ;",
        "HGMMA.64x8x16.F32 R24, R28, gdesc[UR4].tnspB, R24, UP0, gsb0 ;", "NOP ;", "EXIT ;"}) {
    const auto pc = static_cast<uint32_t>(16 * kernel.instructions.size());
    kernel.instructions.push_back({.pc = pc, .sass = sass});
  }
  for (const uint32_t id : {1, 2, 3})
    kernel.sites.push_back({Mode::kTmaTrace, id, 16 * id, Ipoint::kAfter});
  for (const uint32_t id : {4, 5}) {
    kernel.sites.push_back(
        {.mode = Mode::kRegTrace, .opcode_id = id, .pc = 16 * id, .uregs = {4, 5, 6, 7, 8, 11}});
  }
  return std::make_shared<KernelInfo>(std::move(kernel));
}

inline LaunchInfo tensor_launch() {
  return {.unmangled_name = "gemm",
          .grid = {8, 1, 1},
          .block = {128, 1, 1},
          .cpu_callstack = {"train.py:9 in <module>", "model.py:4 in forward"},
          .cpu_callstack_source = "pytorch"};
}

/// One record for each site.
inline RecordBatch tensor_batch() {
  RecordBatch batch;
  uint32_t site = 0;
  for (const TmaTransfer& transfer : {tiled_load(), bulk_store(), im2col_prefetch()}) {
    store_transfer(transfer, batch.add({site++, 1}, kTmaTransferWords).data());
  }
  constexpr std::array<uint32_t, 6> kUniforms{0x10040,    0x40004040, 0x10440,
                                              0x40004040, 0,          0x08c00480};
  for (; site < 5; ++site)
    std::ranges::copy(kUniforms, batch.add({site, 1}, kUniforms.size()).begin());
  return batch;
}

inline std::filesystem::path write_tensors(const std::filesystem::path& path,
                                           const WriterOptions& options) {
  const auto writer = must(TraceWriter::create(path, tensor_kernel(), tensor_launch(), options));
  write_batch(*writer, tensor_batch());
  must(writer->finish({}));
  return path;
}

}  // namespace warplens::trace

// For tests only: findings to build on.
#pragma once

#include "report/report.h"

namespace warplens::report {

inline Finding sample_race() {
  return {
      .kind = std::string(analysis::kind::kReadAfterWrite),
      .kernel = "void gemm<8>(float*)",
      .message = "A read of shared memory races with a TMA write",
      .advice = "wait on the mbarrier first",
      .sides = {{"TMA write",
                 {"_Z4gemmILi8EEvPf",
                  0x120,
                  "UTMALDG.2D [UR8], [UR4] ;",
                  {{"/src/tma.cuh", 7}, {"/src/gemm.cu", 40}}},
                 {1, 2, 0},
                 0,
                 0x1},
                {"read", {"_Z4gemmILi8EEvPf", 0x340, "LDS R0, [R2] ;"}, {1, 2, 0}, 5, 0x8000010f}},
      .overlap = {{"shared", 0x400, 16}},
      .last_ordered_by = {{"_Z4syncv", 0x80, "BAR.SYNC 0x0 ;", {{"/src/gemm.cu", 31}}}},
      .count = 3,
      .launch_id = 2};
}

inline Finding sample_lifetime(uint32_t warp) {
  return {.kind = std::string(analysis::kind::kTensorMemoryLifetime),
          .kernel = "tmem",
          .message = "Tensor memory is freed while a warp reads it",
          .sides = {{"read", {"tmem", 0x200, "LDTM R0, tmem[UR4] ;"}, {}, warp, ~0U},
                    {"dealloc", {"tmem", 0x300, "UTCATOMSWS.AND URZ, UR5 ;"}, {}, 0, ~0U}},
          .tensor_memory = {{0x300, 0x38, {0x200, 0x210}}}};
}

inline Finding sample_hang() {
  return {.kind = std::string(analysis::kind::kHang),
          .kernel = "stuck",
          .message = "The mbarrier has 3 of 4 arrivals",
          .advice = "initialise it for 3",
          .sides = {{"wait", {"stuck", 0x200, "SYNCS ;", {{"/src/k.cu", 20}}}, {1, 0, 0}, 4, ~0U},
                    {"init", {"stuck", 0x40, "SYNCS.EXCH ;", {{"/src/k.cu", 11}}}, {1, 0, 0}}},
          .hang = {{"missing-arrivals", {4, 5, 6, 9}}},
          .count = 2};
}

inline Report sample_report() {
  return {.findings = {sample_lifetime(4), sample_race()},
          .unchecked = {{"other()", "it ran without probes", 2}},
          .skipped = {{std::string(kGlobalMemorySkipped), 7}},
          .suppressed = {{"races.txt", 3, "kernel=old", 1}},
          .kernels = 2,
          .launches = 7,
          .command_status = 0};
}

}  // namespace warplens::report

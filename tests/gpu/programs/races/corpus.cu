// The Hopper cases of tests/corpus in one program, since a process costs far more than a case.
#include "harness.cuh"

// A racy kernel may compute anything, unless CASE_STRICT is set.
#define FAULTY(name)                                                                        \
  CASE(name##_buggy) { EXPECT(name::trial(true, 1) || env_number("CASE_STRICT", 0) == 0); } \
  CASE(name##_fixed) { EXPECT(name::trial(false, 1)); }

#define CORRECT(name)                                  \
  CASE(name##_buggy) { EXPECT(name::trial(true, 1)); } \
  CASE(name##_fixed) { EXPECT(name::trial(false, 1)); }

namespace bulk_store_reuse {
#include "../../../corpus/bulk_store_reuse.cu"
}
FAULTY(bulk_store_reuse)

namespace cp_async_wait_count {
#include "../../../corpus/cp_async_wait_count.cu"
}
FAULTY(cp_async_wait_count)

namespace dsmem_entry {
#include "../../../corpus/dsmem_entry.cu"
}
FAULTY(dsmem_entry)

namespace global_flag_no_fence {
#include "../../../corpus/global_flag_no_fence.cu"
}
FAULTY(global_flag_no_fence)

namespace mbar_wrong_parity {
#include "../../../corpus/mbar_wrong_parity.cu"
}
FAULTY(mbar_wrong_parity)

namespace named_bar_handoff {
#include "../../../corpus/named_bar_handoff.cu"
}
FAULTY(named_bar_handoff)

namespace raw_lookup_table {
#include "../../../corpus/raw_lookup_table.cu"
}
FAULTY(raw_lookup_table)

namespace slot_released_early {
#include "../../../corpus/slot_released_early.cu"
}
FAULTY(slot_released_early)

namespace tma_read_before_wait {
#include "../../../corpus/tma_read_before_wait.cu"
}
FAULTY(tma_read_before_wait)

namespace tma_store_no_proxy_fence {
#include "../../../corpus/tma_store_no_proxy_fence.cu"
}
FAULTY(tma_store_no_proxy_fence)

namespace war_tile_loop {
#include "../../../corpus/war_tile_loop.cu"
}
FAULTY(war_tile_loop)

namespace warp_reduce {
#include "../../../corpus/warp_reduce.cu"
}
FAULTY(warp_reduce)

namespace wgmma_operand_overwrite {
#include "../../../corpus/wgmma_operand_overwrite.cu"
}
FAULTY(wgmma_operand_overwrite)

namespace hang_arrive_count {
#include "../../../corpus/hang_arrive_count.cu"
}
FAULTY(hang_arrive_count)

namespace hang_expect_tx_large {
#include "../../../corpus/hang_expect_tx_large.cu"
}
FAULTY(hang_expect_tx_large)

namespace hang_flag_never_set {
#include "../../../corpus/hang_flag_never_set.cu"
}
FAULTY(hang_flag_never_set)

namespace hang_named_bar_count {
#include "../../../corpus/hang_named_bar_count.cu"
}
FAULTY(hang_named_bar_count)

namespace clean_atomics {
#include "../../../corpus/clean_atomics.cu"
}
CORRECT(clean_atomics)

namespace clean_same_value {
#include "../../../corpus/clean_same_value.cu"
}
CORRECT(clean_same_value)

namespace clean_specialized_gemm {
#include "../../../corpus/clean_specialized_gemm.cu"
}
CORRECT(clean_specialized_gemm)

namespace clean_spin_lock {
#include "../../../corpus/clean_spin_lock.cu"
}
CORRECT(clean_spin_lock)

namespace slow_progress {
#include "../../../corpus/slow_progress.cu"
}
CORRECT(slow_progress)

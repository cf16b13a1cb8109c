// Synthetic: no Blackwell GPU has run these. The instructions and sites are those of real sm_100a
// cubins, and the events are made up.
#include <gmock/gmock.h>

#include <fstream>
#include <set>

#include "analysis/race/testing/recording.h"
#include "kernels/cubins.h"
#include "rewrite/rewrite.h"
#include "sass/ordering.h"

namespace warplens::analysis::race::testing {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using warplens::testing::must;

Kernel rewritten(const std::string& cubin, const std::string& name) {
  return must(rewrite::rewrite_kernel(warplens::testing::test_cubin(cubin, "100a"), name,
                                      {{trace::Mode::kRace}}, warplens::testing::disassembler()))
      .sites.kernel;
}

/// Runs instructions by their text, with each operand's value in whatever register holds it.
class Script {
 public:
  Script(Kernel kernel, uint32_t ctas, uint32_t threads)
      : recording(std::move(kernel), ctas, threads) {}

  uint32_t find(std::string_view start, uint32_t from = 0) const {
    const auto& code = recording.kernel->instructions;
    while (!code.at(from).sass.starts_with(start)) ++from;
    return from;
  }

  void run(uint32_t id, const Who& who, uint32_t address = 0, uint32_t first = 0) {
    const sass::Arch arch = must(sass::find_arch(100));
    if (!meanings_.contains(id)) {
      meanings_[id] = sass::ordering_of(
          sass::parse_instruction(recording.kernel->instructions[id].sass, arch), arch);
    }
    const sass::Ordering& ordering = meanings_[id];
    Values values;
    const auto set = [&](const sass::Operand& operand, uint32_t value) {
      if (const auto* reg = std::get_if<sass::Reg>(&operand))
        values.regs[number(*reg)] = row(value);
      if (const auto* reg = std::get_if<sass::UniformReg>(&operand))
        values.uregs[number(*reg)] = value;
    };
    for (const sass::MemoryOperand& operand : ordering.access.operands) {
      const sass::Address& at = operand.address;
      set(at.base.value_or(sass::kRZ) != sass::kRZ ? sass::Operand(*at.base)
                                                   : sass::Operand(at.uniform.value()),
          address - at.offset);
    }
    set(ordering.first, first);
    recording.run(id, who, values);
  }

  Recording recording;

 private:
  std::map<uint32_t, sass::Ordering> meanings_;
};

constexpr uint32_t kStored = 0x408;
constexpr uint32_t kDrained = 0x410;
constexpr uint32_t kReaders = 4;
constexpr uint32_t kCtas = 256;

/// What sm100_tmem_dealloc.cu does, with `arriving` readers counted by the barrier.
Findings free_after(const Kernel& kernel, uint32_t arriving) {
  Script script(kernel, kCtas, 32 * (kReaders + 1));
  const uint32_t init = script.find("SYNCS.EXCH"), wait = script.find("SYNCS.PHASECHK");
  const uint32_t store = script.find("STTM"), load = script.find("LDTM");
  const uint32_t arrive = script.find("SYNCS.ARRIVE"), free = script.find("UTCATOMSWS.AND");
  const uint32_t barrier = script.find("BAR.SYNC"), exit = script.find("EXIT");
  for (uint32_t cta = 0; cta < kCtas; ++cta) {
    script.run(init, {cta, 0, 1}, kStored, mbarrier_word(32 * kReaders));
    script.run(init, {cta, 0, 1}, kDrained, mbarrier_word(32 * arriving));
    for (uint32_t warp = 0; warp <= kReaders; ++warp) script.run(barrier, {cta, warp});
    for (uint32_t warp = 0; warp < kReaders; ++warp) {
      script.run(store, {cta, warp}, 0, warp * 32 << 16);
      script.run(arrive, {cta, warp}, kStored);
    }
    const auto read_back = [&](uint32_t warp) {
      script.run(load, {cta, warp}, 0, warp * 32 << 16);
      if (warp < arriving) script.run(arrive, {cta, warp}, kDrained);
      script.run(exit, {cta, warp});
    };
    // In every other CTA, a reader that nobody waits for is so slow that it comes last.
    const uint32_t punctual = cta % 2 == 0 ? kReaders : arriving;
    for (uint32_t warp = 0; warp < punctual; ++warp) read_back(warp);
    script.run(wait, {cta, kReaders}, kStored);
    script.run(wait, {cta, kReaders}, kDrained);
    script.run(free, {cta, kReaders}, 0, ~1U);
    script.run(exit, {cta, kReaders});
    for (uint32_t warp = punctual; warp < kReaders; ++warp) read_back(warp);
  }
  return script.recording.check();
}

std::string source_line(const CodePlace& place) {
  std::ifstream file(WARPLENS_SOURCE_DIR "/tests/corpus/sm100_tmem_dealloc.cu");
  std::string text;
  for (uint32_t line = 0; line < place.frames.at(0).line; ++line) std::getline(file, text);
  return text;
}

TEST(SyntheticTensorMemory, EachWarpThatTheDeallocationDoesNotWaitForIsOneFinding) {
  const Findings found =
      free_after(rewritten("tmem_dealloc", "sm100_tmem_dealloc_buggy"), kReaders - 1);
  EXPECT_THAT(summary({.unchecked = found.unchecked}), IsEmpty());
  ASSERT_EQ(found.findings.size(), kCtas);
  std::set<uint32_t> ctas;
  for (const Finding& finding : found.findings) {
    ASSERT_EQ(finding.kind, kind::kTensorMemoryLifetime);
    ASSERT_EQ(finding.severity, Severity::kError);
    const Side &load = finding.sides.at(0), &free = finding.sides.at(1);
    ASSERT_EQ(load.warp, kReaders - 1);
    ASSERT_THAT(source_line(load.place), HasSubstr("@race-a"));
    ASSERT_THAT(source_line(free.place), HasSubstr("@race-b"));
    ASSERT_EQ(finding.tensor_memory,
              (TensorMemoryLifetime{free.place.pc, kDrained, {load.place.pc}}));
    ctas.insert(load.cta[0]);
  }
  EXPECT_EQ(ctas.size(), kCtas);
}

TEST(SyntheticTensorMemory, TheFixedTwinIsClean) {
  EXPECT_THAT(summary(free_after(rewritten("tmem_dealloc", "sm100_tmem_dealloc_fixed"), kReaders)),
              IsEmpty());
}

/// A real `UTCHMMA` of 128 x 64 x 16 halves, among the instructions that a pipeline has.
class SyntheticProduct : public ::testing::Test {
 protected:
  enum Line : uint32_t {
    kProduct,
    kStore,
    kInit,
    kCommit,
    kWait,
    kBarrier,
    kLoad,
    kFree,
    kAllocate,
    kExit
  };
  static constexpr uint32_t kA = 0x1000;
  static constexpr uint32_t kB = 0x4000;
  static constexpr uint32_t kMbarrier = 0x400;
  static constexpr Who kIssuer{0, 0, 1};
  static constexpr Who kOther{0, 1};

  static Kernel kernel() {
    const Script real(rewritten("tensor_cores", "f16"), 1, 32);
    return make_kernel(
        {real.recording.kernel->instructions[real.find("UTCHMMA")].sass, "STS [R2], RZ ;",
         "SYNCS.EXCH.64 URZ, [UR6], UR8 ;", "UTCBAR [UR4], URZ ;",
         "SYNCS.PHASECHK.TRANS64.TRYWAIT P0, [UR6], R4 ;", "BAR.SYNC.DEFER_BLOCKING 0x0 ;",
         "LDTM.x4 R4, tmem[UR4] ;", "UTCATOMSWS.AND URZ, UR4 ;",
         "UTCATOMSWS.FIND_AND_SET.ALIGN UP0, UR4, UR4 ;", "EXIT ;"},
        {trace::Mode::kRace}, 100);
  }

  void SetUp() override {
    script.run(kInit, kIssuer, kMbarrier, mbarrier_word(1));
    script.recording.run_in_all_warps(kBarrier);
    multiply();
  }

  void multiply() {
    const auto named = sass::parse_instruction(script.recording.kernel->instructions[0].sass,
                                               must(sass::find_arch(100)))
                           .all<sass::Descriptor>();
    constexpr uint32_t kLeadingOffset = 128 / 16 << 16, kStrideAndVersion = 256 / 16 | 1 << 14;
    Values values;
    for (const auto& [operand, start] : {std::pair{0, kA}, {1, kB}}) {
      values.uregs[number(named.at(operand).reg)] = start / 16 | kLeadingOffset;
      values.uregs[number(named.at(operand).reg) + 1] = kStrideAndVersion;
    }
    values.uregs[number(named.at(4).reg)] = 1 << 4 | 64 / 8 << 17 | 128 / 16 << 24;
    script.recording.run(kProduct, kIssuer, values);
  }

  void commit_and_wait() {
    script.run(kCommit, kIssuer, kMbarrier);
    script.run(kWait, kOther, kMbarrier);
  }

  std::vector<std::string> finish() {
    script.recording.run_in_all_warps(kExit);
    return summary(script.recording.check());
  }

  Script script{kernel(), 1, 64};
};

TEST_F(SyntheticProduct, AWriteToTheLastByteOfAnOperandRacesWhileItIsUncommitted) {
  script.recording.run_in_all_warps(kBarrier);
  script.run(kStore, kOther, kA + 128 * 32 - 4);
  script.run(kStore, kOther, kB + 64 * 32 - 4);
  EXPECT_THAT(finish(), ElementsAre("error write-after-read 0 1"));
  EXPECT_EQ(script.recording.check().findings.at(0).count, 2U);
}

TEST_F(SyntheticProduct, AWriteBesideTheOperandsDoesNot) {
  for (const uint32_t address : {kA - 4, kA + 128 * 32, kB - 4, kB + 64 * 32})
    script.run(kStore, kOther, address);
  EXPECT_THAT(finish(), IsEmpty());
}

TEST_F(SyntheticProduct, ACommitWithNoWaitOrdersNothing) {
  script.run(kCommit, kIssuer, kMbarrier);
  script.run(kStore, kIssuer, kA);
  EXPECT_THAT(finish(), ElementsAre("error write-after-read 0 1"));
}

TEST_F(SyntheticProduct, ACommitAndAWaitFreeTheOperandsAndTheAccumulator) {
  multiply();
  commit_and_wait();
  script.run(kStore, kOther, kA);
  script.run(kLoad, kOther, 0, 32 << 16);
  script.run(kFree, kOther, 0, ~3U);
  EXPECT_THAT(finish(), IsEmpty());
}

TEST_F(SyntheticProduct, ACommitCoversOnlyEarlierProducts) {
  commit_and_wait();
  multiply();
  script.run(kLoad, kOther, 0, 32 << 16 | 60);
  EXPECT_THAT(finish(), ElementsAre("error read-after-write 0 6"));
}

TEST_F(SyntheticProduct, FreeingTheAccumulatorUnderItIsAnError) {
  script.recording.run_in_all_warps(kBarrier);
  script.run(kFree, kOther, 0, ~3U);
  EXPECT_THAT(finish(), ElementsAre("error tmem-lifetime 0 7"));
}

TEST_F(SyntheticProduct, AProductIntoFreedColumnsIsAnError) {
  commit_and_wait();
  script.run(kFree, kOther, 0, ~3U);
  multiply();
  EXPECT_THAT(finish(), ElementsAre("error tmem-lifetime 0 7"));
}

TEST_F(SyntheticProduct, ColumnsMayBeAllocatedAgain) {
  commit_and_wait();
  script.run(kFree, kOther, 0, ~3U);
  script.run(kAllocate, kOther);
  script.recording.run_in_all_warps(kBarrier);
  multiply();
  EXPECT_THAT(finish(), IsEmpty());
}

}  // namespace
}  // namespace warplens::analysis::race::testing

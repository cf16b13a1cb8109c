// Runs the delays of made-up instructions on a simulated warp.
#include <gmock/gmock.h>

#include <random>

#include "kernels/cubins.h"
#include "rewrite/delay_probes.h"
#include "rewrite/patcher.h"
#include "rewrite/testing/warp_simulator.h"

namespace warplens::rewrite {
namespace {

using ::testing::ElementsAre;
using ::testing::IsEmpty;
using testing::must;

constexpr uint32_t kControlOffset = 0x400;
constexpr uint64_t kControl = 0x7f00'0000'1000;
constexpr uint64_t kDelayMemory = 0x7f00'ffff'0000;
constexpr uint64_t kRings = 0x7e00'0000'0000;

// CTA (2, 3, 1) of a 5 x 4 x 2 grid, and warp 2 of an 8 x 4 x 3 block.
constexpr uint32_t kCta = 37;
constexpr uint32_t kWarp = 2;
constexpr uint64_t kRow = kDelayMemory + uint64_t{4} * kVisitCounters * (131 * kWarpSlots + 50);

// HGMMA.64x32x16.F32.BF16 R24, gdesc[UR4], R24, gsb0
constexpr sass::Word kProduct{0x000fe20008001818, 0x00600000041879f0};

class DelayProbes : public ::testing::TestWithParam<std::tuple<sass::Arch, bool>> {
 protected:
  void SetUp() override {
    std::mt19937 random(7);
    for (auto& lanes : warp.registers.lanes) std::ranges::generate(lanes, std::ref(random));
    std::ranges::generate(warp.registers.uniform, std::ref(random));
    std::ranges::generate(warp.registers.predicates, std::ref(random));
    warp.registers.lanes[1].fill(0x1000);
    for (uint32_t lane = 0; lane < trace::kLanes; ++lane) {
      warp.special["SR_LANEID"][lane] = lane;
      warp.special["SR_TID.X"][lane] = lane % 8;
      warp.special["SR_TID.Y"][lane] = lane / 8;
    }
    for (const auto& [name, value] : std::map<std::string, uint32_t>{{"SR_TID.Z", 2},
                                                                     {"SR_CTAID.X", 2},
                                                                     {"SR_CTAID.Y", 3},
                                                                     {"SR_CTAID.Z", 1},
                                                                     {"SR_VIRTUALSMID", 131},
                                                                     {"SR_VIRTID", 0x8300'3211}}) {
      warp.special[name].fill(value);
    }
    put(warp.constants, kControlOffset, kControl);
    set_cluster(0, 0);
    warp.nanoseconds = 0xffff'f000;  // About to wrap.
  }

  void set_cluster(uint32_t size, uint32_t rank) {
    put(warp.global, kControl,
        ControlBlock{.rings = DeviceAddress{kRings},
                     .grid_x = 5,
                     .grid_y = 4,
                     .block_x = 8,
                     .block_y = 4,
                     .cluster_reciprocal = size == 0 ? 0 : UINT32_MAX / size + 1,
                     .cluster_size = size,
                     .delay_memory = DeviceAddress{kDelayMemory}});
    warp.special["SR_CgaCtaId"].fill(rank);
  }

  static const sass::Arch& arch() { return std::get<0>(GetParam()); }

  /// Each delay goes on a NOP of its own.
  void patch(std::vector<InstructionDelay> delays) {
    delays.emplace_back();  // So that no stub begins where the last one returns to.
    const Scratch scratch = std::get<1>(GetParam()) ? Scratch{sass::Reg{4}, sass::Reg{8}, true}
                                                    : Scratch{sass::Reg{16}, sass::Reg{20}};
    FunctionCode function;
    std::vector<InstructionProbes> probes;
    for (const InstructionDelay& delay : delays) {
      sass::Instruction& nop =
          function.instructions.emplace_back(sass::parse_instruction("NOP ;", arch()));
      nop.pc = sass::offset_of(probes.size());
      nop.word = sass::Encoder::nop(1).word;
      probes.push_back({.delay = delay});
    }
    code_ = testing::disassemble(
        arch(), must(patch_function(function, probes, {scratch, kControlOffset}, arch())).code);
  }

  /// Returns how far the clock moved after the probe first read it.
  uint32_t run(uint32_t line, std::initializer_list<unsigned> changed_uniforms = {}) {
    testing::WarpRegisters expected = warp.registers;
    const uint32_t start = warp.nanoseconds + warp.tick_ns;
    for (uint32_t pc = line * sass::kInstructionBytes;
         pc != (line + 1) * sass::kInstructionBytes;) {
      pc = warp.step(code_.at(pc / sass::kInstructionBytes));
    }
    EXPECT_TRUE(warp.is_settled());
    for (const unsigned uniform : changed_uniforms)
      expected.uniform[uniform] = warp.registers.uniform[uniform];
    for (unsigned reg = 16; reg < 28 && !std::get<1>(GetParam()); ++reg)
      expected.lanes[reg] = warp.registers.lanes[reg];
    EXPECT_TRUE(warp.registers == expected);
    return warp.nanoseconds - start;
  }

  testing::WarpSimulator warp;

 private:
  template <typename T>
  static void put(std::map<uint64_t, uint32_t>& memory, uint64_t address, const T& value) {
    const ByteView bytes(reinterpret_cast<const uint8_t*>(&value), sizeof value);
    for (size_t i = 0; i < sizeof value; i += 4) memory[address + i] = load<uint32_t>(bytes, i);
  }

  std::vector<sass::Instruction> code_;
};

InstructionDelay fixed(uint32_t ns, trace::DelayTarget target = {}, sass::Predicate guard = {}) {
  return {.stall = Stall{.guard = guard, .min_ns = ns, .max_ns = ns, .target = target}};
}

TEST_P(DelayProbes, StallsOnlyWhoIsChosen) {
  using Cta = std::array<uint32_t, 3>;
  patch({fixed(6400), fixed(6400, {.warp_mask = 1U << kWarp}), fixed(6400, {.cta = Cta{2, 3, 1}}),
         fixed(6400, {}, {3}), fixed(6400, {.warp_mask = ~(1U << kWarp)}),
         fixed(6400, {.cta = Cta{2, 3, 0}}), fixed(6400, {}, {4}), fixed(4'096'000'000)});
  warp.tick_ns = 640;
  warp.active = 0x0ff0;
  warp.registers.predicates[3] = 0x0100;
  warp.registers.predicates[4] = 0xf00f;
  for (uint32_t line = 0; line < 7; ++line) EXPECT_EQ(run(line), line < 4 ? 6400 : 0) << line;
  warp.tick_ns = 256'000'000;
  EXPECT_EQ(run(7), 4'096'000'000);
  warp.global[kControl + offsetof(ControlBlock, block_x)] = 0;
  EXPECT_EQ(run(0), 0);
}

TEST_P(DelayProbes, StallsOneRankOfAClusterOfAnySize) {
  if (!arch().has_clusters()) GTEST_SKIP();
  constexpr uint32_t kSeed = 2'000'000'011;
  patch({fixed(64, {.cluster_rank = kSeed})});
  EXPECT_EQ(run(0), 0);
  for (uint32_t size = 2; size <= 16; ++size) {
    for (const uint32_t rank : {kSeed % size, (kSeed + 1) % size}) {
      set_cluster(size, rank);
      EXPECT_EQ(run(0), rank == kSeed % size ? 64 : 0) << size;
    }
  }
}

TEST_P(DelayProbes, ARandomLengthFollowsFromKeyCtaWarpAndVisit) {
  const Stall stall{.min_ns = 100, .max_ns = 2000, .key = 0xabcdef01, .counter = 5};
  patch({{.stall = stall}});
  warp.global[kRow + 20] = 0;
  for (uint32_t visit = 0; visit < 6; ++visit) {
    EXPECT_EQ(run(0), align_up(stall.length_ns(kCta, kWarp, visit), warp.tick_ns)) << visit;
  }
  EXPECT_EQ(warp.global[kRow + 20], 6);
}

TEST_P(DelayProbes, BallastGoesAheadOfACopy) {
  warp.global[kRings] = 0;
  patch({{.ballast = Ballast{
              .unit = sass::AsyncUnit::kCopy, .ns = 20'000, .quad = sass::UniformReg{56}}}});
  size_t loads = 0;
  warp.before_system_load = [&](uint64_t address) {
    warp.global[address] = 0;
    loads += address >> 16 == kRings >> 16;
  };
  run(0, {56, 57});
  EXPECT_GT(loads, 0);
  if (!arch().has_clusters()) return;
  patch(
      {{.ballast = Ballast{.unit = sass::AsyncUnit::kTma, .ns = 1, .quad = sass::UniformReg{8}}}});
  run(0);
  EXPECT_THAT(warp.issued, ElementsAre("UBLKPF ffff0000 7f00 8000"));
}

TEST_P(DelayProbes, APostponedProductIsIssuedOnceWithItsOwnDescriptors) {
  if (arch().sm != 90) GTEST_SKIP();
  const PostponedMma mma{1, kProduct, sass::UniformReg{4}};
  patch(
      {{.clears_postponed = true}, {.postpones = mma}, {.shorter_wait = 0}, {.catches_up = {mma}}});
  for (const uint32_t line : {0, 2, 3}) run(line);
  std::ranges::copy(std::array{1, 2, 3, 4}, &warp.registers.uniform[4]);
  run(1);
  EXPECT_THAT(warp.issued, IsEmpty());
  std::ranges::copy(std::array{5, 6, 7, 8}, &warp.registers.uniform[4]);
  for (const uint32_t line : {2, 3, 2, 3}) run(line);
  EXPECT_THAT(warp.issued, ElementsAre("WARPGROUP.DEPBAR.LE gsb0, 0x0 ;", "WARPGROUP.ARRIVE ;",
                                       "HGMMA 1 2 3 4"));
}

INSTANTIATE_TEST_SUITE_P(All, DelayProbes,
                         ::testing::Combine(::testing::ValuesIn(sass::supported_archs().begin(),
                                                                sass::supported_archs().end()),
                                            ::testing::Bool()));

TEST(StallLength, CoversItsRangeEvenly) {
  const Stall stall{.min_ns = 10, .max_ns = 13, .key = 1};
  std::map<uint32_t, int> counts;
  for (uint32_t i = 0; i < 4096; ++i) ++counts[stall.length_ns(i % 16, i / 16 % 16, i / 256)];
  ASSERT_EQ(counts.size(), 4);
  for (uint32_t ns = 10; ns <= 13; ++ns) EXPECT_NEAR(counts[ns], 1024, 100);
}

}  // namespace
}  // namespace warplens::rewrite

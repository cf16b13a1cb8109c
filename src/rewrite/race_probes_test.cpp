// Runs the probes of mode race on a simulated warp: what they send, and into which ring.
#include <gtest/gtest.h>

#include <random>
#include <set>

#include "kernels/cubins.h"
#include "rewrite/patcher.h"
#include "rewrite/testing/warp_simulator.h"
#include "trace/race_values.h"

namespace warplens::rewrite {
namespace {

using testing::must;
using testing::WarpRegisters;
using trace::kLanes;
using Dim3 = std::array<uint32_t, 3>;

// The operands R4 to R11 are the ones that probes borrow.
constexpr std::array kProgram = {
    "LDG.E.STRONG.GPU R6, desc[UR4][R4.64] ;",
    "CCTL.IVALL ;",
    "ISETP.EQ.AND P2, PT, R6, RZ, PT ;",
    "@P2 BRA 0x0 ;",
    "SYNCS.PHASECHK.TRANS64.TRYWAIT P0, [R5+URZ], R9 ;",
    "@!P1 SYNCS.PHASECHK.TRANS64.TRYWAIT P1, [R5+URZ], R9 ;",
    "@P3 ATOMG.E.ADD.STRONG.GPU PT, R4, desc[UR4][R4.64], R7 ;",
    "EXIT ;",
};
enum Line : uint32_t { kPoll, kAcquire, kTest, kRepeat, kTry, kTryAgain, kAtomic, kExit };

constexpr uint32_t kControlOffset = 0x400;
constexpr uint64_t kControl = 0x7f00'0000'1000;
constexpr uint64_t kStates = 0x7f00'0000'2000;
constexpr uint64_t kRings = 0x7f00'ffff'0000;
constexpr uint32_t kRingCount = 64;
constexpr uint32_t kRingBytes = 1 << 14;
constexpr uint32_t kRingStride = kRingDataOffset + kRingBytes + kMaxRecordBytes;

struct Record {
  uint32_t ring = 0;
  trace::Site site;
  trace::RecordHead head;
  std::vector<uint32_t> words;

  uint32_t at(uint32_t row, uint32_t lane) const { return words.at(row * kLanes + lane); }
};

class RaceProbes : public ::testing::TestWithParam<std::tuple<sass::Arch, bool>> {
 protected:
  void SetUp() override {
    patch();
    std::mt19937 random(7);
    for (auto& lanes : warp.registers.lanes) std::ranges::generate(lanes, std::ref(random));
    warp.registers.lanes[1].fill(0xfffdb8);
    for (uint32_t lane = 0; lane < kLanes; ++lane)
      warp.special["SR_LANEID"][lane] = warp.special["SR_TID.X"][lane] = lane;
    warp.special["SR_TID.Y"] = warp.special["SR_TID.Z"] = {};
    put(warp.constants, kControlOffset, ControlParameter{DeviceAddress{kControl}});
    launch({1, 1, 1}, {1, 1, 1});
    enter({0, 0, 0});

    // An atomic fills the stash, and then a failed try leaves the present tick there.
    warp.special["SR_CLOCKLO"].fill(0);
    warp.registers.predicates[3] = ~0U;
    run(kAtomic);
    run(kTry);
    launch({1, 1, 1}, {1, 1, 1});
  }

  void launch(const Dim3& grid, const Dim3& cluster, uint32_t left_out = 0) {
    shape_ = {grid, {kLanes, 1, 1}, cluster};
    ControlBlock block{.states = DeviceAddress{kStates},
                       .rings = DeviceAddress{kRings},
                       .ring_mask = kRingCount - 1,
                       .ring_stride = kRingStride,
                       .ring_bytes = kRingBytes,
                       .grid_x = grid[0],
                       .grid_y = grid[1],
                       .block_x = kLanes,
                       .block_y = 1,
                       .clusters_left_out = left_out};
    for (size_t axis = 0; axis < grid.size(); ++axis)
      block.axes[axis] = ClusterAxis::of(grid[axis], cluster[axis]);
    put(warp.global, kControl, block);
  }

  void enter(const Dim3& cta) {
    warp.special["SR_CTAID.X"].fill(cta[0]);
    warp.special["SR_CTAID.Y"].fill(cta[1]);
    warp.special["SR_CTAID.Z"].fill(cta[2]);
  }

  /// Runs one line's stub, if it has one. `execute` stands in for the instruction itself.
  std::vector<Record> run(
      Line line, const std::function<void(WarpRegisters&)>& execute = [](auto&) {}) {
    for (uint32_t ring = 0; ring < kRingCount; ++ring)
      put(warp.global, kStates + ring * sizeof(RingState), std::array{kRingBytes, 0U});
    WarpRegisters expected = warp.registers;
    execute(expected);
    const uint32_t start = line * sass::kInstructionBytes;
    for (uint32_t pc = start; pc != start + sass::kInstructionBytes;) {
      if (moves_.contains(start) && pc == moves_.at(start)) execute(warp.registers);
      pc = warp.step(code_.at(pc / sass::kInstructionBytes));
    }
    EXPECT_TRUE(warp.is_settled());
    for (unsigned i = 0; !scratch_.borrowed && i < 8 + Scratch::kStashWords; ++i)
      expected.lanes[number(scratch_.quad) + i] = warp.registers.lanes[number(scratch_.quad) + i];
    EXPECT_TRUE(warp.registers == expected);
    std::vector<Record> records;
    for (uint32_t ring = 0; ring < kRingCount; ++ring) drain(ring, records);
    return records;
  }

  void patch(uint32_t end_clusters = 0) {
    table_ = {};
    const auto [arch, borrowed] = GetParam();
    scratch_ = borrowed ? Scratch{sass::Reg{4}, sass::Reg{8}, true}
                        : Scratch{sass::Reg{16}, sass::Reg{20}};
    KernelCode code;
    std::vector<sass::Instruction>& instructions = code.functions.emplace_back().instructions;
    for (const char* text : kProgram) {
      instructions.push_back(sass::parse_instruction(text, arch));
      instructions.back().pc = sass::offset_of(instructions.size() - 1);
    }
    const ProbePlan plan{{trace::Mode::kRace}};
    trace::KernelInfo kernel;
    SitePlanner planner(plan, arch, kernel.sites, table_.probes);
    planner.study(code);
    std::vector<InstructionProbes> probes;
    for (sass::Instruction& instruction : instructions) {
      probes.push_back(planner.plan(instruction, probes.size()));
      // In the code, a NOP stands in for it.
      instruction.word = sass::Encoder::nop(1).word;
      instruction.opcode = sass::find_opcode("NOP");
      instruction.name = "NOP";
    }
    table_.kernel = std::make_shared<trace::KernelInfo>(kernel);
    const ProbeContext context{.scratch = scratch_,
                               .control_offset = kControlOffset,
                               .ring_by_cluster = true,
                               .end_clusters = end_clusters};
    const PatchedCode patched = must(patch_function(code.kernel(), probes, context, arch));
    moves_ = patched.moves;
    code_ = testing::disassemble(arch, patched.code);
  }

  testing::WarpSimulator warp;

 private:
  template <typename T>
  static void put(std::map<uint64_t, uint32_t>& memory, uint64_t address, const T& value) {
    const ByteView bytes(reinterpret_cast<const uint8_t*>(&value), sizeof value);
    for (size_t i = 0; i < sizeof value; i += 4) memory[address + i] = load<uint32_t>(bytes, i);
  }

  void drain(uint32_t ring, std::vector<Record>& records) {
    trace::RecordBatch batch;
    const uint32_t end = warp.global.at(kStates + ring * sizeof(RingState) + 4);
    for (uint32_t position = 0; position < end;) {
      const uint64_t start = kRings + uint64_t{ring} * kRingStride + kRingDataOffset + position;
      const RecordHeader header{warp.global.at(start), warp.global.at(start + 4),
                                warp.global.at(start + 8), warp.global.at(start + 12)};
      ensure(is_plausible(table_, shape_, header), "a plausible header");
      std::vector<uint32_t> payload;
      for (uint64_t at = sizeof header; at < header.bytes(); at += 4)
        payload.push_back(warp.global[start + at]);
      decode_record(table_, shape_, header, payload.data(), 0, batch);
      position += header.bytes();
    }
    auto words = batch.words();
    for (const trace::RecordHead& head : batch.heads()) {
      const trace::Site& site = table_.kernel->sites[head.site];
      records.push_back({ring, site, head, {words.begin(), words.begin() + site.payload_words()}});
      words = words.subspan(site.payload_words());
    }
  }

  Scratch scratch_;
  LaunchShape shape_;
  SiteTable table_;
  cubin::Moves moves_;
  std::vector<sass::Instruction> code_;
};

auto setting(unsigned predicate, uint32_t lanes) {
  return [=](WarpRegisters& registers) { registers.predicates[predicate] = lanes; };
}

TEST_P(RaceProbes, ATrySendsOnlyTheLanesThatPass) {
  warp.registers.predicates[0] = ~0U;
  EXPECT_TRUE(run(kTry, setting(0, 0)).empty());
  const auto records = run(kTry, setting(0, 0x0ff0));
  ASSERT_EQ(records.size(), 1);
  EXPECT_EQ(records[0].head.active_mask, 0x0ff0);
  EXPECT_EQ(records[0].at(0, 4), warp.registers.lanes[5][4]);
  EXPECT_EQ(records[0].at(1, 4), warp.registers.lanes[9][4]);
}

TEST_P(RaceProbes, ATryThatOverwritesItsGuardLeavesOutLanesThatHadPassed) {
  warp.registers.predicates[1] = 0x000f;
  EXPECT_TRUE(run(kTryAgain, setting(1, 0x000f)).empty());
  EXPECT_EQ(run(kTryAgain, setting(1, 0x00ff)).at(0).head.active_mask, 0x00f0);
}

TEST_P(RaceProbes, AWaitThatGoesOnSendsOneRecordForEachTick) {
  warp.registers.predicates[2] = ~0U;
  for (const Line line : {kTry, kRepeat}) {
    warp.special["SR_CLOCKLO"].fill(line << 28);
    const auto records = run(line, setting(0, 0));
    ASSERT_EQ(records.size(), 1);
    EXPECT_EQ(records[0].site.ipoint, trace::Ipoint::kBefore);
    EXPECT_TRUE(run(line, setting(0, 0)).empty());
  }
}

TEST_P(RaceProbes, ASpinLoopSendsOnlyItsExit) {
  warp.registers.predicates[2] = ~0U;
  for (const Line line : {kPoll, kAcquire, kRepeat}) EXPECT_TRUE(run(line).empty());
  warp.registers.predicates[2] = ~6U;
  auto records = run(kRepeat);
  // The other lanes may say that they are still waiting.
  std::erase_if(records, [](const Record& sent) { return sent.head.active_mask == ~6U; });
  ASSERT_EQ(records.size(), 2);
  for (const Line line : {kPoll, kAcquire}) {
    EXPECT_EQ(records[line].site.opcode_id, line);
    EXPECT_EQ(records[line].head.active_mask, 6);
  }
  for (const uint32_t row : {0, 1, 2})
    EXPECT_EQ(records[kPoll].at(row, 2), warp.registers.lanes[4 + row][2]);
  EXPECT_EQ(records[kPoll].site.uregs.back(), trace::kSequenceValue);
  EXPECT_EQ(records[kPoll].words.back(), 0);
}

TEST_P(RaceProbes, SequenceNumbersCountRecordsAcrossRings) {
  launch({4, 1, 1}, {1, 1, 1});
  uint32_t next = 0;
  for (const uint32_t lanes : {~0U, 0U, 0x0100U, 0x8000'0006U}) {
    enter({next / 2, 0, 0});
    warp.registers.predicates[3] = lanes;
    const testing::Lanes address = warp.registers.lanes[4];
    const auto records = run(kAtomic, [&](WarpRegisters& to) { to.lanes[4].fill(lanes); });
    ASSERT_EQ(records.size(), lanes != 0 ? 2 : 0);
    for (const Record& record : records) {
      EXPECT_EQ(record.words.back(), next++);
      EXPECT_EQ(record.at(0, std::countr_zero(lanes)), address[std::countr_zero(lanes)]);
    }
    if (lanes != 0) {
      EXPECT_EQ(records[1].at(2, std::countr_zero(lanes)), lanes);
    }
  }
}

TEST_P(RaceProbes, AClustersCtasShareARingThatNoOtherUses) {
  for (const Dim3& cluster : {Dim3{1, 1, 1}, {2, 1, 1}, {3, 1, 1}, {2, 2, 1}, {1, 3, 2}}) {
    const Dim3 grid{2 * cluster[0], 2 * cluster[1], 2 * cluster[2]};
    launch(grid, cluster);
    std::set<std::pair<Dim3, uint32_t>> uses;
    std::set<uint32_t> rings;
    for (uint32_t id = 0; id < grid[0] * grid[1] * grid[2]; ++id) {
      const Dim3 cta{id % grid[0], id / grid[0] % grid[1], id / grid[0] / grid[1]};
      enter(cta);
      const Record record = run(kExit).at(0);
      EXPECT_EQ(record.head.cta, cta);
      uses.insert({{cta[0] / cluster[0], cta[1] / cluster[1], cta[2] / cluster[2]}, record.ring});
      rings.insert(record.ring);
    }
    EXPECT_EQ(uses.size(), 8);
    EXPECT_EQ(rings.size(), 8);
  }
}

TEST_P(RaceProbes, ClustersThatAreLeftOutSendNothingAndTakeNoNumber) {
  patch(2);
  for (const uint32_t left_out : {0, 1, 6}) {
    const uint32_t clusters = 4 + left_out;
    launch({2, clusters, 1}, {2, 1, 1}, left_out);
    uint32_t next = 0;
    for (uint32_t cluster = 0; cluster < clusters; ++cluster) {
      enter({1, cluster, 0});
      const auto records = run(kAtomic);
      EXPECT_EQ(records.size(), cluster < 2 || cluster >= clusters - 2 ? 2 : 0) << cluster;
      for (const Record& record : records) EXPECT_EQ(record.words.back(), next++);
    }
  }
}

TEST_P(RaceProbes, TheLastClusterOfALargeGridSharesARing) {
  for (const uint32_t size : {1, 2, 3, 7, 15, 16}) {
    const uint32_t ctas = 100'000'000 / size * size;
    launch({ctas, 1, 1}, {size, 1, 1});
    for (const uint32_t cta : {ctas - size, ctas - 1}) {
      enter({cta, 0, 0});
      EXPECT_EQ(run(kExit).at(0).ring, cta / size % kRingCount) << size;
    }
  }
}

INSTANTIATE_TEST_SUITE_P(All, RaceProbes,
                         ::testing::Combine(::testing::ValuesIn(sass::supported_archs().begin(),
                                                                sass::supported_archs().end()),
                                            ::testing::Bool()));

}  // namespace
}  // namespace warplens::rewrite

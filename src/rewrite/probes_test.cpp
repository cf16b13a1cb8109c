// Runs the probes of made-up instructions on a simulated warp, and decodes what they send.
#include <gtest/gtest.h>

#include <random>

#include "kernels/cubins.h"
#include "rewrite/patcher.h"
#include "rewrite/testing/warp_simulator.h"

namespace warplens::rewrite {
namespace {

using testing::must;
using testing::WarpRegisters;
using trace::kLanes;
using trace::Mode;

// The operands R4 to R11 are the ones that probes borrow.
constexpr std::array kProgram = {
    "EXIT ;",
    "@!P0 IMAD R4, R11, UR7, R4 ;",
    "@UP1 UIADD3 UR4, UR5, 0x1, URZ ;",
    "LDG.E.64 R6, desc[UR4][R6.64+-0x10] ;",
    "@P1 ATOMG.E.ADD.STRONG.GPU P1, R12, [R2.U32+UR8], R5 ;",
    "STS.U16 [R9.X4+UR5+0x20], R10 ;",
    "LDGSTS.E.64.ZFILL [R3], desc[UR4][R4.64+0x100], !P2 ;",
    "LEPC R10 ;",
    "IADD3 R1, R1, -R0, RZ ;",
    "ATOMS.CAST.SPIN R5, [R6], R4, R5 ;",
    "ATOMS.POPC.INC.32 RZ, [R6+UR4] ;",
    "UTMALDG.2D.MULTICAST [UR8], [UR4], UR6 ;",
    "SYNCS.EXCH.64 URZ, [UR4+0x8], UR6 ;",
    "SYNCS.ARRIVE.TRANS64 RZ, [UR4], R5 ;",
    "SYNCS.ARRIVE.TRANS64.RED.A1T0 RZ, [R4+URZ], RZ ;",
    "SYNCS.ARRIVE.TRANS64.A1T0 R6, [R7+URZ], RZ ;",
    "@!P2 SYNCS.PHASECHK.TRANS64.TRYWAIT P2, [R4+UR5], R6 ;",
    "SYNCS.CCTL.IV [UR4] ;",
};
enum Line : uint32_t {
  kExit,
  kMultiply,
  kUniform,
  kLoad,
  kAtomic,
  kStore,
  kCopy,
  kReadPc,
  kAlloca,
  kCompareAndStore,
  kIncrement,
  kTensorLoad,
  kInitialise,
  kExpectBytes,
  kArrive,
  kArriveForState,
  kTryWait,
  kInvalidate,
};

constexpr uint32_t kControlOffset = 0x400;
constexpr uint32_t kKey = 0xabcdef01;
constexpr uint64_t kControl = 0x7f00'0000'1000;
constexpr uint64_t kStates = 0x7f00'0000'2000;
constexpr uint64_t kRings = 0x7f00'ffff'0000;  // So that address arithmetic has to carry.
constexpr uint32_t kRingBytes = 1 << 14;
constexpr uint32_t kRingStride = kRingDataOffset + kRingBytes + kMaxRecordBytes;
constexpr uint32_t kTag = 77 << kWarpBits;

// CTA (2, 3, 1) of a 5 x 4 x 2 grid, and warp 2 of an 8 x 4 x 3 block.
constexpr LaunchShape kShape{{5, 4, 2}, {8, 4, 3}};
constexpr uint32_t kCta = 37;
constexpr uint64_t kState = kStates + (kCta & 7) * sizeof(RingState);
constexpr uint64_t kRing = kRings + uint64_t{kCta & 7} * kRingStride;

struct Record {
  trace::Site site;
  trace::RecordHead head;
  std::vector<uint32_t> words;

  uint32_t at(uint32_t row, uint32_t lane) const { return words.at(row * kLanes + lane); }
  uint64_t address(uint32_t lane) const { return uint64_t{at(1, lane)} << 32 | at(0, lane); }
  uint64_t value(uint32_t lane) const { return uint64_t{at(3, lane)} << 32 | at(2, lane); }
};

class Probes : public ::testing::TestWithParam<std::tuple<sass::Arch, bool>> {
 protected:
  void SetUp() override {
    patch({});
    set_up_launch();
    set_position(0);
  }

  void patch(const trace::Selection& selection) {
    table_ = {};
    const auto [arch, borrowed] = GetParam();
    scratch_ = borrowed ? Scratch{sass::Reg{4}, sass::Reg{8}, true}
                        : Scratch{sass::Reg{16}, sass::Reg{20}};
    const ProbePlan plan{{Mode::kOpcodeOnly, Mode::kRegTrace, Mode::kMemAddrTrace,
                          Mode::kMemValueTrace, Mode::kTmaTrace},
                         selection};
    trace::KernelInfo kernel;
    SitePlanner planner(plan, arch, kernel.sites, table_.probes);
    FunctionCode function;
    std::vector<InstructionProbes> probes;
    for (const char* text : kProgram) {
      sass::Instruction& instruction =
          function.instructions.emplace_back(sass::parse_instruction(text, arch));
      instruction.pc = sass::offset_of(probes.size());
      probes.push_back(planner.plan(instruction, probes.size()));
      // In the code, a NOP stands in for it.
      instruction.word = sass::Encoder::nop(1).word;
      instruction.opcode = sass::find_opcode(instruction.name == "LEPC" ? "LEPC" : "NOP");
    }
    table_.kernel = std::make_shared<trace::KernelInfo>(kernel);
    const PatchedCode patched = must(
        patch_function(function, probes, {scratch_, kControlOffset, kKey, selection.ctas}, arch));
    moves_ = patched.moves;
    code_ = testing::disassemble(arch, patched.code);
  }

  void set_position(uint32_t position) {
    consumed_ = position;
    warp.global[kState] = position + kRingBytes;
    warp.global[kState + 4] = position;
  }

  /// Runs one line's stub. `execute` stands in for the instruction itself.
  std::vector<Record> run(
      Line line, const std::function<void(WarpRegisters&)>& execute = [](auto&) {}) {
    initial = warp.registers;
    WarpRegisters expected = initial;
    const uint32_t start = line * sass::kInstructionBytes;
    for (uint32_t pc = start; pc != start + sass::kInstructionBytes;) {
      if (pc == moves_.at(start)) {
        EXPECT_TRUE(warp.is_settled());
        EXPECT_TRUE(visible(warp.registers) == visible(initial));
        execute(warp.registers);
        expected = warp.registers;
      }
      pc = warp.step(code_.at(pc / sass::kInstructionBytes));
    }
    EXPECT_TRUE(warp.is_settled());
    if (line != kReadPc && line != kAlloca) {
      EXPECT_TRUE(visible(warp.registers) == visible(expected));
    }
    return drain();
  }

  uint32_t moved_to(Line line) const { return moves_.at(line * sass::kInstructionBytes); }
  uint32_t before(unsigned reg, uint32_t lane) const { return initial.lanes[reg][lane]; }

  testing::WarpSimulator warp;
  WarpRegisters initial;

 private:
  template <typename T>
  static void put(std::map<uint64_t, uint32_t>& memory, uint64_t address, const T& value) {
    const ByteView bytes(reinterpret_cast<const uint8_t*>(&value), sizeof value);
    for (size_t i = 0; i < sizeof value; i += 4) memory[address + i] = load<uint32_t>(bytes, i);
  }

  void set_up_launch() {
    std::mt19937 random(7);
    for (auto& lanes : warp.registers.lanes) std::ranges::generate(lanes, std::ref(random));
    std::ranges::generate(warp.registers.uniform, std::ref(random));
    std::ranges::generate(warp.registers.predicates, std::ref(random));
    warp.registers.lanes[1].fill(0xfffdb8);
    warp.special["SR_CTAID.X"].fill(2);
    warp.special["SR_CTAID.Y"].fill(3);
    warp.special["SR_CTAID.Z"].fill(1);
    warp.special["SR_TID.Z"].fill(2);
    for (uint32_t lane = 0; lane < kLanes; ++lane) {
      warp.special["SR_LANEID"][lane] = lane;
      warp.special["SR_TID.X"][lane] = lane % 8;
      warp.special["SR_TID.Y"][lane] = lane / 8;
    }
    put(warp.constants, kControlOffset, ControlParameter{DeviceAddress{kControl}, kKey});
    put(warp.global, kControl,
        ControlBlock{DeviceAddress{kStates}, DeviceAddress{kRings}, 7, kRingStride, kRingBytes,
                     kTag, 5, 4, 8, 4, 0});
  }

  /// Registers that were added for the probes are nobody else's.
  WarpRegisters visible(WarpRegisters registers) const {
    for (unsigned i = 0; !scratch_.borrowed && i < 8 + Scratch::kStashWords; ++i)
      registers.lanes[number(scratch_.quad) + i] = {};
    return registers;
  }

  std::vector<Record> drain() {
    trace::RecordBatch batch;
    while (consumed_ != warp.global[kState + 4]) {
      const uint64_t start = kRing + kRingDataOffset + consumed_ % kRingBytes;
      const RecordHeader header{warp.global.at(start), warp.global.at(start + 4),
                                warp.global.at(start + 8), warp.global.at(start + 12)};
      ensure(is_plausible(table_, kShape, header) && header.tag() == kTag, "a plausible header");
      std::vector<uint32_t> payload;
      for (uint64_t at = sizeof header; at < header.bytes(); at += 4)
        payload.push_back(warp.global[start + at]);
      decode_record(table_, kShape, header, payload.data(), 0, batch);
      consumed_ += header.bytes();
    }
    std::vector<Record> records;
    auto words = batch.words();
    for (const trace::RecordHead& head : batch.heads()) {
      const trace::Site& site = table_.kernel->sites[head.site];
      records.push_back({site, head, {words.begin(), words.begin() + site.payload_words()}});
      words = words.subspan(site.payload_words());
    }
    return records;
  }

  Scratch scratch_;
  SiteTable table_;
  cubin::Moves moves_;
  std::vector<sass::Instruction> code_;
  uint32_t consumed_ = 0;
};

TEST_P(Probes, NameTheWarpAndItsLanes) {
  warp.active = 0x00f0'0010;
  const auto records = run(kExit);
  ASSERT_EQ(records.size(), 2);
  EXPECT_EQ(records[0].site.mode, Mode::kOpcodeOnly);
  EXPECT_EQ(records[0].head.active_mask, 0x00f0'0010);
  EXPECT_EQ(records[0].head.cta, (std::array<uint32_t, 3>{2, 3, 1}));
  EXPECT_EQ(records[0].head.warp, kCta * 3 + 2);
}

TEST_P(Probes, RecordRegistersOfGuardedLanesAndFenceBeforeTheHeader) {
  warp.active = 0x7fff'fff0;
  const uint32_t lanes = warp.active & ~warp.registers.predicates[0];
  const Record record = run(kMultiply).at(1);
  EXPECT_EQ(record.head.active_mask, lanes);
  for (uint32_t lane = 0; lane < kLanes; ++lane) {
    const uint32_t on = lanes >> lane & 1;
    EXPECT_EQ(record.at(0, lane), on * before(4, lane));
    EXPECT_EQ(record.at(1, lane), on * before(11, lane));
    EXPECT_EQ(record.at(2, lane), on * before(4, lane));
  }
  EXPECT_EQ(record.words.back(), initial.uniform[7]);
  EXPECT_EQ(std::vector(warp.system_order.end() - 2, warp.system_order.end()),
            (std::vector<uint64_t>{0, kRing + kRingDataOffset}));
}

TEST_P(Probes, WriteNothingWhenNoLaneIsLeft) {
  warp.registers.predicates[0] = ~0U;
  EXPECT_TRUE(run(kMultiply).empty());
  EXPECT_TRUE(run(kUniform).empty());
  warp.registers.uniform_predicates[1] = true;
  EXPECT_EQ(run(kUniform).at(1).words,
            (std::vector<uint32_t>{initial.uniform[4], initial.uniform[5], 0}));
}

TEST_P(Probes, WriteNothingUnderAnotherKernel) {
  warp.constants[kControlOffset + offsetof(ControlParameter, key)] = 0;
  EXPECT_TRUE(run(kLoad).empty());
}

TEST_P(Probes, KeepTheAddressThatALoadOverwrites) {
  const auto records = run(kLoad, [](WarpRegisters& registers) {
    registers.lanes[6].fill(111);
    registers.lanes[7].fill(222);
  });
  ASSERT_EQ(records.size(), 4);
  for (uint32_t lane = 0; lane < kLanes; ++lane) {
    const uint64_t address = (uint64_t{before(7, lane)} << 32 | before(6, lane)) - 16;
    EXPECT_EQ(records[2].address(lane), address);
    EXPECT_EQ(records[3].address(lane), address);
    EXPECT_EQ(records[3].at(2, lane), 111);
    EXPECT_EQ(records[3].at(3, lane), 222);
  }
}

TEST_P(Probes, ShortenARecordOnlyIfEveryAddressFollowsOneStride) {
  std::mt19937 random(11);
  const auto ring_bytes_of_a_load = [&] {
    const uint32_t start = warp.global[kState + 4];
    const auto records = run(kLoad, [&](WarpRegisters& registers) {
      for (const unsigned reg : {6, 7})
        std::ranges::generate(registers.lanes[reg], std::ref(random));
    });
    for (uint32_t lane = 0; lane < kLanes; ++lane) {
      const uint32_t on = warp.active >> lane & 1;
      const uint64_t address = (uint64_t{before(7, lane)} << 32 | before(6, lane)) - 16;
      EXPECT_EQ(records.at(1).at(3, lane), on * before(7, lane));
      EXPECT_EQ(records.at(2).address(lane), on * address);
      EXPECT_EQ(records.at(3).address(lane), on * address);
      EXPECT_EQ(records.at(3).at(3, lane), on * warp.registers.lanes[7][lane]);
    }
    EXPECT_EQ(records.at(1).words.back(), initial.uniform[5]);
    const uint32_t bytes = warp.global[kState + 4] - start;
    set_position(0);
    return bytes;
  };
  const auto make_regular = [&](uint32_t stride) {
    const uint32_t base = random();
    for (uint32_t lane = 0; lane < kLanes; ++lane)
      warp.registers.lanes[6][lane] = base + lane * stride;
    warp.registers.lanes[7].fill(random());
  };

  const uint32_t whole = ring_bytes_of_a_load();
  for (const uint32_t stride : {0U, 8U, 0U - 4096, 0x9e3779b9U}) {
    make_regular(stride);
    EXPECT_EQ(ring_bytes_of_a_load(), whole - 2 * 240);
    make_regular(stride);
    warp.registers.lanes[6 + random() % 2][random() % kLanes] ^= 1U << random() % 32;
    EXPECT_EQ(ring_bytes_of_a_load(), whole);
  }
  make_regular(4);
  warp.active = ~1U;
  EXPECT_EQ(ring_bytes_of_a_load(), whole);
}

TEST_P(Probes, KeepTheGuardThatAnAtomicOverwrites) {
  warp.registers.predicates[1] = 0x6;
  const Record record =
      run(kAtomic, [](WarpRegisters& registers) { registers.predicates[1] = 0x18; }).at(3);
  EXPECT_EQ(record.head.active_mask, 0x6);
  EXPECT_EQ(record.address(1),
            (uint64_t{initial.uniform[9]} << 32 | initial.uniform[8]) + before(2, 1));
  EXPECT_EQ(record.address(3), 0);
}

TEST_P(Probes, GiveTheOperandOfAnAtomicThatReturnsNoValue) {
  const Record tried =
      run(kCompareAndStore, [](WarpRegisters& registers) { registers.lanes[5].fill(1); }).at(3);
  EXPECT_EQ(tried.at(2, 7), before(5, 7));
  EXPECT_EQ(run(kIncrement).at(3).at(2, 7), 1);
}

TEST_P(Probes, GiveWhatAnMbarrierIsGivenAsAStore) {
  const auto stored = [&](Line line) {
    const Record record = run(line).at(3);
    EXPECT_FALSE(record.site.is_load);
    EXPECT_EQ(record.site.access_size, 8);
    return record;
  };
  const Record created = stored(kInitialise);
  EXPECT_EQ(created.address(9), initial.uniform[4] + 8);
  EXPECT_EQ(created.value(9), uint64_t{initial.uniform[7]} << 32 | initial.uniform[6]);
  EXPECT_EQ(stored(kExpectBytes).value(9), before(5, 9));
  EXPECT_EQ(stored(kArrive).value(9), 1);
  EXPECT_EQ(stored(kInvalidate).value(9), 0);
}

TEST_P(Probes, KeepTheAddressThatAnArrivalOverwritesWithItsState) {
  const Record record = run(kArriveForState, [](WarpRegisters& registers) {
                          registers.lanes[6].fill(0x11);
                          registers.lanes[7].fill(0x22);
                        }).at(3);
  EXPECT_TRUE(record.site.is_load);
  EXPECT_EQ(record.address(4), before(7, 4));
  EXPECT_EQ(record.value(4), 0x22'0000'0011);
}

TEST_P(Probes, TellWhoseWaitSucceeded) {
  warp.registers.predicates[2] = 0xffff'0000;
  const Record record =
      run(kTryWait, [](WarpRegisters& registers) { registers.predicates[2] |= 0x0f0f; }).at(3);
  EXPECT_TRUE(record.site.is_load);
  EXPECT_EQ(record.head.active_mask, 0xffff);
  for (uint32_t lane = 0; lane < kLanes; ++lane) EXPECT_EQ(record.value(lane), 0x0f0f >> lane & 1);
}

TEST_P(Probes, ReadTheTensorMapThatACopyUses) {
  // 100 x 50 floats at 0x9000, with a box of 16 x 8.
  const std::array<uint32_t, 16> map = {0x9000, 0, 1 << 4 | 7 << 7, 25, 0, 0, 0, 0, 99, 49, 0,
                                        0,      0, 15 << 24,        7,  0};
  for (size_t i = 0; i < map.size(); ++i) warp.global[0x7e00'0000'0040 + 4 * i] = map[i];
  std::ranges::copy(std::array<uint32_t, 8>{0x40, 0x7e00, 0x30000, 0, 0x400, 0x808, 96, 2},
                    &warp.registers.uniform[4]);
  warp.active = 1 << 9;
  trace::TmaTransfer transfer;
  std::memcpy(static_cast<void*>(&transfer), run(kTensorLoad).at(2).words.data(), sizeof transfer);
  EXPECT_EQ(transfer.address, 0x9000);
  EXPECT_EQ(transfer.multicast_cta_mask, 3);
  EXPECT_EQ(transfer.destination, (trace::TmaSide{9, 0x400, 1, 0x808}));
  EXPECT_EQ(transfer.coordinates, (std::array{96, 2, 0, 0, 0}));
  EXPECT_EQ(transfer.byte_count, 16 * 8 * 4);
  EXPECT_EQ(transfer.elements_out_of_bounds, 12 * 8);
}

TEST_P(Probes, WriteOnlyInSelectedCtas) {
  patch({.ctas = {{0, kCta - 1}, {kCta + 1, 0xffffffff}}});
  EXPECT_TRUE(run(kLoad).empty());
  patch({.ctas = {{2, 3}, {kCta, kCta}}});
  EXPECT_EQ(run(kLoad).size(), 4);
}

TEST_P(Probes, SeeTheResultWhenTheyComeAfter) {
  patch({.ipoints = {{Mode::kRegTrace, trace::Ipoint::kAfter}}});
  warp.registers.predicates[0] = 0;
  EXPECT_EQ(
      run(kMultiply, [](WarpRegisters& registers) { registers.lanes[4].fill(42); }).at(1).at(0, 3),
      42);
}

TEST_P(Probes, ScaleSharedAddressesAndTrimNarrowValues) {
  const Record record = run(kStore).at(3);
  EXPECT_EQ(record.address(5), before(9, 5) * 4 + initial.uniform[5] + 0x20);
  EXPECT_EQ(record.at(2, 5), before(10, 5) & 0xffff);
}

TEST_P(Probes, ReadWhatACopyMoves) {
  // Lane 0 copies all eight bytes, lane 1 leaves out three, and lane 2 reads nothing.
  warp.active = 0x7;
  warp.registers.predicates[2] = 0x4;
  warp.registers.lanes[4] = {0x1000, 0x1003, 0xdead0};
  warp.registers.lanes[5].fill(0x7e00);
  warp.global[0x7e00'0000'1100] = 0x44332211;
  warp.global[0x7e00'0000'1104] = 0x88776655;
  const auto records = run(kCopy);
  ASSERT_EQ(records.size(), 6);
  EXPECT_EQ(records[4].address(1), before(3, 1));
  EXPECT_EQ(records[5].address(1), 0x7e00'0000'1100);
  for (const Record& record : {records[4], records[5]}) {
    EXPECT_EQ((std::array{record.at(2, 0), record.at(2, 1), record.at(2, 2)}),
              (std::array<uint32_t, 3>{0x44332211, 0x44332211, 0}));
    EXPECT_EQ((std::array{record.at(3, 0), record.at(3, 1), record.at(3, 2)}),
              (std::array<uint32_t, 3>{0x88776655, 0x55, 0}));
  }
}

TEST_P(Probes, CorrectTheAddressThatAMovedInstructionReads) {
  constexpr uint64_t kFunction = 0x7f00'ffff'ff00;
  run(kReadPc, [&](WarpRegisters& registers) {
    registers.lanes[10].fill(kFunction + moved_to(kReadPc));
    registers.lanes[11].fill((kFunction + moved_to(kReadPc)) >> 32);
  });
  EXPECT_EQ(uint64_t{warp.registers.lanes[11][9]} << 32 | warp.registers.lanes[10][9],
            kFunction + kReadPc * sass::kInstructionBytes);
}

TEST_P(Probes, CanParkInTheMiddleOfAnAlloca) {
  run(kAlloca, [](WarpRegisters& registers) { registers.lanes[1][3] -= 13; });
  EXPECT_EQ(warp.registers.lanes[1][3] & ~15U, (before(1, 3) - 13) & ~15U);
  EXPECT_EQ(run(kExit).size(), 2);
}

TEST_P(Probes, WaitForRoomAcrossTheWrapOfPositions) {
  constexpr uint32_t kPosition = 0xffff'fff0;
  set_position(kPosition);
  warp.global[kState] = kPosition + 16;
  std::vector<uint32_t> consumed = {kPosition, kPosition + 32 - kRingBytes};
  warp.before_system_load = [&, last = uint64_t{0}](uint64_t address) mutable {
    EXPECT_TRUE(warp.system_order.empty());
    // Each lane's load of one poll sees the same value.
    if (last++ % kLanes != 0) return;
    ASSERT_FALSE(consumed.empty());
    warp.global[address] = consumed.back();
    consumed.pop_back();
  };
  warp.registers.predicates[0] = 0;
  const Record record = run(kMultiply).at(1);
  EXPECT_EQ(record.at(1, 31), before(11, 31));
  EXPECT_TRUE(consumed.empty());
  EXPECT_EQ(warp.global[kState], kPosition + kRingBytes);
}

INSTANTIATE_TEST_SUITE_P(All, Probes,
                         ::testing::Combine(::testing::ValuesIn(sass::supported_archs().begin(),
                                                                sass::supported_archs().end()),
                                            ::testing::Bool()));

}  // namespace
}  // namespace warplens::rewrite

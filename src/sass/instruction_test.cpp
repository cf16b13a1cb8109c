#include "sass/instruction.h"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <rapidcheck.h>

#include "sass/encoder.h"
#include "sass/relocate.h"
#include "sass/semantics.h"

namespace warplens::sass {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;

const Arch kHopper = *find_arch(90);

Instruction parse(std::string_view text) {
  Instruction instruction = parse_instruction(text, kHopper);
  instruction.word = Encoder::nop(1).word;
  return instruction;
}

std::string registers_of(std::string_view text, const Arch& arch = kHopper) {
  const NamedRegisters named = named_registers(parse_instruction(text, arch), arch);
  std::string listed;
  for (const Reg reg : named.lanes) listed += fmt::format(" R{}", number(reg));
  for (const UniformReg reg : named.uniform) listed += fmt::format(" UR{}", number(reg));
  return listed.empty() ? listed : listed.substr(1);
}

TEST(ParseInstruction, SplitsGuardModifiersAndOperands) {
  const Instruction load = parse("@!UP2 LDG.E.64 R4, desc[UR8][R2.64+-0x10] ;");
  EXPECT_EQ(load.guard, (Predicate{2, true, true}));
  EXPECT_EQ(load.name, "LDG");
  EXPECT_THAT(load.modifiers, ElementsAre("E", "64"));
  EXPECT_TRUE(load.operands == (std::vector<Operand>{Reg{4}, Address{.base = Reg{2},
                                                                     .descriptor = UniformReg{8},
                                                                     .offset = -16,
                                                                     .pair_base = true}}));
}

TEST(NamedRegisters, FollowTheOperandsLeftToRight) {
  const std::vector<std::pair<std::string_view, std::string_view>> cases = {
      {"IMAD.WIDE R16, R35, 0x4, R18 ;", "R16 R35 R18"},
      {"FFMA R1, -|R2|.reuse, ~R3, RZ ;", "R1 R2 R3 R255"},
      {"HFMA2 R1, R2.H0_H0, c[0x0] [0x170].H1_H1, R3 ;", "R1 R2 R3"},
      {"LDC R9, c[0x0][R4+0x10] ;", "R9"},
      {"ULDC.64 UR4, c[0x0][0x208] ;", "UR4 UR5"},
      {"LDG.E.128 R4, desc[UR6][R2.64] ;", "R4 R5 R6 R7 R2 R3 UR6 UR7"},
      {"STG.E.U8 desc[UR4][R2.64], R7 ;", "R2 R3 R7 UR4 UR5"},
      {"STS.128 [R3+UR9+0x10], RZ ;", "R3 R255 R255 R255 R255 UR9"},
      {"LDG.E R0, [R2.U32+UR4] ;", "R0 R2 UR4 UR5"},
      {"LDGSTS.E [R73+0x400], desc[UR6][R20.64] ;", "R73 R20 R21 UR6 UR7"},
      {"STAS [R4.64], R7 ;", "R4 R5 R7"},
      {"LDSM.16.MT88.2 R4, [R7] ;", "R4 R5 R7"},
      {"HGMMA.64x64x16.F32 R24, gdesc[UR4].tnspB, R24, !UPT, gsb0 ;", "R24 R24 UR4 UR5 UR6 UR7"},
      {"UTCHMMA tmem[UR9], gdesc[UR4], tmem[UR8], tmem[UR6], idesc[UR7], UP0 ;",
       "UR9 UR4 UR5 UR8 UR6 UR7"},
      {"UTCQMMA gdesc[UR4], gdesc[UR6], tmem[UR8], tmem[UR10], idesc[UR11], tmem[UR12], UPT ;",
       "UR4 UR5 UR6 UR7 UR8 UR10 UR11 UR12 UR13"},
      {"UTMASTG.1D [UR4], [UR8] ;", "UR4 UR5 UR8 UR9"},
      {"UBLKCP.S.S [UR4], [UR6], UR7 ;", "UR4 UR5 UR6 UR7"},
      {"UBLKPF.L2 [UR4], UR7 ;", "UR4 UR5 UR7"},
      {"UTMALDG.2D [UR8], [UR14], desc[UR16] ;", "UR8 UR9 UR10 UR11 UR14 UR15 UR16 UR17"},
      {"UIADD3 UR4, UR5, 0x1, URZ ;", "UR4 UR5 UR63"},
      {"RET.REL.NODEC R20 0x0 ;", "R20"},
      {"CS2R R2, SRZ ;", "R2"},
      {"R2P PR, R3.B1, 0x3 ;", "R3"},
      {"@P0 EXIT ;", ""},
  };
  for (const auto& [text, expected] : cases) EXPECT_EQ(registers_of(text), expected) << text;
  EXPECT_EQ(registers_of("UMOV UR70, URZ ;", *find_arch(100)), "UR70 UR255");
}

TEST(MemoryAccess, KnowsSizeDirectionAndData) {
  struct Case {
    std::string_view text;
    uint32_t bytes;
    bool is_load;
    Reg data;
  };
  for (const Case& one : std::vector<Case>{
           {"LDG.E.LTC128B.S8 R4, [R2.64] ;", 1, true, Reg{4}},
           {"STS.U16 [R2.X4], R5 ;", 2, false, Reg{5}},
           {"REDG.E.ADD.F64.RN.STRONG.GPU desc[UR4][R2.64], R6 ;", 8, false, Reg{6}},
           {"REDG.E.ADD.BF16x8.RN desc[UR4][R2.64], R8 ;", 16, false, Reg{8}},
           {"ATOMG.E.CAS.64.STRONG.GPU PT, R4, [R2], R8, R10 ;", 8, true, Reg{4}},
           {"ATOMS.ADD RZ, [R2], R9 ;", 4, false, Reg{9}},
           {"ATOMS.CAST.SPIN R4, [R2], R8, R9 ;", 4, false, Reg{9}},
           {"STSM.16.M88.4 [R2], R12 ;", 16, false, Reg{12}},
           {"LDG.E.ENL2.256 R8, R4, desc[UR4][R2.64] ;", 32, true, Reg{8}},
       }) {
    const MemoryAccess access = memory_access(parse(one.text)).value();
    EXPECT_EQ(access.bytes, one.bytes) << one.text;
    EXPECT_EQ(access.operands.at(0).is_load, one.is_load) << one.text;
    EXPECT_EQ(access.data, one.data) << one.text;
  }
  EXPECT_FALSE(memory_access(parse("LDC R1, c[0x0][0x28] ;")));
  EXPECT_FALSE(memory_access(parse("UBLKCP.S.G [UR4], [UR6], UR8 ;")));
}

TEST(HeldRegisters, CoverTheAccumulatorAndOperandA) {
  EXPECT_EQ(held_registers(parse("HGMMA.64x16x16.F32 R24, R4, gdesc[UR4], R24 ;")),
            register_range(Reg{24}, 8) | register_range(Reg{4}, 4));
  EXPECT_TRUE(held_registers(parse("HMMA.16816.F32 R4, R8, R12, R4 ;")).none());
}

TEST(MakeObservable, AddsOnlyTheScoreboardThatIsMissing) {
  const auto scoreboards = [](std::string_view text, uint32_t sm = 90) {
    const Word word = make_observable(parse(text), *find_arch(sm));
    return std::string(word.get(kWriteScoreboard) != kNoScoreboard ? "write" : "") +
           (word.get(kReadScoreboard) != kNoScoreboard ? "read" : "");
  };
  EXPECT_EQ(scoreboards("LDS R4, [R2] ;"), "write");
  EXPECT_EQ(scoreboards("STS [R2], R4 ;"), "read");
  EXPECT_EQ(scoreboards("SYNCS.ARRIVE.TRANS64 RZ, [UR4], R3 ;"), "read");
  EXPECT_EQ(scoreboards("@!PT LDS RZ, [RZ] ;"), "");
  // Its first operand is no result, and a scoreboard for one faults on hardware.
  EXPECT_EQ(scoreboards("BAR.SYNC.DEFER_BLOCKING R4, R5 ;"), "");
  EXPECT_EQ(scoreboards("FADD R4, R2, R3 ;"), "");
  EXPECT_EQ(scoreboards("DFMA R4, R2, R6, R8 ;"), "");
  EXPECT_EQ(scoreboards("DFMA R4, R2, R6, R8 ;", 86), "write");
}

TEST(IsMovable, LeavesAnUnknownOpcodeThatMayNameCode) {
  EXPECT_TRUE(is_movable(parse("FUTURE.OP R1, R2, 0x7 ;"), 0x1000));
  EXPECT_FALSE(is_movable(parse("FUTURE.OP R1, 0x230 ;"), 0x1000));
  EXPECT_TRUE(is_movable(parse("IADD3 R1, R1, 0x230, RZ ;"), 0x1000));
}

TEST(ParseListing, KeepsTheTextAndAcceptsCrLf) {
  const Bytes code(32);
  const auto listed = parse_listing(
      "\t.headerflags\r\n  /*0000*/   @P0 EXIT ;\r\n\r\n/*0010*/ NOP;\r\n", code, kHopper);
  ASSERT_TRUE(listed.ok());
  EXPECT_EQ((*listed)[0].text, "@P0 EXIT ;");
  EXPECT_EQ((*listed)[1].text, "NOP;");
}

TEST(ParseListing, NamesTheInstructionThatIsMissing) {
  const auto listed = parse_listing("/*0000*/ NOP;\n/*0020*/ NOP;\n", Bytes(48), kHopper);
  ASSERT_FALSE(listed.ok());
  EXPECT_THAT(listed.error().what, HasSubstr("no instruction at 0x10"));
}

TEST(ParseOperand, RecoversAnyAddress) {
  EXPECT_TRUE(rc::check([](bool described, bool with_uniform) {
    Address address{.base = Reg(*rc::gen::inRange(0, 255)),
                    .offset = *rc::gen::inRange(-(1 << 23), 1 << 23),
                    .scale = *rc::gen::element<uint8_t>(1, 4, 8, 16)};
    if (described) address.descriptor = UniformReg(*rc::gen::inRange(0, 63));
    if (with_uniform) address.uniform = UniformReg(*rc::gen::inRange(0, 63));
    const std::string text = fmt::format(
        "{}[R{}{}{}+{:#x}]",
        described ? fmt::format("desc[UR{}]", number(*address.descriptor)) : "",
        number(*address.base), address.scale == 1 ? "" : fmt::format(".X{}", address.scale),
        with_uniform ? fmt::format("+UR{}", number(*address.uniform)) : "", address.offset);
    RC_ASSERT(parse_operand(text, kHopper) == Operand(address));
  }));
}

TEST(ParseInstruction, AnyTextStaysWithinTheRegisterFiles) {
  const auto pieces = rc::gen::element<std::string>(
      "LDG.E.128 ", "LDGSTS.E ", "HGMMA.64x999 ", "ATOMS.x ", "UBLKCP.S.G ",
      "UTMALDG.5D.MULTICAST ", "[UR61]", "@", "!", "P0", "UR62", "R254", "R999", "[", "]", "desc",
      "c", "+", "-", "0x", "f", ".64", ".X", ", ", " ", ";", "|");
  EXPECT_TRUE(rc::check([&] {
    std::string text;
    for (const std::string& piece : *rc::gen::container<std::vector<std::string>>(pieces))
      text += piece;
    const Instruction instruction = parse(text);
    RC_ASSERT(instruction.text == text);
    for (const UniformReg reg : named_registers(instruction, kHopper).uniform)
      RC_ASSERT(number(reg) <= 63);
    RC_ASSERT(!held_registers(instruction).test(255));
    if (const auto access = memory_access(instruction)) RC_ASSERT(access->bytes <= 32U);
  }));
}

}  // namespace
}  // namespace warplens::sass

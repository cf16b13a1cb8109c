#include "sass/encoder.h"

#include <fmt/core.h>
#include <gtest/gtest.h>

#include "kernels/cubins.h"

namespace warplens::sass {
namespace {

using testing::disassemble;
using testing::meaning;

class EncoderOn : public ::testing::TestWithParam<Arch> {
 protected:
  struct Case {
    Op op;
    std::string text;
  };

  static void expect_texts(const std::vector<Case>& cases) {
    std::vector<Word> code;
    code.reserve(cases.size());
    for (const Case& one : cases) code.push_back(one.op.word);
    const auto listed = disassemble(GetParam(), code);
    for (size_t i = 0; i < cases.size(); ++i) EXPECT_EQ(meaning(listed[i]), cases[i].text);
  }

  const Encoder encoder{GetParam()};
};

constexpr Reg kR4{4};
constexpr Reg kR6{6};
constexpr Reg kR9{9};
constexpr Reg kR252{252};
constexpr Predicate kP2{2};
constexpr Predicate kP6{6};

TEST_P(EncoderOn, Arithmetic) {
  const std::string carries = GetParam().sm >= 100 ? " PT, PT," : "";
  expect_texts({
      {Encoder::nop(15), "NOP"},
      {Encoder::move(kR4, kR252), "MOV R4, R252"},
      {Encoder::move(kR9, kRZ).when(!kP6), "@!P6 MOV R9, RZ"},
      {Encoder::move(kR9, 0xfedcba98U), "MOV R9, 0xfedcba98"},
      {Encoder::move(kR9, UniformReg{62}), "MOV R9, UR62"},
      {Encoder::add(kR4, kR6, -1), "IADD3 R4," + carries + " R6, -0x1, RZ"},
      {Encoder::add(kR4, kR6, 0, kR9), "IADD3 R4," + carries + " R6, 0x0, R9"},
      {Encoder::subtract(kR4, kR6, -400, kR9), "IADD3 R4," + carries + " R6, -0x190, -R9"},
      {Encoder::multiply_add(kR4, kR6, kR9, kR252), "IMAD R4, R6, R9, R252"},
      {Encoder::index(kR4, kR9, kR6, kR252), "IMAD.WIDE.U32 R4, R9, R6, R252"},
      {Encoder::index(kR4, kR9, -32, kR6), "IMAD.WIDE R4, R9, -0x20, R6"},
      {Encoder::bit_and(kR4, kR6, kR9), "LOP3.LUT R4, R6, R9, RZ, 0xc0, !PT"},
      {Encoder::bit_and(kR4, kR6, 0xfffffff0U), "LOP3.LUT R4, R6, 0xfffffff0, RZ, 0xc0, !PT"},
      {Encoder::shift_right(kR4, kR9, 5), "SHF.R.U32.HI R4, RZ, 0x5, R9"},
      {Encoder::shift_right(kR4, kR9, kR6), "SHF.R.U32.HI R4, RZ, R6, R9"},
      {Encoder::bit_xor(kR4, kR6, kR9), "LOP3.LUT R4, R6, R9, RZ, 0x3c, !PT"},
      {encoder.move(UniformReg{60}, kR9), "R2UR UR60, R9"},
      {Encoder::highest_bit(kR4, kR9), "FLO.U32 R4, R9"},
  });
}

TEST_P(EncoderOn, PredicatesAndLanes) {
  const Predicate not_up3{3, true, true};
  expect_texts({
      {Encoder::compare(kP2, kR4, Compare::kLess, kRZ), "ISETP.LT.AND P2, PT, R4, RZ, PT"},
      {Encoder::compare(kP6, kR4, Compare::kEqual, kR9), "ISETP.EQ.AND P6, PT, R4, R9, PT"},
      {Encoder::compare(kP2, kR4, Compare::kGreater, kR9), "ISETP.GT.AND P2, PT, R4, R9, PT"},
      {Encoder::compare(kP2, kR4, Compare::kNotEqual, kR9), "ISETP.NE.AND P2, PT, R4, R9, PT"},
      {Encoder::both(kP2, !kP6, kP2), "PLOP3.LUT P2, PT, !P6, PT, P2, 0x80, 0x0"},
      {Encoder::both(kP6, kPT, not_up3), "PLOP3.LUT P6, PT, PT, PT, !UP3, 0x80, 0x0"},
      {Encoder::save_predicates(kR9), "P2R R9, PR, RZ, 0x7f"},
      {Encoder::restore_predicates(kR9, 0x4), "R2P PR, R9, 0x4"},
      {Encoder::ballot(kR9, !kP2), "VOTE.ANY R9, PT, !P2"},
      {Encoder::any(kP6, kP2), "VOTE.ANY P6, P2"},
      {Encoder::shuffle(kR4, kR6, kR9), "SHFL.IDX PT, R4, R6, R9, 0x1f"},
      {Encoder::read(kR9, SpecialReg::kLaneId), "S2R R9, SR_LANEID"},
      {Encoder::read(kR9, SpecialReg::kSm), "S2R R9, SR_VIRTUALSMID"},
      {Encoder::read(kR9, SpecialReg::kWarpSlot), "S2R R9, SR_VIRTID"},
      {Encoder::read_nanoseconds(kR9), "CS2R.32 R9, SR_GLOBALTIMERLO"},
      {Encoder::read(kR9, SpecialReg::kThreadX), "S2R R9, SR_TID.X"},
      {Encoder::read(kR9, SpecialReg::kThreadY), "S2R R9, SR_TID.Y"},
      {Encoder::read(kR9, SpecialReg::kThreadZ), "S2R R9, SR_TID.Z"},
      {Encoder::read(kR9, SpecialReg::kCtaX), "S2R R9, SR_CTAID.X"},
      {Encoder::read(kR9, SpecialReg::kCtaY), "S2R R9, SR_CTAID.Y"},
      {Encoder::read(kR9, SpecialReg::kCtaZ), "S2R R9, SR_CTAID.Z"},
  });
}

TEST_P(EncoderOn, Memory) {
  std::vector<Case> cases = {
      {Encoder::load_constant(kR4, Width::k64, 0x7ff8), "LDC.64 R4, c[0x0][0x7ff8]"},
      {Encoder::load_constant(kR9, Width::k32, 0x28), "LDC R9, c[0x0][0x28]"},
      {Encoder::load_stack(kR4, Width::k64, -48), "LDL.64 R4, [R1+-0x30]"},
      {Encoder::load_stack(kR9, Width::k32, -4), "LDL R9, [R1+-0x4]"},
      {Encoder::store_stack(-48, kR4, Width::k64), "STL.64 [R1+-0x30], R4"},
      {Encoder::store_stack(-4, kR9, Width::k32), "STL [R1+-0x4], R9"},
      {encoder.load(kR4, Width::k64, {kR6, 32}, Coherence::kReadOnly),
       "LDG.E.64.CONSTANT R4, [R6.64+URZ+0x20]"},
      {encoder.load(kR9, Width::k32, {kR6}, Coherence::kSystem),
       "LDG.E.STRONG.SYS R9, [R6.64+URZ]"},
      {Encoder::load(kR9, Width::k32, {kR6, -16}, UniformReg{8}, Coherence::kDevice),
       "LDG.E.STRONG.GPU R9, [R6.64+UR8+-0x10]"},
      {encoder.store({kR6, 128}, kR4, Width::k128, Coherence::kSystem),
       "STG.E.128.STRONG.SYS [R6.64+URZ+0x80], R4"},
      {encoder.store({kR6}, kR9, Width::k32, Coherence::kDevice),
       "STG.E.STRONG.GPU [R6.64+URZ], R9"},
      {encoder.fetch_add(kR4, {kR6}, kR252).when(kP2),
       "@P2 ATOMG.E.ADD.64.STRONG.GPU PT, R4, [R6.64+URZ], R252"},
      {Encoder::load(kR4, Width::k128, {kRZ, 16}, UniformReg{8}, Coherence::kDevice),
       fmt::format("LDG.E.128.STRONG.GPU R4, [{}UR8+0x10]", GetParam().sm < 90 ? "" : "RZ.U32+")},
      {Encoder::system_fence(), "MEMBAR.ALL.SYS"},
      {Encoder::error_barrier(), "ERRBAR"},
  };
  if (GetParam().has_clusters()) cases.push_back({Encoder::cluster_error_barrier(), "CGAERRBAR"});
  expect_texts(cases);
}

TEST_P(EncoderOn, BranchesReachNearAndFar) {
  std::vector<Case> cases;
  for (const uint32_t target : {0x0, 0x10, 0x20, 0x3f0, 0x400, 0x440, 0x0, 0x123450, 0x3ffffff0}) {
    cases.push_back({encoder.branch(offset_of(cases.size()), CodeOffset{target}),
                     fmt::format("BRA {:#x}", target)});
  }
  expect_texts(cases);
}

TEST(Encoder, RefusesAMisalignedPair) {
  EXPECT_THROW(Encoder::load_stack(kR9, Width::k64, 0), std::logic_error);
}

INSTANTIATE_TEST_SUITE_P(All, EncoderOn,
                         ::testing::ValuesIn(supported_archs().begin(), supported_archs().end()),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace warplens::sass

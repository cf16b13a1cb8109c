#include "analysis/mma.h"

#include <fmt/format.h>
#include <gmock/gmock.h>

#include <cstring>

#include "analysis/mma_warp.h"
#include "kernels/cubins.h"
#include "sass/semantics.h"
#include "support/text.h"

namespace warplens::analysis {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using trace::Mode;

/// The parameters of the kernels in tests/kernels/tensor_cores.cu.
struct Operands {
  uint64_t a = 0x4000'4040'0001'0040;  // At 0x400, leading offset 16, stride 1024, 128B swizzle.
  uint64_t b = 0x8000'4020'0008'0440;  // At 0x4400, leading offset 128, stride 512, 64B swizzle.
  uint32_t accumulator = 0x100, a_in_tmem = 0x200, instruction = 0;
  uint32_t scale_a = 0x300, scale_b = 0x304, metadata = 0x400;
};

/// Runs the uniform loads and moves of a compiled kernel up to its MMA, and records what reg_trace
/// would. So the compiler, and no table of ours, says which register holds which operand.
struct Recorded {
  Recorded(const std::string& kernel, uint32_t instruction_descriptor) {
    constexpr int32_t kParameters = 0x380;
    const Operands operands{.instruction = instruction_descriptor};
    static const std::string listing =
        testing::list_cubin(testing::test_cubin("tensor_cores", "100a"), {"-c"});
    const sass::Arch arch = *sass::find_arch(100);
    std::array<uint32_t, 256> uniforms{};
    const std::string_view code =
        std::string_view(listing).substr(listing.find("\n.text." + kernel + ":"));
    for (const std::string_view line : split_list(code, '\n')) {
      if (line.find("*/") == std::string_view::npos) continue;
      text = trim_spaces(line.substr(line.find("*/") + 2));
      const sass::Instruction step = sass::parse_instruction(text, arch);
      const auto named = step.all<sass::UniformReg>();
      if (step.name == "UMOV") uniforms[number(named.at(0))] = uniforms[number(named.at(1))];
      if (step.name == "LDCU") {
        const size_t bytes = step.has_modifier("128") ? 16 : step.has_modifier("64") ? 8 : 4;
        const int32_t offset = step.all<sass::Constant>().at(0).offset - kParameters;
        std::memcpy(&uniforms[number(named.at(0))],
                    reinterpret_cast<const char*>(&operands) + offset, bytes);
      }
      if (!step.name.ends_with("MMA")) continue;
      for (const auto reg : named_registers(step, arch).uniform) {
        numbers.push_back(static_cast<uint8_t>(reg));
        values.push_back(uniforms[numbers.back()]);
      }
      return;
    }
  }

  MmaExecution decode() const {
    return MmaInstruction::parse(text).value().decode({numbers, values.data()});
  }

  std::string text;
  std::vector<uint8_t> numbers;
  std::vector<uint32_t> values;
};

constexpr uint32_t shape(uint32_t m, uint32_t n) { return m >> 4 << 24 | n >> 3 << 17; }
constexpr uint32_t types(uint32_t a, uint32_t b, uint32_t d = 0) {
  return a << 7 | b << 10 | d << 4;
}
constexpr uint32_t kSparse = 1 << 2, kUe8m0 = 1 << 23;

std::string summary(const MmaForm& form) {
  std::string text = fmt::format("{}x{}x{} {} {} {}", form.m, form.n, form.k, form.a.type,
                                 form.b.type, form.accumulator_type);
  if (form.scale_block != 0) text += fmt::format(" {}/{}", form.scale_type, form.scale_block);
  return text;
}

TEST(Blackwell, NamesTheRegistersThatTheCompilerFilled) {
  EXPECT_THAT(Recorded("fp8", 7).values,
              ElementsAre(0x10040, 0x40004040, 0x80440, 0x80004020, 0x100, 0, 7));
  EXPECT_THAT(Recorded("sparse", 7).values,
              ElementsAre(0x10040, 0x40004040, 0x80440, 0x80004020, 0x100, 0x400, 7));
  EXPECT_THAT(Recorded("a_in_tmem", 7).values,
              ElementsAre(0x200, 0x80440, 0x80004020, 0x100, 0, 7));
  for (const char* kernel : {"mxfp8", "mxfp4", "nvfp4"}) {
    EXPECT_THAT(Recorded(kernel, 7).values,
                ElementsAre(0x10040, 0x40004040, 0x80440, 0x80004020, 0x100, 0, 7, 0x300, 0x304));
  }
}

TEST(Blackwell, DecodesEachKind) {
  const auto form = [](const char* kernel, uint32_t bits) {
    return summary(Recorded(kernel, bits).decode().form);
  };
  EXPECT_EQ(form("f16", shape(128, 256) | types(1, 1, 1)), "128x256x16 bf16 bf16 f32");
  EXPECT_EQ(form("tf32", shape(64, 8) | types(2, 2, 1)), "64x8x8 tf32 tf32 f32");
  EXPECT_EQ(form("i8", shape(128, 64) | types(0, 1, 2)), "128x64x32 u8 s8 s32");
  EXPECT_EQ(form("fp8", shape(128, 128) | types(0, 1, 0)), "128x128x32 e4m3 e5m2 f16");
  EXPECT_EQ(form("sparse", shape(128, 128) | kSparse), "128x128x32 f16 f16 f16");
  EXPECT_EQ(form("mxfp8", shape(128, 192) | types(0, 5, 3) | kUe8m0 | 3U << 29),
            "128x192x32 e4m3 e2m1 f32 ue8m0/32");
  EXPECT_EQ(form("mxfp4", shape(128, 256) | types(1, 1) | kUe8m0),
            "128x256x64 e2m1 e2m1 f32 ue8m0/32");
  EXPECT_EQ(form("nvfp4", shape(128, 256) | types(1, 1)), "128x256x64 e2m1 e2m1 f32 ue4m3/16");
  EXPECT_EQ(Recorded("two_ctas", 0).decode().form.cta_group, 2U);
}

TEST(Blackwell, DecodesTheOperands) {
  const MmaExecution run = Recorded("f16", 1 << 16).decode();
  EXPECT_EQ(run.a_start, 0x400U);
  EXPECT_EQ(run.b_start, 0x4400U);
  EXPECT_TRUE((run.form.a.layout == SharedLayout{16, 1024, "128B"}));
  EXPECT_TRUE((run.form.b.layout == SharedLayout{128, 512, "64B"}));
  EXPECT_TRUE(run.form.b.transposed && !run.form.a.transposed);

  const MmaExecution from_tmem = Recorded("a_in_tmem", 0).decode();
  EXPECT_EQ(from_tmem.form.a.source, "tensor_memory");
  EXPECT_EQ(from_tmem.a_start, 0x200U);
  EXPECT_EQ(from_tmem.b_start, 0x4400U);
}

TEST(Hopper, ReadsTypesAndShapeFromTheMnemonic) {
  const auto form = [](const std::string& mnemonic) {
    return summary(MmaInstruction::parse(mnemonic + " R24, gdesc[UR4], R24, UP0, gsb0 ;")
                       .value()
                       .decode({})
                       .form);
  };
  EXPECT_EQ(form("HGMMA.64x256x16.F32"), "64x256x16 f16 f16 f32");
  EXPECT_EQ(form("HGMMA.SP.64x8x32.F16"), "64x8x32 f16 f16 f16");
  EXPECT_EQ(form("HGMMA.64x8x8.F32.TF32"), "64x8x8 tf32 tf32 f32");
  EXPECT_EQ(form("QGMMA.64x8x32.F32.E4M3.E5M2"), "64x8x32 e4m3 e5m2 f32");
  EXPECT_EQ(form("IGMMA.64x8x32.S8.U8"), "64x8x32 s8 u8 s32");
  EXPECT_EQ(form("BGMMA.64x8x256.AND.POPC"), "64x8x256 b1 b1 s32");
  EXPECT_FALSE(MmaInstruction::parse("HMMA.16816.F32 R4, R8, R12, R4 ;"));
}

TEST(Hopper, FindsBInTheSecondPairWhenAIsInRegisters) {
  const std::vector<uint8_t> numbers{4, 5, 6, 7};
  const std::vector<uint32_t> values{1, 2, 0x80440, 0xc0000020};
  const auto mma =
      MmaInstruction::parse("HGMMA.64x8x16.F32 R24, R28, gdesc[UR4].negB.tnspB, R24, UP0, gsb0 ;");
  const MmaExecution run = mma.value().decode({numbers, values.data()});
  EXPECT_EQ(run.form.a.source, "registers");
  EXPECT_EQ(run.b_start, 0x4400U);
  EXPECT_TRUE((run.form.b.layout == SharedLayout{128, 512, "32B"}));
  EXPECT_TRUE(run.form.b.transposed && run.form.b.negated && !run.form.a.negated);
}

/// Two warpgroups, each with one 64x128 accumulator and four MMAs to a commit, in both modes.
MmaAnalysis run_gemm(std::array<uint32_t, 2> a_starts, std::array<uint32_t, 2> b_starts,
                     const std::vector<uint8_t>& uregs = {4, 5, 6, 7}) {
  const std::string mma = "HGMMA.64x128x16.F32.BF16 R24, gdesc[UR4], R24, UP0";
  const auto kernel = std::make_shared<trace::KernelInfo>(
      trace::KernelInfo{.instructions = {{.sass = mma + " ;"}, {.sass = mma + ", gsb0 ;"}}});
  const std::vector<trace::Site> sites{
      {.mode = Mode::kRegTrace, .uregs = uregs},
      {.mode = Mode::kRegTrace, .opcode_id = 1, .pc = 16, .uregs = uregs},
      {.mode = Mode::kOpcodeOnly}};
  trace::RecordBatch batch;
  for (uint32_t step = 0; step < 8; ++step) {
    for (uint32_t warp = 0; warp < 8; ++warp) {
      batch.add({.site = 2, .warp = warp}, 0);
      const std::array<uint32_t, 4> values{a_starts[warp / 4] + 2 * step, 0,
                                           b_starts[warp / 4] + 2 * step, 0};
      std::copy_n(values.begin(), uregs.size(),
                  batch.add({.site = step % 4 == 3, .warp = warp}, uregs.size()).begin());
    }
  }
  MmaAnalysis analysis({kernel, {.block = {256, 1, 1}}});
  analysis.add(batch, sites);
  return analysis;
}

std::optional<CtaTile> tile_of(const MmaAnalysis& analysis) {
  return analysis.uses().at(0).tiles.tile(analysis.uses().at(0).form);
}

TEST(MmaAnalysis, InfersTheTileFromWhatWarpgroupsShare) {
  EXPECT_TRUE((tile_of(run_gemm({0, 512}, {1024, 1024})) == CtaTile{128, 128, 64}));
  EXPECT_TRUE((tile_of(run_gemm({0, 0}, {1024, 2048})) == CtaTile{64, 256, 64}));
  EXPECT_TRUE((tile_of(run_gemm({0, 512}, {1024, 2048})) == CtaTile{64, 128, 64}));
}

TEST(WarpMma, ReadsWhatNvdisasmPrints) {
  for (const auto& [mnemonic, expected] :
       std::initializer_list<std::pair<std::string, const char*>>{
           {"HMMA.16816.F32", "16x8x16 f16 f16 f32"},
           {"HMMA.1688.F16", "16x8x8 f16 f16 f16"},
           {"HMMA.1684.F32.TF32", "16x8x4 tf32 tf32 f32"},
           {"IMMA.8816.S8.U8", "8x8x16 s8 u8 s32"},
           {"IMMA.16864.S4.U4", "16x8x64 s4 u4 s32"},
           {"BMMA.168256.AND.POPC", "16x8x256 b1 b1 s32"},
           {"QMMA.16832.F32.E4M3.E5M2", "16x8x32 e4m3 e5m2 f32"},
           {"DMMA.884", "8x8x4 f64 f64 f64"},
           {"DMMA.16x8x4", "16x8x4 f64 f64 f64"}}) {
    EXPECT_EQ(summary(parse_warp_mma(mnemonic + " R8, R12, R16, R8 ;").value()), expected);
  }
  EXPECT_TRUE(parse_warp_mma("HMMA.SP.16832.F32 R8, R12, R16, R8, R12, 0x0 ;").value().sparse);
  const MmaForm scaled =
      parse_warp_mma("OMMA.SF.16864.F32.E2M1.E2M1.UE4M3.4X R8, R12, R16, R8, R18, R19, URZ ;")
          .value();
  EXPECT_EQ(std::tie(scaled.b.type, scaled.scale_type, scaled.scale_block),
            std::tuple("e2m1", "ue4m3", 16U));
  EXPECT_FALSE(parse_warp_mma("HGMMA.64x8x8.F32.TF32 R24, gdesc[UR4], R24 ;"));
  EXPECT_FALSE(parse_warp_mma("HFMA2.MMA R0, -RZ, RZ, 0, 0 ;"));
}

TEST(MmaAnalysis, CountsWarpLevelMmasFromOpcodesAlone) {
  const auto kernel = std::make_shared<trace::KernelInfo>(
      trace::KernelInfo{.instructions = {{.sass = "@P0 HMMA.16816.F32.BF16 R8, R12, R16, R8 ;"}}});
  trace::RecordBatch batch;
  for (uint32_t warp = 0; warp < 3; ++warp) batch.add({.warp = warp}, 0);
  MmaAnalysis analysis({kernel});
  analysis.add(batch, std::vector<trace::Site>(1));
  EXPECT_EQ(analysis.total_ops(), 3U);
  EXPECT_EQ(summary(analysis.uses().at(0).form), "16x8x16 bf16 bf16 f32");
  EXPECT_FALSE(tile_of(analysis));
  EXPECT_THAT(analysis.notes(), ElementsAre());
}

TEST(MmaAnalysis, CountsAnExecutionOnce) {
  const MmaAnalysis analysis = run_gemm({0, 512}, {1024, 1024});
  EXPECT_EQ(analysis.total_ops(), 64U);
  EXPECT_EQ(analysis.uses().size(), 1U);
  EXPECT_THAT(analysis.notes(), ElementsAre());
}

TEST(MmaAnalysis, SaysWhenOnlyTheNamedRegisterWasRecorded) {
  const MmaAnalysis analysis = run_gemm({0, 512}, {1024, 1024}, {4});
  EXPECT_THAT(analysis.notes(), ElementsAre(HasSubstr("lacks the implied uniform registers")));
  EXPECT_EQ(summary(analysis.uses().at(0).form), "64x128x16 bf16 bf16 f32");
  EXPECT_FALSE(tile_of(analysis));
}

}  // namespace
}  // namespace warplens::analysis

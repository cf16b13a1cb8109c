#include "rewrite/merging.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <numeric>
#include <random>

#include "kernels/cubins.h"

namespace warplens::rewrite {
namespace {

using trace::Mode;
using Stretches = std::vector<std::vector<uint32_t>>;

struct Planned {
  Planned(const std::vector<std::string>& texts, trace::ModeSet modes, bool merges = true) {
    const sass::Arch arch = testing::must(sass::find_arch(90));
    KernelCode code;
    std::vector<sass::Instruction>& instructions = code.functions.emplace_back().instructions;
    for (const std::string& text : texts) {
      instructions.push_back(sass::parse_instruction(text, arch));
      instructions.back().pc = sass::offset_of(instructions.size() - 1);
    }
    const ProbePlan plan{modes};
    trace::KernelInfo kernel;
    SitePlanner planner(plan, arch, kernel.sites, table.probes);
    planner.study(code);
    for (const sass::Instruction& instruction : instructions)
      probes.push_back(planner.plan(instruction, probes.size()));
    if (merges) merge_probes(instructions, modes, probes, table.probes);
    table.kernel = std::make_shared<trace::KernelInfo>(kernel);
  }

  /// The instructions of each probe that comes before one.
  Stretches stretches() const {
    Stretches all;
    for (const InstructionProbes& at : probes) {
      if (!at.before) continue;
      all.emplace_back();
      for (const RecordRecipe& recipe : table.probes[at.before->site].records)
        all.back().push_back(table.kernel->sites[recipe.site].opcode_id);
    }
    return all;
  }

  /// Runs the code once, where instruction i gives the register `results[i]` a new value.
  trace::RecordBatch run(const std::vector<uint8_t>& results) const {
    std::array<uint32_t, 256> registers{};
    std::iota(registers.begin(), registers.end(), 1000);
    trace::RecordBatch batch;
    for (uint32_t i = 0; i < probes.size(); ++i) {
      if (const std::optional<Capture>& capture = probes[i].before) {
        std::vector<uint32_t> words;
        for (const LaneValue& value : capture->lanes)
          words.insert(words.end(), trace::kLanes, registers[number(std::get<sass::Reg>(value))]);
        for (const sass::UniformReg reg : capture->uniform) words.push_back(77 * number(reg));
        const RecordHeader header{pack_site_and_size(capture->site, capture->record_bytes()), ~0U};
        const LaunchShape shape{{1, 1, 1}, {32, 1, 1}};
        EXPECT_TRUE(is_plausible(table, shape, header));
        decode_record(table, shape, header, words.data(), 0, batch);
      }
      registers[results[i]] = 5000 + i;
    }
    return batch;
  }

  SiteTable table;
  std::vector<InstructionProbes> probes;
};

TEST(Merging, JoinsAccessesUpToABarrierUnlessTheirAddressChanges) {
  const Planned planned(
      {"LDS R4, [R2] ;", "FFMA R8, R4, R4, R8 ;", "LDS.128 R4, [R2+0x80] ;", "LDS R9, [R7] ;",
       "STS [R3], R10 ;", "BAR.SYNC.DEFER_BLOCKING 0x0 ;", "LDS R4, [R2] ;", "@P0 LDS R5, [R2] ;",
       "@P0 LDS R6, [R2] ;", "ISETP.EQ.AND P0, PT, R6, RZ, PT ;", "@P0 LDS R6, [R2] ;", "EXIT ;"},
      {Mode::kRace});
  EXPECT_EQ(planned.stretches(), (Stretches{{0, 2}, {3, 4, 5}, {6}, {7, 8}, {10}, {11}}));
}

TEST(Merging, NeverPassesAWaitOrAPlaceWhereLanesJoin) {
  for (const char* between : {"SYNCS.PHASECHK.TRANS64.TRYWAIT P0, [R5+URZ], R9 ;", "BSYNC B0 ;",
                              "WARPSYNC.ALL ;", "NANOSLEEP R9 ;", "YIELD ;", "CCTL.IVALL ;",
                              "WARPGROUP.DEPBAR.LE gsb0, 0x0 ;", "@P0 EXIT ;", "FNEW R9, R9 ;"}) {
    for (const Mode mode : {Mode::kRace, Mode::kOpcodeOnly}) {
      const Planned planned({"LDS R4, [R2] ;", between, "LDS R6, [R2] ;"}, {mode});
      EXPECT_EQ(planned.stretches().back(), std::vector<uint32_t>{2}) << between;
    }
  }
}

TEST(Merging, EndsATracesProbeWhereAGlobalAccessMayFault) {
  const std::vector<std::string> code = {"LDS R4, [R2] ;", "LDG.E R5, desc[UR4][R10.64] ;",
                                         "LDS R6, [R2] ;"};
  EXPECT_EQ(Planned(code, {Mode::kMemAddrTrace}).stretches(), (Stretches{{0, 1}, {2}}));
  EXPECT_EQ(Planned(code, {Mode::kRace}).stretches(), (Stretches{{0, 1, 2}}));
}

TEST(Merging, StopsAtItsLimit) {
  const std::vector<std::string> code(kMostMergedInstructions + 1, "MOV R2, R3 ;");
  EXPECT_EQ(Planned(code, {Mode::kOpcodeOnly}).stretches().size(), 2);
}

TEST(Merging, LeavesTheRecordsOfRandomCodeAsTheyWere) {
  std::mt19937 random(1);
  size_t merged = 0;
  for (int round = 0; round < 200; ++round) {
    std::vector<std::string> code;
    std::vector<uint8_t> results;
    const auto any = [&] { return static_cast<uint8_t>(2 + random() % 24); };
    for (int i = 0; i < 30; ++i) {
      const uint8_t result = any(), a = any(), b = any();
      const std::array forms = {fmt::format("IADD3 R{}, R{}, UR{}, RZ ;", result, a, b),
                                fmt::format("LDS R{}, [R{}+UR{}+0x10] ;", result, a, b),
                                fmt::format("LDG.E R{}, desc[UR4][R{}.64] ;", result, a & ~1),
                                fmt::format("STS [R{}], R{} ;", a, b)};
      const size_t form = random() % forms.size();
      code.push_back(forms[form]);
      results.push_back(form == 3 ? 255 : result);
    }
    const trace::ModeSet modes = std::array<trace::ModeSet, 3>{
        {{Mode::kRace}, {Mode::kMemAddrTrace}, {Mode::kRegTrace, Mode::kMemAddrTrace}}}[round % 3];
    const Planned together(code, modes), apart(code, modes, false);
    const trace::RecordBatch got = together.run(results), wanted = apart.run(results);
    ASSERT_TRUE(std::ranges::equal(got.heads(), wanted.heads())) << round;
    ASSERT_TRUE(std::ranges::equal(got.words(), wanted.words())) << round;
    merged += apart.stretches().size() - together.stretches().size();
  }
  EXPECT_GT(merged, 2000);
}

}  // namespace
}  // namespace warplens::rewrite

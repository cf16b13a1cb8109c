#include "rewrite/rewrite.h"

#include <fmt/core.h>
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <rapidcheck.h>

#include "cubin/module.h"
#include "cubin/resources.h"
#include "rewrite/kernel_code.h"
#include "rewrite/testing/oracle.h"
#include "support/files.h"

namespace warplens::rewrite {
namespace {

using ::testing::Contains;
using testing::disassembler;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using testing::kEveryMode;
using testing::list_cubin;
using testing::must;
using testing::rewrite_and_check;
using testing::test_cubin;
using trace::Mode;

const ProbePlan kOpcodes{{Mode::kOpcodeOnly}};

/// The second word of one of the kernel's attributes in `.nv.info`.
uint32_t stated(ByteView image, std::string_view kernel, cubin::AttributeId id) {
  const cubin::ElfFile file = must(cubin::ElfFile::parse(image));
  const cubin::SymbolIndex symbol = must(cubin::find_kernel(file, kernel)).symbol;
  for (const cubin::Attribute& attribute : must(cubin::module_attributes(file))) {
    if (attribute.id == id && attribute.word(0) == symbol) return attribute.word(1);
  }
  throw std::runtime_error("no such attribute");
}

uint32_t registers(ByteView image, std::string_view kernel) {
  return stated(image, kernel, cubin::AttributeId::kRegisterCount);
}
uint32_t stack(ByteView image, std::string_view kernel) {
  return stated(image, kernel, cubin::AttributeId::kMinStackSize);
}

/// nvdisasm, except that it prints `to` wherever it would print `from`.
sass::Disassembler misreading(const std::string& from, const std::string& to) {
  return [=](const sass::Arch& arch, ByteView code) -> Result<std::string> {
    std::string listing = must(disassembler()(arch, code));
    for (size_t at = 0; (at = listing.find(from, at)) != std::string::npos; at += to.size())
      listing.replace(at, from.size(), to);
    return listing;
  };
}

std::string refusal(ByteView image, std::string_view kernel,
                    const sass::Disassembler& tool = disassembler()) {
  const auto rewritten = rewrite_kernel(image, kernel, kEveryMode, tool);
  return rewritten.ok() ? "no refusal" : rewritten.error().message();
}

class RewriteOn : public ::testing::TestWithParam<sass::Arch> {};

TEST_P(RewriteOn, MovesEveryKindOfControlFlow) {
  const Rewritten rewritten = rewrite_and_check(test_cubin("calls", GetParam()), "calls", kOpcodes);
  EXPECT_THAT(rewritten.sites.kernel->notes, IsEmpty());
  EXPECT_THAT(list_cubin(rewritten.cubin), ::testing::Not(HasSubstr(".nv.capmerc")));
}

TEST_P(RewriteOn, RelocationsFollowTheirInstructions) {
  const Bytes image = test_cubin("calls_linked", GetParam());
  const Rewritten rewritten = must(rewrite_kernel(image, "calls", kOpcodes, disassembler()));
  EXPECT_THAT(rewritten.sites.kernel->functions, Contains("_Z7collatzi"));
  const cubin::ElfFile before = must(cubin::ElfFile::parse(image));
  const cubin::ElfFile after = must(cubin::ElfFile::parse(rewritten.cubin));
  const auto old_tables = must(cubin::read_relocations(before));
  const auto new_tables = must(cubin::read_relocations(after));
  size_t moved = 0;
  for (size_t t = 0; t < old_tables.size(); ++t) {
    const cubin::SectionIndex target = old_tables[t].target;
    for (size_t i = 0; before.sections()[target].is_code() && i < old_tables[t].entries.size();
         ++i) {
      const uint64_t from = old_tables[t].entries[i].offset;
      const uint64_t to = new_tables.at(t).entries.at(i).offset;
      EXPECT_EQ(load<uint64_t>(after.content(target), to),
                load<uint64_t>(before.content(target), from));
      moved += from != to ? 1 : 0;
    }
  }
  EXPECT_GT(moved, 10);
  EXPECT_THAT(list_cubin(rewritten.cubin), HasSubstr("`(_Z8dispatchi)"));
}

TEST_P(RewriteOn, ProbesEveryKindOfAccess) {
  const Bytes image = test_cubin("memory", GetParam());
  std::set<trace::MemorySpace> spaces;
  for (const char* kernel : {"widths", "copies"}) {
    const Rewritten rewritten = rewrite_and_check(image, kernel, kEveryMode);
    EXPECT_THAT(rewritten.sites.kernel->notes, IsEmpty());
    for (const trace::Site& site : rewritten.sites.kernel->sites) spaces.insert(site.space);
  }
  using enum trace::MemorySpace;
  EXPECT_THAT(spaces, ::testing::IsSupersetOf({kLocal, kGlobal, kShared, kGlobalToShared}));
}

TEST_P(RewriteOn, SmallKernelsGetRegistersAndFullOnesGetStack) {
  const Bytes image = test_cubin("memory", GetParam());
  const Bytes small = must(rewrite_kernel(image, "scale", kOpcodes, disassembler())).cubin;
  EXPECT_GT(registers(small, "scale"), registers(image, "scale"));
  EXPECT_LE(registers(small, "scale"), 32);
  EXPECT_EQ(stack(small, "scale"), 0);

  ASSERT_EQ(registers(image, "crowded"), 255);
  const Bytes full = must(rewrite_kernel(image, "crowded", kOpcodes, disassembler())).cubin;
  EXPECT_EQ(registers(full, "crowded"), 255);
  EXPECT_EQ(stack(full, "crowded"), stack(image, "crowded") + 48);
}

TEST_P(RewriteOn, LeavesAKernelThatComparesFunctionPointers) {
  EXPECT_THAT(refusal(test_cubin("calls_linked", GetParam()), "compares_pointers"),
              HasSubstr("compares a function's address"));
}

TEST(Rewrite, ProbesWaitsWhereTheyEnd) {
  for (const char* kernel : {"spin_acquire", "mbarrier_try"}) {
    const Rewritten rewritten = rewrite_and_check(test_cubin("ordering", "90"), kernel, kEveryMode);
    EXPECT_TRUE(std::ranges::any_of(rewritten.sites.kernel->sites, [](const trace::Site& site) {
      return site.mode == trace::Mode::kRace && site.ipoint == trace::Ipoint::kAfter;
    }));
  }
}

TEST(Rewrite, DescribesTheBytesOfEachInstruction) {
  const Bytes image = test_cubin("memory", "90");
  const cubin::ElfFile file = must(cubin::ElfFile::parse(image));
  const ByteView code = file.content(must(cubin::find_kernel(file, "scale")).section);
  const Rewritten rewritten = must(rewrite_kernel(image, "scale", kOpcodes, disassembler()));
  std::string described;
  for (const auto& instruction : rewritten.sites.kernel->instructions)
    described += instruction.binary;
  EXPECT_EQ(described, fmt::format("{:02x}", fmt::join(code, "")));
}

TEST(Rewrite, SamplesNoKernelWhoseClustersOrderEachOther) {
  const auto sampled = [](const char* cubin, const char* kernel, bool shared_memory_only) {
    const ProbePlan plan{{trace::Mode::kRace},
                         {.shared_memory_only = shared_memory_only, .end_clusters = 4}};
    return must(rewrite_kernel(test_cubin(cubin, "90"), kernel, plan, disassembler()))
        .sites.kernel->selection.end_clusters;
  };
  EXPECT_EQ(sampled("memory", "scale", false), 4);
  EXPECT_EQ(sampled("ordering", "relay", false), 0);
  EXPECT_EQ(sampled("ordering", "relay", true), 4);
}

TEST(Rewrite, HandlesADebugBuild) {
  EXPECT_THAT(refusal(test_cubin("calls_debug", "90"), "compares_pointers"), HasSubstr("compares"));
  const Rewritten rewritten =
      rewrite_and_check(test_cubin("calls_debug", "90"), "other", kEveryMode);
  const trace::KernelInfo& kernel = *rewritten.sites.kernel;
  EXPECT_THAT(kernel.functions, ::testing::ElementsAre("other", "_Z14only_for_otheri"));
  // A callee's sites point at its own instructions, after the kernel's.
  const trace::Site& last = kernel.sites.back();
  EXPECT_EQ(kernel.instructions.at(last.opcode_id).function, 1);
  EXPECT_EQ(kernel.instructions.at(last.opcode_id).pc, last.pc);
}

TEST(Rewrite, KeepsTheRegisterCountOfAKernelThatReallocates) {
  const Bytes image = test_cubin("warpgroups", "90a");
  const Rewritten rewritten = rewrite_and_check(image, "warpgroups", kEveryMode);
  EXPECT_EQ(registers(rewritten.cubin, "warpgroups"), registers(image, "warpgroups"));
}

TEST(Rewrite, NeverBorrowsWhatAWarpgroupHolds) {
  const Bytes image = test_cubin("warpgroups", "90a");
  const auto low = misreading("F32.BF16 R24,", "F32.BF16 R4,");
  const std::string listing =
      list_cubin(must(rewrite_kernel(image, "warpgroups", kOpcodes, low)).cubin);
  EXPECT_THAT(listing, HasSubstr("STL.64 [R1+-0x30], R8"));
  EXPECT_THAT(refusal(image, "warpgroups", misreading("64x8x16.F32.BF16 R24,", "64x64x16.F32 R0,")),
              HasSubstr("hold the registers"));
}

TEST(Rewrite, ReportsUnknownOpcodes) {
  const Bytes image = test_cubin("memory", "90");
  const Rewritten moved =
      must(rewrite_kernel(image, "scale", kOpcodes, misreading("FADD", "FNEW")));
  EXPECT_THAT(moved.sites.kernel->notes,
              ::testing::ElementsAre(HasSubstr("opcode FNEW is unknown")));
  EXPECT_EQ(moved.sites.probes.size(), moved.sites.kernel->instructions.size());

  const Rewritten left = must(rewrite_kernel(image, "scale", kOpcodes, misreading("BRA", "LEAP")));
  EXPECT_THAT(left.sites.kernel->notes,
              ::testing::ElementsAre(HasSubstr("LEAP is unknown and was left in place")));
  EXPECT_EQ(left.sites.probes.size(), moved.sites.probes.size() - 1);
}

TEST(Rewrite, SaysWhyItRefuses) {
  const Bytes image = test_cubin("memory", "90");
  EXPECT_THAT(refusal(image, "absent"), HasSubstr("no kernel named absent"));
  EXPECT_THAT(
      refusal(must(rewrite_kernel(image, "scale", kOpcodes, disassembler())).cubin, "scale"),
      HasSubstr("already has probes"));
  EXPECT_THAT(refusal(image, "crowded", misreading("c[0x0][0x28]", "c[0x0][0x20]")),
              HasSubstr("neither a stack pointer"));
  Bytes turing = image;
  turing[offsetof(Elf64_Ehdr, e_flags) + 1] = 75;
  EXPECT_THAT(refusal(turing, "scale"),
              HasSubstr("sm_75 code cannot be rewritten; supported are sm_80"));
}

TEST(Rewrite, IsAPureFunction) {
  const Bytes image = test_cubin("calls_linked", "90");
  EXPECT_TRUE(must(rewrite_kernel(image, "calls", kEveryMode, disassembler())).cubin ==
              must(rewrite_kernel(image, "calls", kEveryMode, disassembler())).cubin);
}

TEST(Rewrite, ADamagedCubinGivesAnErrorOrAValidFile) {
  const Bytes image = test_cubin("calls_linked", "90");
  const sass::Disassembler all_nops = [](const sass::Arch&, ByteView code) -> Result<std::string> {
    std::string listing = "/*0*/ LDC R1, c[0x0][0x28] ;\n";
    for (size_t pc = 16; pc < code.size(); pc += 16) listing += fmt::format("/*{:x}*/ NOP;\n", pc);
    return listing;
  };
  EXPECT_TRUE(rc::check([&] {
    Bytes damaged = image;
    for (int i = 0; i < 40; ++i) {
      damaged[*rc::gen::resize(100, rc::gen::inRange<size_t>(0, damaged.size()))] =
          *rc::gen::arbitrary<uint8_t>();
    }
    const auto rewritten = rewrite_kernel(damaged, "calls", {}, all_nops);
    if (rewritten.ok()) {
      RC_ASSERT(rewritten->cubin.size() > damaged.size());
    } else {
      RC_ASSERT(!rewritten.error().what.empty());
    }
  }));
}

TEST(Checksum, MatchesThePublishedVector) {
  const FunctionCode kernel{{.name = "k"},
                            {{.pc = sass::CodeOffset{0}, .text = "NOP ;"},
                             {.pc = sass::CodeOffset{16}, .text = "EXIT ;"}}};
  EXPECT_EQ(checksum(kernel), 0xb3dd2e564ae60ec5);
}

TEST(Checksum, MatchesCuTracer) {
  const auto image =
      read_file(WARPLENS_SOURCE_DIR
                "/../shared/peer-traces/reg_trace/kernel_c1b557518d576fcb__Z6vecaddPKfS0_Pfi.cubin",
                1 << 20);
  if (!image.ok()) GTEST_SKIP() << "CUTracer's sample traces are not beside the checkout";
  EXPECT_EQ(must(checksum_kernel(*image, "_Z6vecaddPKfS0_Pfi", disassembler())),
            0xc1b557518d576fcb);
}

INSTANTIATE_TEST_SUITE_P(All, RewriteOn,
                         ::testing::ValuesIn(sass::supported_archs().begin(),
                                             sass::supported_archs().end()),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace warplens::rewrite

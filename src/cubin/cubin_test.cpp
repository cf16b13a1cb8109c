#include <gmock/gmock.h>
#include <rapidcheck.h>

#include <regex>
#include <sstream>

#include "cubin/line_table.h"
#include "cubin/module.h"
#include "cubin/resources.h"
#include "kernels/cubins.h"
#include "support/files.h"
#include "support/process.h"

namespace warplens::cubin {
namespace {

using ::testing::HasSubstr;
using testing::list_cubin;
using testing::must;
using testing::test_cubin;
using ::testing::UnorderedElementsAre;

class CubinOn : public ::testing::TestWithParam<sass::Arch> {};

KernelSummary kernel_of(ByteView cubin, std::string_view name) {
  for (const KernelSummary& kernel : must(summarize(cubin)).kernels) {
    if (kernel.name == name) return kernel;
  }
  throw std::runtime_error("no such kernel");
}

size_t references_to(ByteView cubin, std::string_view name) {
  const ElfFile file = must(ElfFile::parse(cubin));
  size_t count = 0;
  for (const RelocationTable& table : must(read_relocations(file))) {
    for (const Relocation& entry : table.entries)
      count += file.symbols()[entry.symbol].name == name ? 1 : 0;
  }
  return count;
}

TEST_P(CubinOn, SummaryListsKernelsAndVariables) {
  const Bytes cubin = test_cubin("calls", GetParam());
  const ModuleSummary summary = must(summarize(cubin));
  EXPECT_EQ(summary.sm, GetParam().sm);
  EXPECT_EQ(summary.kernels.size(), 4);
  EXPECT_EQ(kernel_of(cubin, "calls").parameter_count, 2);
  EXPECT_EQ(kernel_of(cubin, "calls").parameter_bytes, 9);
  std::vector<std::string> variables;
  variables.reserve(summary.variables.size());
  for (const Variable& variable : summary.variables) {
    variables.push_back(variable.name +
                        (variable.kind == Variable::Kind::kConstant ? " constant" : "") +
                        (variable.is_literal ? " literal" : ""));
  }
  EXPECT_THAT(variables, UnorderedElementsAre("weights constant", "offset", "counters",
                                              "remembered", "$str literal"));
}

TEST_P(CubinOn, AnUnchangedFileKeepsEveryByte) {
  const Bytes cubin = test_cubin("calls_linked", GetParam());
  EXPECT_TRUE(must(ElfFile::parse(cubin)).serialize() == cubin);
}

TEST_P(CubinOn, BindingWritesTheAddressAndDropsItsRelocations) {
  constexpr uint64_t kAddress = 0x7f1234567800;
  for (const char* name : {"calls", "calls_linked"}) {
    const Bytes cubin = test_cubin(name, GetParam());
    const Bytes bound = must(bind_variables(cubin, {{"offset", kAddress}}));
    EXPECT_GT(references_to(cubin, "offset"), 0);
    EXPECT_EQ(references_to(bound, "offset"), 0);
    EXPECT_EQ(references_to(bound, "counters"), references_to(cubin, "counters"));
    EXPECT_THAT(list_cubin(bound),
                ::testing::AnyOf(HasSubstr("0x00, 0x78, 0x56, 0x34, 0x12, 0x7f"),
                                 HasSubstr("0x7f1234567800"),
                                 ::testing::AllOf(HasSubstr("0x34567800"), HasSubstr("0x7f12"))));
  }
}

TEST_P(CubinOn, SummaryTellsWhichVariablesHaveInitialBytes) {
  EXPECT_FALSE(must(summarize(test_cubin("memory", GetParam()))).variables.at(0).has_initial_bytes);
  const ModuleSummary summary = must(summarize(test_cubin("calls", GetParam())));
  for (const Variable& variable : summary.variables) {
    if (variable.is_literal || variable.kind == Variable::Kind::kConstant) {
      EXPECT_TRUE(variable.has_initial_bytes) << variable.name;
    }
  }
}

TEST_P(CubinOn, BoundVariablesTakeNoMemory) {
  const Bytes bound =
      must(bind_variables(test_cubin("memory", GetParam()), {{"large_array", 0x1000}}));
  const ElfFile file = must(ElfFile::parse(bound));
  EXPECT_LT(file.sections()[file.find_section(".nv.global").value()].header.sh_size, 100);
  EXPECT_LT(must(summarize(bound)).variables.at(0).size, 100);
}

TEST_P(CubinOn, AParameterCanFollowAnyList) {
  const Bytes cubin = test_cubin("memory", GetParam());
  for (const auto& [name, expected] :
       std::map<std::string, uint32_t>{{"no_parameters", 0},
                                       {"scale", 24},
                                       {"full_parameters", 4336},
                                       {"large_parameters", 12008}}) {
    ElfFile file = must(ElfFile::parse(cubin));
    const Function kernel = must(find_kernel(file, name));
    const auto offset = append_parameter(file, kernel, 16);
    ASSERT_TRUE(offset.ok()) << name << ": " << offset.error().what;
    EXPECT_EQ(offset->among_parameters, expected);
    EXPECT_EQ(offset->in_bank + 16,
              file.content(*file.find_section(".nv.constant0." + name)).size());
    const Bytes grown = file.serialize();
    EXPECT_EQ(kernel_of(grown, name).parameter_count, kernel_of(cubin, name).parameter_count + 1);
    EXPECT_EQ(kernel_of(grown, name).parameter_bytes, expected + 16);
  }
}

TEST_P(CubinOn, CallGraphFindsOnlyWhatAKernelReaches) {
  const Bytes cubin = test_cubin("calls_linked", GetParam());
  const ElfFile file = must(ElfFile::parse(cubin));
  const CallGraph calls(file, must(read_relocations(file)));
  std::vector<std::string_view> names;
  for (const Function& function : calls.reachable_from({must(find_kernel(file, "calls"))}))
    names.push_back(function.name);
  EXPECT_THAT(names, ::testing::IsSupersetOf({"calls", "_Z8dispatchi", "_Z7collatzi", "_Z4cubei"}));
  EXPECT_THAT(names, ::testing::Not(::testing::Contains("_Z14only_for_otheri")));
}

void expect_lines_of_nvdisasm(const Bytes& cubin) {
  const ElfFile file = must(ElfFile::parse(cubin));
  const LineTable table(file, must(read_relocations(file)));
  const std::regex section(R"(^\s*\.section\s+(\.text\.[^,]+))");
  const std::regex source(R"re(^\s*//## File "([^"]+)", line (\d+))re");
  const std::regex instruction(R"(^\s*/\*([0-9a-f]{4,})\*/)");
  SectionIndex code = 0;
  std::string expected;
  size_t compared = 0;
  std::istringstream listing(list_cubin(cubin, {"--print-code", "--print-line-info"}));
  for (std::string line; std::getline(listing, line);) {
    std::smatch match;
    if (std::regex_search(line, match, section)) {
      code = file.find_section(match.str(1)).value();
    } else if (std::regex_search(line, match, source)) {
      expected = match.str(1) + ":" + match.str(2);
    } else if (!expected.empty() && std::regex_search(line, match, instruction)) {
      const SourceLine found =
          table.find(code, std::stoul(match.str(1), nullptr, 16)).value_or(SourceLine{});
      EXPECT_EQ(std::string(found.file) + ":" + std::to_string(found.line),
                std::exchange(expected, ""))
          << line;
      ++compared;
    }
  }
  EXPECT_GT(compared, 20);
}

TEST_P(CubinOn, LinesAgreeWithNvdisasm) {
  expect_lines_of_nvdisasm(test_cubin("calls", GetParam()));
  expect_lines_of_nvdisasm(test_cubin("calls_linked", GetParam()));
}

TEST(LineTable, ReadsADebugBuild) { expect_lines_of_nvdisasm(test_cubin("calls_debug", "90")); }

/// Returns the length of the longest chain.
size_t expect_chains_of_nvdisasm(const Bytes& cubin) {
  const ElfFile file = must(ElfFile::parse(cubin));
  const LineTable table(file, must(read_relocations(file)));
  const std::regex section(R"(^\s*\.section\s+(\.text\.[^,]+))");
  const std::regex call(R"re(inlined at "([^"]+)", line (\d+))re");
  const std::regex instruction(R"(^\s*/\*([0-9a-f]{4,})\*/)");
  SectionIndex code = 0;
  std::vector<std::string> expected;
  bool announced = false;
  size_t longest = 0;
  std::istringstream listing(list_cubin(cubin, {"--print-code", "--print-line-info-inline"}));
  for (std::string line; std::getline(listing, line);) {
    std::smatch match;
    if (std::regex_search(line, match, section)) {
      code = file.find_section(match.str(1)).value();
    } else if (line.find("//## File") != std::string::npos) {
      announced = true;
      if (std::regex_search(line, match, call))
        expected.push_back(match.str(1) + ":" + match.str(2));
    } else if (announced && std::regex_search(line, match, instruction)) {
      std::vector<std::string> found;
      for (const SourceLine& site : table.inlined_at(code, std::stoul(match.str(1), nullptr, 16)))
        found.push_back(std::string(site.file) + ":" + std::to_string(site.line));
      EXPECT_EQ(found, std::exchange(expected, {})) << line;
      longest = std::max(longest, found.size());
      announced = false;
    }
  }
  return longest;
}

TEST(LineTable, InlineChainsAgreeWithNvdisasm) {
  const std::string path = WARPLENS_BUILD_DIR "/tests/inline_chains.cubin";
  const std::string source = WARPLENS_SOURCE_DIR "/tests/corpus/slot_released_early.cu";
  for (const char* flag : {"-O3", "-rdc=true", "-G"}) {
    const ProcessOutput nvcc = must(
        run_tool({WARPLENS_NVCC, "-w", "-cubin", "-std=c++17",
                  "-gencode=arch=compute_90a,code=sm_90a", "-lineinfo", flag, "-o", path, source}));
    ASSERT_EQ(nvcc.status, 0) << nvcc.err;
    const size_t longest = expect_chains_of_nvdisasm(must(read_file(path, kMaxCubinBytes)));
    // A debug build's line table has no inlined calls.
    EXPECT_TRUE(longest > 0 || flag == std::string_view("-G")) << flag;
  }
}

TEST_P(CubinOn, InlineChainsAgreeWithNvdisasm) {
  EXPECT_GE(expect_chains_of_nvdisasm(test_cubin("memory", GetParam())), 1U);
  expect_chains_of_nvdisasm(test_cubin("calls_linked", GetParam()));
}

TEST(ElfFile, NamesTheRemedyForOtherFiles) {
  for (const Bytes& bytes : {Bytes{}, Bytes(4096, 'x')}) {
    const auto file = ElfFile::parse(bytes);
    ASSERT_FALSE(file.ok());
    EXPECT_THAT(file.error().message(), HasSubstr("cuobjdump -xelf"));
  }
}

TEST(ElfFile, RefusesEveryTruncation) {
  const Bytes cubin = test_cubin("calls", "90");
  for (size_t size = 0; size < cubin.size(); size += 7) {
    EXPECT_FALSE(summarize(ByteView(cubin).first(size)).ok()) << size;
  }
}

TEST(ElfFile, GrowingSectionsKeepsTheOthers) {
  const Bytes cubin = test_cubin("calls_linked", "90");
  EXPECT_TRUE(rc::check([&] {
    ElfFile file = must(ElfFile::parse(cubin));
    for (const Function& function : list_functions(file)) {
      file.replace(function.section, Bytes(*rc::gen::inRange(1, 9000), function.symbol));
    }
    const Bytes written = file.serialize();
    const ElfFile again = must(ElfFile::parse(written));
    for (SectionIndex i = 0; i < file.sections().size(); ++i) {
      RC_ASSERT(again.copy(i) == file.copy(i));
      const Elf64_Shdr& header = again.sections()[i].header;
      RC_ASSERT(header.sh_offset % std::max<uint64_t>(header.sh_addralign, 1) == 0U);
    }
  }));
}

TEST(Attributes, RoundTrip) {
  EXPECT_TRUE(rc::check([](const std::vector<std::tuple<uint8_t, uint16_t, Bytes>>& rows) {
    Attributes attributes;
    for (const auto& [id, value, payload] : rows) {
      attributes.push_back(payload.empty() ? Attribute{Attribute::kInline16, AttributeId{id}, value}
                                           : Attribute{.id = AttributeId{id}, .payload = payload});
    }
    RC_ASSERT(must(parse_attributes(serialize_attributes(attributes))) == attributes);
  }));
}

INSTANTIATE_TEST_SUITE_P(All, CubinOn,
                         ::testing::ValuesIn(sass::supported_archs().begin(),
                                             sass::supported_archs().end()),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace warplens::cubin

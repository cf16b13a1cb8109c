#include "cubin/isolate.h"

#include <fmt/core.h>
#include <gmock/gmock.h>
#include <rapidcheck.h>

#include <regex>
#include <set>
#include <sstream>

#include "cubin/code.h"
#include "cubin/module.h"
#include "cubin/resources.h"
#include "kernels/cubins.h"

namespace warplens::cubin {
namespace {

using ::testing::HasSubstr;
using testing::list_cubin;
using testing::must;
using testing::test_cubin;

class IsolateOn : public ::testing::TestWithParam<sass::Arch> {
 protected:
  /// As the rewriter leaves it.
  static Bytes module(const std::string& name) {
    const Bytes cubin = test_cubin(name, GetParam());
    ElfFile file = must(ElfFile::parse(cubin));
    remove_portable_code(file);
    return file.serialize();
  }
};

/// nvdisasm gives symbols by name, so a wrong number makes a line that the whole module lacks.
std::set<std::string> listed_lines(ByteView cubin) {
  const std::regex varies(R"(\.L_\w+|/\*[0-9a-f]{4}\*/)");
  std::set<std::string> lines;
  std::istringstream listing(list_cubin(cubin));
  for (std::string line; std::getline(listing, line);)
    lines.insert(std::regex_replace(line, varies, ""));
  return lines;
}

/// Each allocated section, with the flags of the segments that hold it.
std::map<std::string_view, uint32_t> segment_flags(const ElfFile& file) {
  std::map<std::string_view, uint32_t> flags;
  for (const Section& section : file.sections()) {
    const Elf64_Shdr& header = section.header;
    if (!has_content(header) || (header.sh_flags & SHF_ALLOC) == 0) continue;
    for (const Elf64_Phdr& segment : file.segments()) {
      if (segment.p_offset <= header.sh_offset &&
          header.sh_offset + header.sh_size <= segment.p_offset + segment.p_filesz) {
        flags[section.name] |= segment.p_flags;
      }
    }
  }
  return flags;
}

TEST_P(IsolateOn, AKernelKeepsAllThatIsItsOwnOrShared) {
  const Bytes cubin = module("memory");
  const std::set<std::string> lines = listed_lines(cubin);
  for (const char* kernel : {"copies", "prints"}) {
    const auto isolated = isolate_kernel(cubin, kernel);
    ASSERT_TRUE(isolated.ok()) << isolated.error().what;
    EXPECT_LT(isolated->size(), cubin.size() / 4);
    for (const std::string& line : listed_lines(*isolated))
      EXPECT_TRUE(lines.contains(line)) << line;

    const ElfFile whole = must(ElfFile::parse(cubin));
    const ElfFile alone = must(ElfFile::parse(*isolated));
    ASSERT_THAT(list_functions(alone), ::testing::SizeIs(1));
    const Function before = must(find_kernel(whole, kernel));
    const Function after = must(find_kernel(alone, kernel));
    EXPECT_TRUE(alone.copy(after.section) == whole.copy(before.section));
    EXPECT_EQ(alone.sections()[after.section].header.sh_info & kFunctionSymbolMask, after.symbol);
    EXPECT_EQ(must(read_resources(alone, must(module_attributes(alone)), after)).registers,
              must(read_resources(whole, must(module_attributes(whole)), before)).registers);
    EXPECT_EQ(must(summarize(*isolated)).variables.size(), must(summarize(cubin)).variables.size());
    EXPECT_THAT(segment_flags(alone),
                ::testing::Contains(::testing::Pair(".text." + std::string(kernel), PF_R | PF_X)));
    EXPECT_THAT(segment_flags(alone), ::testing::IsSubsetOf(segment_flags(whole)));
  }
}

/// What a kernel needs besides its code: sections, relocations and attributes, with symbols by
/// name.
std::multiset<std::string> surroundings(ByteView cubin, const std::string& kernel) {
  const ElfFile file = must(ElfFile::parse(cubin));
  const auto is_needed = [&](std::string_view section) {
    return section.ends_with("." + kernel) ||
           std::regex_match(std::string(section), std::regex(R"(\.nv\.(constant\d+|global.*))"));
  };
  std::multiset<std::string> all;
  for (const auto& [name, header] : file.sections()) {
    if (is_needed(name)) all.insert(fmt::format("{} of {} bytes", name, header.sh_size));
  }
  for (const RelocationTable& table : must(read_relocations(file))) {
    const std::string_view target = file.sections()[table.target].name;
    if (!is_needed(target)) continue;
    for (const auto& [offset, type, symbol, addend] : table.entries) {
      all.insert(fmt::format("{}+{}: {} {}+{}", target, offset, type, file.symbols()[symbol].name,
                             addend));
    }
  }
  for (const Attribute& each : must(function_attributes(file, must(find_kernel(file, kernel))))) {
    if (each.id != AttributeId::kExterns) continue;
    for (size_t i = 0; i < each.words(); ++i)
      all.insert(fmt::format("extern {}", file.symbols()[each.word(i)].name));
  }
  return all;
}

TEST_P(IsolateOn, NothingThatAKernelNeedsIsLost) {
  const Bytes cubin = module("memory");
  for (const auto& [kernel, need] :
       {std::pair{"copies", ".nv.shared.copies of"}, std::pair{"prints", "extern vprintf"}}) {
    const auto kept = surroundings(must(isolate_kernel(cubin, kernel)), kernel);
    EXPECT_EQ(kept, surroundings(cubin, kernel));
    EXPECT_THAT(kept, ::testing::Contains(HasSubstr(need)));
    EXPECT_THAT(kept, ::testing::Contains(HasSubstr(".nv.constant4+")));
  }
}

TEST_P(IsolateOn, AModuleWithFunctionPointersStaysWhole) {
  EXPECT_THAT(isolate_kernel(module("calls_linked"), "calls").error().what,
              HasSubstr("pointers to functions"));
}

TEST(Isolate, RefusesAnAttributeThatItCannotRenumber) {
  const Bytes cubin = test_cubin("memory", "90");
  ElfFile file = must(ElfFile::parse(cubin));
  const Function kernel = must(find_kernel(file, "scale"));
  Attributes attributes = must(function_attributes(file, kernel));
  attributes.push_back(Attribute::of_words(AttributeId{0xee}, {kernel.symbol}));
  set_function_attributes(file, kernel, attributes);
  const Bytes changed = file.serialize();
  EXPECT_THAT(isolate_kernel(changed, "scale").error().what, HasSubstr("0xee"));
  EXPECT_TRUE(isolate_kernel(changed, "chase").ok());
}

TEST(Isolate, RefusesWhereSharedDataLeadsToAnotherKernel) {
  const Bytes cubin = test_cubin("memory", "90");
  ElfFile file = must(ElfFile::parse(cubin));
  for (RelocationTable& table : must(read_relocations(file))) {
    if (file.sections()[table.target].name != ".nv.constant4") continue;
    table.entries.at(0).symbol = must(find_kernel(file, "chase")).symbol;
    write_relocations(file, table);
  }
  const Bytes changed = file.serialize();
  EXPECT_THAT(isolate_kernel(changed, "scale").error().what, HasSubstr("another kernel"));
  EXPECT_TRUE(isolate_kernel(changed, "chase").ok());
}

TEST(Isolate, ADamagedCubinGivesAnErrorOrAReadableFile) {
  const Bytes cubin = test_cubin("memory", "90");
  const size_t headers = load<Elf64_Ehdr>(cubin, 0).e_shoff;
  EXPECT_TRUE(rc::check([&] {
    Bytes changed = cubin;
    for (int i = 0; i < 8; ++i) {
      const size_t at = *rc::gen::resize(100, rc::gen::inRange(headers, cubin.size()));
      changed[at] = *rc::gen::resize(100, rc::gen::arbitrary<uint8_t>());
    }
    const auto isolated = isolate_kernel(changed, "scale");
    if (isolated.ok()) RC_ASSERT(ElfFile::parse(*isolated).ok());
  }));
}

INSTANTIATE_TEST_SUITE_P(All, IsolateOn,
                         ::testing::ValuesIn(sass::supported_archs().begin(),
                                             sass::supported_archs().end()),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace warplens::cubin

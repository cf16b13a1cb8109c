#include "sass/straight_code.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <cstdlib>
#include <filesystem>
#include <sstream>

#include "cubin/resources.h"
#include "kernels/cubins.h"
#include "support/files.h"

namespace warplens::sass {
namespace {

using testing::must;

/// Reads the table that `nvdisasm -plr -lrm narrow` prints beside the code.
class LifeRanges {
 public:
  /// Returns what the line's instruction assigns, if it has one.
  std::optional<Values> read(const std::string& line) {
    const size_t start = line.find("// |");
    if (start == std::string::npos) return std::nullopt;
    const std::string row = line.substr(start);
    if (line.find("*/") < start) return assigned_in(row);
    if (row.find("GPR") != std::string::npos) {
      titles_ = row;
      numbers_.assign(row.size(), 0);
      is_heading_ = true;
    }
    for (size_t i = 0; is_heading_ && i < row.size(); ++i) {
      if (std::isdigit(row[i]) != 0) numbers_.at(i) = 10 * numbers_[i] + (row[i] - '0');
    }
    is_heading_ = is_heading_ && row.find('#') == std::string::npos;
    return std::nullopt;
  }

 private:
  Values assigned_in(const std::string& row) const {
    Values values;
    for (size_t i = 0; i < row.size(); ++i) {
      if (row[i] != '^' && row[i] != 'x') continue;
      std::string file;
      std::istringstream(titles_.substr(titles_.rfind('|', i) + 1)) >> file;
      const auto number = static_cast<uint8_t>(numbers_.at(i));
      if (file == "GPR") values |= values_in(Reg{number});
      if (file == "UGPR") values |= values_in(UniformReg{number});
      if (file.ends_with("PRED")) values |= values_in(Predicate{number, false, file == "UPRED"});
    }
    return values;
  }

  std::string titles_;
  std::vector<unsigned> numbers_;
  bool is_heading_ = false;
};

/// Returns how many instructions assign something.
size_t expect_results_are_covered(ByteView cubin, const Arch& arch) {
  const cubin::ElfFile file = must(cubin::ElfFile::parse(cubin));
  const cubin::Attributes attributes = must(cubin::module_attributes(file));
  std::vector<cubin::SymbolIndex> kernels;
  for (const cubin::Function& function : cubin::list_functions(file)) {
    // nvdisasm refuses the table for a kernel with all registers.
    if (function.is_kernel && must(read_resources(file, attributes, function)).registers < 253)
      kernels.push_back(function.symbol);
  }
  if (kernels.empty()) return 0;
  std::istringstream listing(testing::list_cubin(
      cubin, {"-c", "-plr", "-lrm", "narrow", "-fun", fmt::to_string(fmt::join(kernels, ","))}));
  LifeRanges ranges;
  size_t assigning = 0;
  for (std::string line; std::getline(listing, line);) {
    const std::optional<Values> assigned = ranges.read(line);
    if (!assigned) continue;
    const size_t start = line.find_first_not_of(' ', line.find("*/") + 2);
    const Instruction instruction =
        parse_instruction(line.substr(start, line.find(';') + 1 - start), arch);
    if (passage_of(instruction) == Passage::kUncertain) continue;
    EXPECT_TRUE((*assigned & ~may_overwrite(instruction)).none()) << instruction.text;
    assigning += assigned->any() ? 1 : 0;
  }
  return assigning;
}

TEST(StraightCode, CoversWhatNvdisasmSaysIsAssigned) {
  for (const Arch& arch : supported_archs())
    EXPECT_GT(expect_results_are_covered(testing::test_cubin("memory", arch), arch), 100);
  const Arch hopper = must(find_arch(90));
  EXPECT_GT(expect_results_are_covered(testing::test_cubin("ordering", "90"), hopper), 50);
  EXPECT_GT(expect_results_are_covered(testing::test_cubin("warpgroups", "90a"), hopper), 10);

  // A folder of cubins for sm_90 makes for a longer run.
  const char* folder = std::getenv("WARPLENS_TEST_CUBINS");
  if (folder == nullptr) return;
  for (const auto& file : std::filesystem::directory_iterator(folder))
    expect_results_are_covered(must(read_file(file, 1 << 30)), hopper);
}

std::vector<size_t> entries_of(const std::vector<const char*>& texts) {
  std::vector<Instruction> code;
  code.reserve(texts.size());
  for (const char* text : texts) code.push_back(parse_instruction(text, must(find_arch(90))));
  const std::vector<bool> entries = find_entries(code);
  std::vector<size_t> indices;
  for (size_t i = 0; i < entries.size(); ++i) {
    if (entries[i]) indices.push_back(i);
  }
  return indices;
}

TEST(StraightCode, IsEnteredAtTargetsAndAfterJumps) {
  using Indices = std::vector<size_t>;
  const char* const move = "MOV R0, 0x10 ;";
  EXPECT_EQ(entries_of({move, move, move, "@P0 BRA 0x20 ;", move, move}), (Indices{0, 2, 4}));
  EXPECT_EQ(entries_of({"BSSY B0, 0x30 ;", move, move, move}), (Indices{0, 3}));
  EXPECT_EQ(entries_of({move, "CALL.REL.NOINC 0x40 ;", move, move, move}), (Indices{0, 2, 4}));
  EXPECT_EQ(entries_of({move, "EXIT ;", "NOP ;", "NOP ;", move, move}), (Indices{0, 2, 3, 4}));
  EXPECT_EQ(entries_of({move, move, "BRX R4 -0x30 ;"}), (Indices{0, 1, 2}));
}

}  // namespace
}  // namespace warplens::sass

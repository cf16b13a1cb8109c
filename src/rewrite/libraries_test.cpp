// Real kernels, taken from the installed cuBLAS and cuDNN.
#include <fmt/format.h>
#include <gmock/gmock.h>
#include <unistd.h>

#include <sstream>

#include "cubin/isolate.h"
#include "cubin/module.h"
#include "rewrite/testing/oracle.h"
#include "sass/encoder.h"
#include "support/files.h"
#include "support/process.h"

namespace warplens::rewrite {
namespace {

namespace fs = std::filesystem;
using testing::must;

constexpr size_t kCubinsPerLibrary = 4;
constexpr size_t kLargestMovedBytes = 128 << 10;
constexpr size_t kLargestRewrittenBytes = 24 << 10;

std::optional<fs::path> find_library(std::string_view prefix) {
  const fs::path toolkit = fs::canonical(WARPLENS_NVCC).parent_path().parent_path();
  for (const fs::path& folder :
       {toolkit / "lib64", toolkit / "lib", fs::path("/usr/lib/x86_64-linux-gnu")}) {
    std::error_code absent;
    for (const fs::path& file : fs::directory_iterator(folder, absent)) {
      if (file.filename().string().starts_with(prefix)) return file;
    }
  }
  return std::nullopt;
}

/// A few of the library's cubins for one architecture, evenly spread.
std::vector<Bytes> extract(const fs::path& library, uint32_t sm) {
  static std::map<fs::path, std::string> listings;
  if (!listings.contains(library))
    listings[library] = must(run_tool({WARPLENS_CUOBJDUMP, "-lelf", library})).out;
  std::vector<std::string> names;
  std::istringstream words(listings[library]);
  for (std::string word; words >> word;) {
    if (word.ends_with(fmt::format(".sm_{}.cubin", sm)) ||
        word.ends_with(fmt::format(".sm_{}a.cubin", sm)))
      names.push_back(word);
  }
  std::set<std::string> chosen;
  for (size_t i = 0; i < kCubinsPerLibrary && !names.empty(); ++i)
    chosen.insert(names[(2 * i + 1) * names.size() / (2 * kCubinsPerLibrary)]);
  if (chosen.empty()) return {};

  const fs::path folder =
      fs::path(::testing::TempDir()) / fmt::format("warplens-cubins-{}", getpid());
  fs::create_directories(folder);
  must(run_tool({"/usr/bin/env", "-C", folder, WARPLENS_CUOBJDUMP, "-xelf",
                 fmt::to_string(fmt::join(chosen, ",")), library}));
  std::vector<Bytes> cubins;
  cubins.reserve(chosen.size());
  for (const std::string& name : chosen)
    cubins.push_back(must(read_file(folder / name, cubin::kMaxCubinBytes)));
  fs::remove_all(folder);
  return cubins;
}

std::optional<cubin::Function> largest_kernel(const cubin::ElfFile& file, size_t limit) {
  std::optional<cubin::Function> largest;
  for (const cubin::Function& function : cubin::list_functions(file)) {
    const size_t bytes = file.content(function.section).size();
    if (function.is_kernel && bytes <= limit &&
        (!largest || bytes > file.content(largest->section).size()))
      largest = function;
  }
  return largest;
}

/// Moves every instruction by a different distance than its neighbour, by reversing their order.
void expect_every_instruction_moves(const sass::Arch& arch, ByteView code) {
  const auto original = testing::disassemble(arch, code);
  std::vector<sass::Word> reversed;
  for (auto instruction = original.rbegin(); instruction != original.rend(); ++instruction) {
    EXPECT_NE(instruction->opcode, nullptr) << instruction->text;
    reversed.push_back(
        sass::move_instruction(*instruction, sass::offset_of(reversed.size()), arch).word);
  }
  const auto moved = testing::disassemble(arch, reversed);
  for (size_t i = 0; i < original.size(); ++i) {
    ASSERT_EQ(testing::meaning_anywhere(moved[original.size() - 1 - i]),
              testing::meaning_anywhere(original[i]));
  }
}

class LibraryKernels : public ::testing::TestWithParam<sass::Arch> {};

TEST_P(LibraryKernels, MoveAndRewrite) {
  size_t checked = 0;
  size_t isolated = 0;
  for (const char* prefix : {"libcublasLt.so.", "libcudnn_engines_precompiled.so."}) {
    const auto library = find_library(prefix);
    if (!library) continue;
    bool listed_probes = false;
    for (const Bytes& image : extract(*library, GetParam().sm)) {
      const cubin::ElfFile file = must(cubin::ElfFile::parse(image));
      const auto kernel = largest_kernel(file, kLargestMovedBytes);
      if (!kernel) continue;
      SCOPED_TRACE(kernel->name);
      expect_every_instruction_moves(GetParam(), file.content(kernel->section));
      const Rewritten rewritten =
          must(rewrite_kernel(image, kernel->name, testing::kEveryMode, testing::disassembler()));
      EXPECT_THAT(rewritten.sites.kernel->notes, ::testing::IsEmpty());
      if (const auto alone = cubin::isolate_kernel(rewritten.cubin, kernel->name); alone.ok()) {
        EXPECT_THAT(must(cubin::summarize(*alone)).kernels, ::testing::SizeIs(1));
        ++isolated;
      }
      ++checked;

      // Listing the probes too takes a hundred times as long, so one small kernel stands for all.
      const auto small = largest_kernel(file, kLargestRewrittenBytes);
      if (small && !std::exchange(listed_probes, true))
        testing::rewrite_and_check(image, small->name, {{trace::Mode::kMemValueTrace}});
    }
  }
  if (checked == 0)
    GTEST_SKIP() << "no installed cuBLAS or cuDNN has kernels for this architecture";
  EXPECT_GT(2 * isolated, checked);
}

INSTANTIATE_TEST_SUITE_P(All, LibraryKernels,
                         ::testing::ValuesIn(sass::supported_archs().begin(),
                                             sass::supported_archs().end()),
                         ::testing::PrintToStringParamName());

}  // namespace
}  // namespace warplens::rewrite

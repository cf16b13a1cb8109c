// Holds a rewritten kernel against nvdisasm.
#pragma once

#include <gtest/gtest.h>

#include <set>

#include "cubin/functions.h"
#include "kernels/cubins.h"
#include "rewrite/rewrite.h"
#include "sass/relocate.h"
#include "sass/semantics.h"

namespace warplens::testing {

inline const rewrite::ProbePlan kEveryMode{{trace::Mode::kOpcodeOnly, trace::Mode::kRegTrace,
                                            trace::Mode::kMemAddrTrace, trace::Mode::kMemValueTrace,
                                            trace::Mode::kTmaTrace, trace::Mode::kRace}};

/// As meaning(), with the two operands that nvdisasm prints relative to the instruction, or that
/// move with it, made independent of its place.
inline std::string meaning_anywhere(const sass::Instruction& instruction) {
  std::string text = meaning(instruction);
  const bool is_indirect = instruction.name.starts_with("BRX");
  if (!is_indirect && !sass::opens_collective(instruction)) return text;
  const int64_t pc = sass::bytes_of(instruction.pc);
  const int64_t target = instruction.all<sass::Immediate>().back().value + (is_indirect ? pc : -pc);
  return text.substr(0, text.rfind(' ')) + " " + std::to_string(target);
}

/// Every instruction is in its place, or in a stub that ends by going on to the next one.
inline void expect_same_program(const sass::Arch& arch, ByteView original_code,
                                ByteView patched_code) {
  const auto original = disassemble(arch, original_code);
  const auto patched = disassemble(arch, patched_code);
  std::set<size_t> stubs = {patched.size()};
  const auto stub_of = [&](size_t i) -> size_t {
    const auto target = sass::branch_target(patched[i]);
    return target && sass::index_of(*target) >= original.size() ? sass::index_of(*target) : 0;
  };
  for (size_t i = 0; i < original.size(); ++i) stubs.insert(stub_of(i));

  for (size_t i = 0; i < original.size();) {
    if (stub_of(i) == 0) {
      EXPECT_EQ(meaning(patched[i]), meaning(original[i]));
      ++i;
      continue;
    }
    size_t count = 1;
    while (sass::opens_collective(original[i]) && !sass::closes_collective(original[i + count - 1]))
      ++count;
    const auto begin = patched.begin() + static_cast<ptrdiff_t>(stub_of(i));
    auto last = patched.begin() + static_cast<ptrdiff_t>(*stubs.upper_bound(stub_of(i)) - 1);
    while (last->name != "BRA") --last;
    EXPECT_EQ(sass::branch_target(*last), sass::offset_of(i + count));
    const auto unit = std::span(original).subspan(i, count);
    const auto same = [](const sass::Instruction& a, const sass::Instruction& b) {
      return meaning_anywhere(a) == meaning_anywhere(b);
    };
    EXPECT_TRUE(std::search(begin, last, unit.begin(), unit.end(), same) != last)
        << original[i].text << " at " << sass::bytes_of(original[i].pc);
    i += count;
  }
}

/// Rewrites the kernel and checks the whole file, and each function that changed.
inline rewrite::Rewritten rewrite_and_check(ByteView image, std::string_view kernel,
                                            const rewrite::ProbePlan& plan) {
  SCOPED_TRACE(kernel);
  rewrite::Rewritten rewritten = must(rewrite::rewrite_kernel(image, kernel, plan, disassembler()));
  const cubin::ElfFile original = must(cubin::ElfFile::parse(image));
  const cubin::ElfFile patched = must(cubin::ElfFile::parse(rewritten.cubin));
  const std::vector<std::string>& probed = rewritten.sites.kernel->functions;
  for (const cubin::Function& function : cubin::list_functions(original)) {
    if (std::ranges::count(probed, function.name) == 0) {
      EXPECT_TRUE(original.copy(function.section) == patched.copy(function.section))
          << function.name;
    } else {
      expect_same_program(must(sass::find_arch(original.sm())), original.content(function.section),
                          patched.content(function.section));
    }
  }
  return rewritten;
}

}  // namespace warplens::testing

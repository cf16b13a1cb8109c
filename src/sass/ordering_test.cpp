// What ordering_of makes of the SASS that ptxas gives for tests/kernels/ordering.cu.
#include "sass/ordering.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <map>

#include "cubin/functions.h"
#include "kernels/cubins.h"

namespace warplens::sass {
namespace {

using testing::must;

std::string text_of(const Input& input) {
  if (const auto* immediate = std::get_if<Immediate>(&input))
    return std::to_string(immediate->value);
  const bool is_register = std::holds_alternative<UniformReg>(input) ||
                           (std::holds_alternative<Reg>(input) && input != Operand(kRZ));
  return is_register ? "reg" : "0";
}

std::string text_of(const Ordering& at) {
  constexpr std::array kScopes{"", ".cta", ".gpu"};
  const std::string scope = kScopes.at(static_cast<size_t>(at.scope));
  const MbarrierArrival& arrival = at.arrival;
  const std::string counts =
      fmt::format("({},{}{}){}", text_of(arrival.arrivals), arrival.completes_bytes ? "-" : "",
                  text_of(arrival.bytes), arrival.drops ? ".drop" : "");
  const std::string pair = fmt::format("({},{})", text_of(at.first), text_of(at.second));
  const std::string shape = fmt::format("({}x{}+{})", at.rows, at.columns, text_of(at.second));
  const std::string at_exit = at.recorded_at ? "@exit" : "";
  switch (at.role) {
    case Role::kLoad: return (at.purpose == Purpose::kPoll ? "poll" : "load") + scope + at_exit;
    case Role::kStore: return "store" + scope;
    case Role::kAtomic: return "atomic" + scope;
    case Role::kCopy: return "copy";
    case Role::kCommitCopies:
    case Role::kCommitBulk: return "commit";
    case Role::kWaitGroups: return "groups(" + text_of(at.first) + ")";
    case Role::kBarrier: return "sync" + pair;
    case Role::kBarrierArrive: return "signal" + pair;
    case Role::kMbarrierInit: return "init" + pair;
    case Role::kMbarrierInvalidate: return "invalidate";
    case Role::kMbarrierArrive: return "arrive" + counts;
    case Role::kMbarrierAfterCopies: return "after_copies" + counts;
    case Role::kMbarrierWait: return "wait(" + text_of(at.first) + ")";
    case Role::kFence: return "fence" + scope;
    case Role::kAcquire: return "acquire" + at_exit;
    case Role::kProxyFence:
      return fmt::format("proxy{}{}", at.fences_shared ? ".shared" : "",
                         at.fences_global ? ".global" : "");
    case Role::kTensorCommit: return "tensor_commit";
    case Role::kTensorLoad: return "ldtm" + shape;
    case Role::kTensorStore: return "sttm" + shape;
    case Role::kUnknown: return "unknown";
    default: return "";
  }
}

/// Leaves out exits and whatever orders only a warp, which ptxas places as it likes.
std::string meaning_of(std::span<const Instruction> code, const Arch& arch) {
  std::vector<std::string> words;
  for (const Ordering& at : ordering_of(std::array{code}, arch).instructions) {
    if (std::string word = text_of(at); !word.empty()) words.push_back(std::move(word));
  }
  return fmt::format("{}", fmt::join(words, " "));
}

/// nvdisasm is slow to start, so it gets all kernels at once. Blanks then keep a kernel in its
/// place.
void expect_meanings(const Arch& arch, const std::map<std::string, std::string>& expected) {
  const Bytes image =
      testing::test_cubin("ordering", arch.sm == 100 ? "100a" : std::to_string(arch.sm));
  const cubin::ElfFile file = must(cubin::ElfFile::parse(image));
  Bytes all;
  std::map<std::string, std::pair<size_t, size_t>> places;
  for (const cubin::Function& function : cubin::list_functions(file)) {
    const ByteView code = file.content(function.section);
    places[std::string(function.name)] = {all.size() / kInstructionBytes,
                                          (all.size() + code.size()) / kInstructionBytes};
    all.insert(all.end(), code.begin(), code.end());
  }
  const std::vector<Instruction> listing = testing::disassemble(arch, all);
  for (const auto& [kernel, meaning] : expected) {
    const auto [first, end] = places.at(kernel);
    std::vector<Instruction> code(end);
    for (size_t i = first; i < end; ++i) code[i] = listing[i];
    EXPECT_EQ(meaning_of(code, arch), meaning) << kernel;
  }
}

class RealSass : public ::testing::TestWithParam<Arch> {};

TEST_P(RealSass, FencesBarriersAndGroups) {
  expect_meanings(GetParam(), {{"fence_cta", "fence.cta"},
                               {"fence_gpu", "fence.gpu acquire"},
                               {"fence_sys", "fence.gpu acquire"},
                               {"release_cta", "fence.cta store.cta"},
                               {"release_gpu", "fence.gpu store.gpu"},
                               {"reduce_cta", "atomic.cta"},
                               {"named_barrier", "signal(1,64) sync(2,96)"},
                               {"copy_groups", "copy commit groups(1)"}});
}

TEST_P(RealSass, OnlyALoopThatKeepsItsAddressIsASpinLoop) {
  expect_meanings(GetParam(), {{"spin_global", "poll.gpu@exit"},
                               {"spin_acquire", "poll.gpu@exit acquire@exit"},
                               {"spin_shared", "poll@exit"},
                               {"search_shared", "load"},
                               {"chase_shared", "load"}});
}

TEST_P(RealSass, MbarriersAreUnknownBeforeHopper) {
  if (!GetParam().has_clusters()) {
    return expect_meanings(GetParam(), {{"mbarrier_arrive", "fence.cta unknown"},
                                        {"mbarrier_after_copies", "unknown"}});
  }
  expect_meanings(GetParam(), {{"mbarrier_init", "init(reg,reg)"},
                               {"mbarrier_invalidate", "invalidate"},
                               {"mbarrier_arrive", "arrive(1,0)"},
                               {"mbarrier_count", "arrive(reg,0)"},
                               {"mbarrier_no_complete", "arrive(reg,0)"},
                               {"mbarrier_drop", "arrive(1,0).drop"},
                               {"mbarrier_arrive_expect", "arrive(1,reg)"},
                               {"mbarrier_expect", "arrive(0,reg)"},
                               {"mbarrier_complete", "arrive(0,-reg)"},
                               {"mbarrier_remote", "fence.cta fence.gpu arrive(1,0)"},
                               {"mbarrier_after_copies", "after_copies(1,0)"},
                               {"mbarrier_track_copies", "arrive(0,1) after_copies(0,-1)"},
                               {"mbarrier_try", "wait(reg)"},
                               {"proxy_shared", "fence.cta proxy.shared"},
                               {"proxy_global", "proxy.global"},
                               {"proxy_all", "fence.gpu proxy.shared.global"},
                               {"fence_cluster", "fence.gpu acquire"},
                               {"bulk_read_wait", "commit groups(1)"},
                               {"bulk_wait", "commit groups(1) acquire"}});
}

INSTANTIATE_TEST_SUITE_P(All, RealSass,
                         ::testing::ValuesIn(supported_archs().begin(), supported_archs().end()));

TEST(RealSassOfBlackwell, TensorMemoryShapes) {
  expect_meanings(must(find_arch(100)),
                  {{"tmem_32x32", "ldtm(32x1+0) sttm(32x1+64)"},
                   {"tmem_32x32_x4", "ldtm(32x4+0) sttm(32x4+64)"},
                   {"tmem_packed", "ldtm(32x4+0) sttm(32x4+64)"},
                   {"tmem_16x64_x2", "ldtm(16x4+0) sttm(16x4+64)"},
                   {"tmem_16x128_x2", "ldtm(16x8+0) sttm(16x8+64)"},
                   {"tmem_16x256", "ldtm(16x8+0) sttm(16x8+64)"},
                   {"tmem_halves", "ldtm(16x2+0) ldtm(16x2+8) sttm(16x2+64) sttm(16x2+72)"},
                   {"tmem_commit", "tensor_commit"}});
}

}  // namespace
}  // namespace warplens::sass

// Holds the checker against the naive reference, on random executions.
#include "analysis/race/testing/reference.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <cstdlib>
#include <functional>
#include <random>
#include <set>
#include <thread>

namespace warplens::analysis::race::testing {
namespace {

using Pair = std::pair<uint32_t, uint32_t>;

/// WARPLENS_TEST_EXECUTIONS asks for a longer run.
uint32_t executions() {
  const char* given = std::getenv("WARPLENS_TEST_EXECUTIONS");
  return given != nullptr ? std::stoul(given) : 1000;
}

std::vector<Race> races_in(const Execution& execution, Reading reading) {
  Reference reference(execution.shape, reading);
  std::vector<Race> races;
  for (const Op& op : execution.ops) {
    for (const Race& race : reference.races_of(op)) races.push_back(race);
    reference.run(op);
  }
  return races;
}

/// Each cluster's records keep their order, and one cluster may be far ahead of another.
Findings check_skewed(const Recording& recording, uint32_t seed) {
  std::mt19937 random(seed);
  std::vector<std::vector<Record>> rings(recording.launch.grid[0] / recording.launch.cluster[0]);
  for (const Record& record : recording.records)
    rings[record.head.cta[0] / recording.launch.cluster[0]].push_back(record);
  std::vector<std::span<const Record>> left(rings.begin(), rings.end());

  Checker checker(recording.kernel, recording.launch, {});
  const size_t longest = 1 + random() % 100;
  const auto deliver = [&](std::span<const Record>& ring, size_t count) {
    count = std::min(count, ring.size());
    checker.add(recording.kernel->sites, batch_of(ring.first(count)));
    ring = ring.subspan(count);
  };
  if (seed % 4 == 0) {
    std::vector<std::jthread> threads;
    threads.reserve(left.size());
    for (auto& ring : left) {
      threads.emplace_back([&] {
        while (!ring.empty()) deliver(ring, longest);
      });
    }
  }
  while (std::erase_if(left, [](auto ring) { return ring.empty(); }), !left.empty()) {
    auto& ring = left[random() % left.size()];
    deliver(ring, 1 + random() % longest);
  }
  return checker.finish({});
}

/// The reference knows nothing of lifetimes, nor of the phase that an arrival belongs to.
bool is_race(const Finding& finding) {
  return finding.severity != Severity::kInfo && finding.kind != kind::kAfterExit &&
         (finding.kind != kind::kMbarrierMisuse || finding.severity == Severity::kError);
}

class Comparison {
 public:
  Comparison(Execution execution, uint32_t seed)
      : execution_(std::move(execution)),
        compiled_(compile(execution_, seed)),
        found_(check_skewed(compiled_.recording, seed)),
        strict_(races_in(execution_, Reading::kStrict)),
        lenient_(races_in(execution_, Reading::kLenient)) {
    std::erase_if(found_.findings, std::not_fn(is_race));
  }

  bool is_clean() const { return strict_.empty(); }
  bool is_racy() const { return !lenient_.empty(); }
  const Findings& found() const { return found_; }
  std::string listing() const { return describe(execution_, compiled_); }

  /// Empty if the two agree.
  std::string fault() const {
    if (!found_.unchecked.empty()) return found_.unchecked.front().reason;
    for (const Finding& finding : found_.findings) {
      if (std::ranges::none_of(strict_, [&](const Race& race) { return names(finding, race); }))
        return "false " + summary({{finding}}).front() + ": " + finding.message;
    }
    return first_miss();
  }

 private:
  bool names(const Side& side, size_t op) const {
    const Who& who = execution_.ops[op].who;
    return side.place.pc / 16 == compiled_.opcode_ids[op] && side.cta[0] == who.cta &&
           side.warp == who.warp && side.lanes != 0 && (side.lanes & ~who.lanes) == 0;
  }

  bool names(const Finding& finding, const Race& race) const {
    const Side &a = finding.sides.front(), &b = finding.sides.back();
    return (names(a, race.first) && names(b, race.second)) ||
           (names(b, race.first) && names(a, race.second));
  }

  Pair instructions_of(const Race& race) const {
    return std::minmax(compiled_.opcode_ids[race.first], compiled_.opcode_ids[race.second]);
  }

  /// Clusters that nothing orders may be checked in another order, so that another of a global
  /// byte's races comes first.
  std::string first_miss() const {
    std::set<Pair> reported;
    for (const Finding& finding : found_.findings)
      reported.insert(std::minmax({finding.sides.front().place.pc / 16,  //
                                   finding.sides.back().place.pc / 16}));
    const bool has_clusters = execution_.shape.ctas > execution_.shape.ctas_in_cluster;
    std::map<uint64_t, size_t> first_at;
    std::set<uint64_t> covered;
    for (const Race& race : strict_) {
      for (uint64_t byte = race.from; byte < race.to; ++byte) {
        const bool is_first = first_at.try_emplace(byte, race.second).first->second == race.second;
        if ((is_first || (has_clusters && byte >= kGlobalBase)) &&
            reported.contains(instructions_of(race)))
          covered.insert(byte);
      }
    }
    for (const Race& race : lenient_) {
      for (uint64_t byte = race.from; byte < race.to; ++byte) {
        if (first_at.at(byte) == race.second && !covered.contains(byte))
          return "missed #" + std::to_string(race.first) + " and #" + std::to_string(race.second);
      }
    }
    return "";
  }

  Execution execution_;
  Compiled compiled_;
  Findings found_;
  std::vector<Race> strict_;
  std::vector<Race> lenient_;
};

/// Leaves out whatever the fault does not need, and that the execution can do without.
std::string shrink(uint32_t seed) {
  Execution execution = random_execution(seed);
  for (size_t i = execution.ops.size(); i-- > 0;) {
    const Do kind = execution.ops[i].kind;
    const bool is_optional = kind <= Do::kReadFlag || kind == Do::kCopy || kind >= Do::kFence ||
                             (kind >= Do::kBulkStore && kind <= Do::kSyncWarp);
    Execution shorter = execution;
    shorter.ops.erase(shorter.ops.begin() + static_cast<ptrdiff_t>(i));
    if (is_optional && !Comparison(shorter, seed).fault().empty()) execution = shorter;
  }
  const Comparison left(execution, seed);
  return left.fault() + "\n" + left.listing();
}

TEST(Checker, AgreesWithTheNaiveReference) {
  uint32_t clean = 0, racy = 0;
  std::set<std::string> kinds;
  for (uint32_t seed = 0; seed < executions(); ++seed) {
    const Comparison comparison(random_execution(seed), seed);
    ASSERT_EQ(comparison.fault(), "") << "seed " << seed << ", shrunk: " << shrink(seed);
    clean += comparison.is_clean() ? 1 : 0;
    racy += comparison.is_racy() ? 1 : 0;
    for (const Finding& finding : comparison.found().findings) kinds.insert(finding.kind);
  }
  RecordProperty("clean", static_cast<int>(clean));
  RecordProperty("racy", static_cast<int>(racy));
  EXPECT_GT(clean, executions() / 3);
  EXPECT_GT(racy, executions() / 3);
  EXPECT_GT(clean + racy, executions() / 100 * 97) << "the two readings differ too often";
  EXPECT_EQ(kinds,
            (std::set<std::string>{"missing-fence", "missing-proxy-fence", "narrow-scope",
                                   "read-after-write", "write-after-read", "write-after-write"}));
}

TEST(Checker, FindsTheSameByWholeAccessesAsLineByLine) {
  for (uint32_t seed = 0; seed < executions(); ++seed) {
    const Recording recording = compile(random_execution(seed), seed).recording;
    const auto check = [&](bool line_by_line) {
      Checker checker(recording.kernel, recording.launch, {.line_by_line = line_by_line});
      checker.add(recording.kernel->sites, batch_of(recording.records));
      return summary(checker.finish({}));
    };
    ASSERT_EQ(check(false), check(true)) << "seed " << seed;
  }
}

}  // namespace
}  // namespace warplens::analysis::race::testing

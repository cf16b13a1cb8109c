#include "analysis/hang/paths.h"

#include <algorithm>
#include <deque>
#include <numeric>

#include "sass/flow.h"
#include "sass/relocate.h"

namespace warplens::analysis::hang {
namespace {

using sass::Role;

/// A branch that comes back within this many instructions only skips part of the loop's body.
constexpr size_t kLongestDetour = 12;

bool is_conditional(const sass::Instruction& instruction) {
  return !instruction.guard.always() || !instruction.all<sass::Predicate>().empty() ||
         instruction.has_modifier("DIV") || instruction.has_modifier("CONV");
}

bool polls_elsewhere(const sass::Ordering& other, const sass::Ordering& wait) {
  const bool polls = other.role == Role::kMbarrierWait || other.purpose == sass::Purpose::kPoll;
  return polls && !wait.access.operands.empty() &&
         other.access.operands.front().address != wait.access.operands.front().address;
}

bool reads_time(const sass::Instruction& instruction) {
  return instruction.text.find("SR_CLOCK") != std::string::npos ||
         instruction.text.find("SR_GLOBALTIMER") != std::string::npos;
}

}  // namespace

Paths::Paths(const trace::KernelInfo& kernel, const KernelCode& code)
    : kernel_(kernel), code_(code) {
  for (uint32_t i = 0; i + 1 < code.instructions.size(); ++i) {
    if (code.instructions[i].name == "CALL") return_places_.push_back(i + 1);
  }
}

std::vector<uint32_t> Paths::successors(uint32_t at) const {
  const sass::Instruction& instruction = code_.instructions[at];
  const auto count = static_cast<uint32_t>(code_.instructions.size());
  const bool jumps = instruction.opcode != nullptr && instruction.opcode->jumps;
  std::vector<uint32_t> next;
  if (at + 1 < count && (!jumps || is_conditional(instruction) || instruction.name == "CALL"))
    next.push_back(at + 1);
  if (!jumps || instruction.name == "EXIT" || instruction.name == "BPT") return next;

  const auto immediates = instruction.all<sass::Immediate>();
  const bool is_direct =
      instruction.name == "BRA" || (instruction.name == "CALL" && instruction.has_modifier("REL"));
  if (instruction.name == "RET") {
    next.insert(next.end(), return_places_.begin(), return_places_.end());
  } else if (is_direct && !immediates.empty()) {
    const int64_t target =
        at + (immediates.back().value - kernel_.instructions[at].pc) / sass::kInstructionBytes;
    if (target >= 0 && target < count) next.push_back(static_cast<uint32_t>(target));
  } else {
    next.resize(count);
    std::iota(next.begin(), next.end(), 0);
  }
  return next;
}

const std::vector<uint32_t>& Paths::ahead_of(uint32_t from) {
  const auto [found, is_new] = ahead_.try_emplace(from);
  if (!is_new) return found->second;
  std::vector<bool> is_seen(code_.instructions.size());
  size_t seen = 0;
  for (std::vector<uint32_t> open{from}; !open.empty() && seen < is_seen.size();) {
    const uint32_t at = open.back();
    open.pop_back();
    for (const uint32_t next : successors(at)) {
      if (is_seen[next]) continue;
      is_seen[next] = true;
      ++seen;
      open.push_back(next);
      if (code_.ordering.instructions[next].role != Role::kNone) found->second.push_back(next);
    }
  }
  return found->second;
}

/// Starts with `through`; empty if there is none.
std::vector<uint32_t> Paths::shortest_loop(uint32_t through) const {
  std::map<uint32_t, uint32_t> came_from;
  for (std::deque<uint32_t> open{through}; !open.empty() && !came_from.contains(through);
       open.pop_front()) {
    for (const uint32_t next : successors(open.front())) {
      if (came_from.try_emplace(next, open.front()).second) open.push_back(next);
    }
  }
  std::vector<uint32_t> loop;
  if (!came_from.contains(through)) return loop;
  for (uint32_t at = came_from[through]; at != through; at = came_from[at]) loop.push_back(at);
  loop.push_back(through);
  std::ranges::reverse(loop);
  return loop;
}

bool Paths::leaves(uint32_t branch, const std::vector<uint32_t>& loop) const {
  const auto is_inside = [&](uint32_t at) { return std::ranges::count(loop, at) > 0; };
  if (code_.instructions[branch].name != "BRA") return true;
  return std::ranges::any_of(successors(branch), [&](uint32_t at) {
    for (size_t steps = 0; steps < kLongestDetour && !is_inside(at); ++steps) {
      const std::vector<uint32_t> next = successors(at);
      if (next.size() != 1 || code_.ordering.instructions[at].role != Role::kNone) return true;
      at = next.front();
    }
    return !is_inside(at);
  });
}

bool Paths::find_whether_it_gives_up(uint32_t wait) const {
  const std::vector<uint32_t> loop = shortest_loop(wait);
  if (loop.empty()) return true;
  sass::Values changing;
  for (const uint32_t at : loop) {
    const Role role = code_.ordering.instructions[at].role;
    if (at != wait &&
        (role == Role::kStore || role == Role::kAtomic || role == Role::kMbarrierArrive))
      return true;
    if (polls_elsewhere(code_.ordering.instructions[at], code_.ordering.instructions[wait]))
      return true;
    changing |= sass::flow_of(code_.instructions[at]).written;
  }
  // What does not depend on itself or on the time has settled by the last round.
  constexpr int kRounds = 3;
  for (int round = 1; round <= kRounds; ++round) {
    for (const uint32_t at : loop) {
      const sass::Instruction& instruction = code_.instructions[at];
      const sass::Flow flow = sass::flow_of(instruction);
      const bool changes = reads_time(instruction) || (flow.read & changing).any();
      const bool jumps = instruction.opcode != nullptr && instruction.opcode->jumps;
      if (round == kRounds && changes && jumps && leaves(at, loop)) return true;
      const bool reads_memory = !code_.ordering.instructions[at].access.operands.empty();
      if (changes && !reads_memory) {
        changing |= flow.written;
      } else if (instruction.guard.always() || reads_memory) {
        changing &= ~flow.written;
      }
    }
  }
  return false;
}

bool Paths::may_give_up(uint32_t wait) {
  const auto [found, is_new] = gives_up_.try_emplace(wait);
  if (is_new) found->second = find_whether_it_gives_up(wait);
  return found->second;
}

}  // namespace warplens::analysis::hang

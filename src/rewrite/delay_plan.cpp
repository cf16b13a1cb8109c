#include "rewrite/delay_plan.h"

#include <fmt/format.h>

#include "rewrite/site_planner.h"
#include "rewrite/slowing.h"
#include "sass/relocate.h"

namespace warplens::rewrite {
namespace {

using trace::DelayPoint;

enum class Draw : uint8_t { kEnabled, kClusterSeed, kKey };

/// One step of SplitMix64.
uint64_t scramble(uint64_t value) {
  value += 0x9e3779b97f4a7c15;
  value = (value ^ value >> 30) * 0xbf58476d1ce4e5b9;
  value = (value ^ value >> 27) * 0x94d049bb133111eb;
  return value ^ value >> 31;
}

class DelayPlanner {
 public:
  DelayPlanner(const KernelCode& code, const trace::KernelInfo& info, const ProbePlan& plan,
               const Scratch& scratch, const sass::Arch& arch)
      : code_(code),
        info_(info),
        plan_(plan),
        settings_(plan.delays),
        arch_(arch),
        slowing_(code, scratch, arch, !plan.modes.empty()),
        applied_{.kernel = {.name = info.mangled_name,
                            .checksum = fmt::format("{:x}", info.checksum)}} {}

  DelayPlan plan() {
    if (settings_.replay) find_recording();
    uint32_t opcode_id = 0;
    for (const FunctionCode& function : code_.functions) {
      for (const sass::Instruction& instruction : function.instructions) {
        if (sass::is_movable(instruction, function.bytes())) visit(instruction, opcode_id);
        ++opcode_id;
      }
    }
    slowing_.complete(result_.by_opcode_id);
    if (recording_ != nullptr) warn_of_lost_points();
    result_.applied = std::make_shared<const AppliedDelays>(std::move(applied_));
    return std::move(result_);
  }

 private:
  void find_recording() {
    for (const auto& [key, kernel] : settings_.replay->kernels) {
      if (kernel.checksum == applied_.kernel.checksum) {
        recording_ = &kernel;
        return;
      }
      if (kernel.checksum.empty() && kernel.name == info_.mangled_name) recording_ = &kernel;
    }
  }

  void warn_of_lost_points() {
    for (const auto& [pc, point] : recording_->points) {
      if (!point.on || applied_.kernel.points.contains(pc)) continue;
      applied_.warnings.push_back(fmt::format("there is no instruction to delay at {:#x}", pc));
    }
  }

  uint64_t draw(uint32_t opcode_id, Draw purpose) const {
    return scramble(scramble(scramble(settings_.policy.seed) ^ info_.checksum) ^
                    (uint64_t{opcode_id} << 8 | static_cast<uint8_t>(purpose)));
  }

  bool is_site(const sass::Instruction& instruction, uint32_t opcode_id) const {
    if (instruction.guard.never() || !plan_.selection.has_instruction(opcode_id)) return false;
    if (settings_.patterns.empty()) return sass::is_timing_sensitive(instruction, arch_);
    return std::ranges::any_of(settings_.patterns, [&](const std::string& pattern) {
      return pattern == "*" || instruction.text.find(pattern) != std::string::npos;
    });
  }

  std::optional<DelayPoint> point_at(const sass::Instruction& instruction,
                                     uint32_t opcode_id) const {
    if (settings_.replay) {
      if (recording_ == nullptr) return std::nullopt;
      const auto found = recording_->points.find(opcode_id * sass::kInstructionBytes);
      return found == recording_->points.end() ? std::nullopt : std::optional(found->second);
    }
    if (!is_site(instruction, opcode_id)) return std::nullopt;
    const double chance = static_cast<double>(draw(opcode_id, Draw::kEnabled) >> 11) * 0x1p-53;
    DelayPoint point{.on = chance < settings_.enable_probability, .delay_ns = settings_.max_ns};
    if (settings_.policy.by_cluster())
      point.cluster_seed = draw(opcode_id, Draw::kClusterSeed) >> 33;
    return point;
  }

  void describe(DelayPoint& point, uint32_t opcode_id) const {
    const auto& instruction = info_.instructions[opcode_id];
    point.sass = instruction.sass;
    point.frames.clear();
    if (instruction.line != 0)
      point.frames.push_back({info_.files[instruction.file], instruction.line});
    for (const auto& call : instruction.inlined_at)
      point.frames.push_back({info_.files[call.file], call.line});
    if (instruction.function != 0) {
      point.function = info_.functions[instruction.function];
      point.function_pc = instruction.pc;
    }
  }

  void visit(const sass::Instruction& instruction, uint32_t opcode_id) {
    std::optional<DelayPoint> point = point_at(instruction, opcode_id);
    if (!point) return;
    describe(*point, opcode_id);
    if (point->on) {
      const Status placed =
          point->method == trace::DelayMethod::kSlow
              ? slowing_.slow(instruction, point->delay_ns, result_.by_opcode_id[opcode_id])
              : stall(instruction, opcode_id, *point);
      if (!placed.ok()) {
        point->on = false;
        applied_.warnings.push_back(placed.error().what);
      }
    }
    applied_.kernel.points[opcode_id * sass::kInstructionBytes] = std::move(*point);
  }

  Status stall(const sass::Instruction& instruction, uint32_t opcode_id, const DelayPoint& point) {
    const trace::DelayPolicy& policy = settings_.policy;
    Stall stall{
        .guard = instruction.guard,
        .after =
            policy.after && can_probe_after(instruction) && !sass::overwrites_guard(instruction),
        .min_ns = policy.is_random() ? std::min(policy.min_ns, point.delay_ns) : point.delay_ns,
        .max_ns = point.delay_ns,
        .key = static_cast<uint32_t>(draw(opcode_id, Draw::kKey)),
        .target = point.target};
    uint32_t& warps = stall.target.warp_mask;
    if (policy.warp_mask != 0) {
      warps = warps == 0 ? policy.warp_mask : warps & policy.warp_mask;
      if (warps == 0) return Error{"a delay's own warps are none of those that the run delays"};
    }
    if (policy.by_cluster() && (policy.cluster_rank || !stall.target.cluster_rank)) {
      stall.target.cluster_rank = policy.cluster_rank.value_or(point.cluster_seed.value_or(0));
    }
    if (stall.target.cluster_rank) {
      if (!arch_.has_clusters())
        return Error{"its GPU has no clusters, so no CTA of one is delayed"};
      applied_.needs_cluster = true;
    }
    if (stall.min_ns != stall.max_ns) {
      stall.counter = random_sites_++ % kVisitCounters;
      result_.visit_counters = std::min(random_sites_, kVisitCounters);
    }
    result_.by_opcode_id[opcode_id].stall = stall;
    return {};
  }

  const KernelCode& code_;
  const trace::KernelInfo& info_;
  const ProbePlan& plan_;
  const trace::DelaySettings& settings_;
  const sass::Arch& arch_;
  Slowing slowing_;
  AppliedDelays applied_;
  DelayPlan result_;
  const trace::KernelDelays* recording_ = nullptr;
  uint32_t random_sites_ = 0;
};

}  // namespace

DelayPlan plan_delays(const KernelCode& code, const trace::KernelInfo& info, const ProbePlan& plan,
                      const Scratch& scratch, const sass::Arch& arch) {
  if (!plan.delays.enabled) return {};
  return DelayPlanner(code, info, plan, scratch, arch).plan();
}

}  // namespace warplens::rewrite

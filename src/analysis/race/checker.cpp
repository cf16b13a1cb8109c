#include "analysis/race/checker.h"

#include <algorithm>
#include <deque>
#include <utility>

#include "analysis/race/schedule.h"
#include "trace/per_kernel.h"

namespace warplens::analysis::race {

class Checker::Launch {
 public:
  Launch(std::shared_ptr<const trace::KernelInfo> kernel, const trace::LaunchInfo& launch,
         CheckOptions options)
      : kernel_(std::move(kernel)),
        launch_(launch),
        program_(trace::per_kernel<Program>(kernel_)),
        patterns_(trace::per_kernel<KernelPatterns>(kernel_)),
        mode_(kernel_->modes.has(trace::Mode::kRace) ? trace::Mode::kRace : trace::Mode::kRegTrace),
        grid_{*kernel_,
              *program_,
              Geometry(launch),
              !options.only_waits,
              !options.only_waits && !options.shared_memory_only &&
                  !kernel_->selection.shared_memory_only,
              Ledger(*kernel_, *program_, launch, std::move(options.on_finding)),
              MemoryBudget(options.memory_limit_bytes),
              options.line_by_line || options.only_waits ? nullptr : patterns_->for_launch()},
        schedule_(grid_) {
    learn(kernel_->sites);
    // The model would take whatever was left out for missing synchronisation.
    const trace::Selection& selection = kernel_->selection;
    if (selection.first_instruction > 0 ||
        selection.end_instruction < kernel_->instructions.size() ||
        (mode_ != trace::Mode::kRace && !selection.categories.empty())) {
      grid_.ledger.doubt();
      grid_.ledger.note_unchecked("only some of its instructions were recorded");
    }
  }

  void add(std::span<const trace::Site> sites, const trace::RecordBatch& batch) {
    if (sites.size() > steps_.size()) learn(sites);
    const Geometry& geometry = grid_.geometry;
    if (!geometry.is_possible()) return;
    feed(batch);
    if (is_sequenced_) schedule_.advance();
  }

  Look look(uint64_t now_ns, uint64_t patience_ns) {
    Look look = grid_.geometry.is_possible() ? schedule_.look(now_ns, patience_ns) : Look{};
    look.snapshot.kernel = kernel_;
    look.snapshot.launch = launch_;
    return look;
  }

  Findings finish(const trace::Outcome& outcome) {
    using State = trace::Outcome::State;
    Ledger& ledger = grid_.ledger;
    const uint64_t finished = schedule_.finish();
    patterns_->after_launch();
    for (const std::string& note : kernel_->notes) ledger.note_unchecked(note);
    if (outcome.state == State::kNative) {
      ledger.note_unchecked("it ran natively: " + outcome.reason);
    } else if (outcome.state == State::kIncomplete) {
      ledger.note_unchecked("its records are incomplete: " + outcome.reason);
    } else if (mode_ != trace::Mode::kRace) {
      ledger.note_unchecked(
          "the trace lacks mode race, and so the results of waits, atomics and flags");
    } else if (!grid_.geometry.is_possible()) {
      ledger.note_unchecked("the trace states a launch that no GPU can run");
    } else if (finished > checked_clusters()) {
      ledger.doubt();
      ledger.note_unchecked(
          "it ran several times in a graph's loop, and the rounds cannot be told apart");
    } else if (finished != checked_clusters()) {
      ledger.note_unchecked("not all of its CTAs have records up to their exit");
    }
    if (grid_.shadow.has_write_under_such_a_read())
      ledger.note_unchecked("it writes to a tensor that TMA reads at addresses that are not known");
    if (grid_.budget.is_exhausted())
      ledger.note_unchecked(
          "the memory limit was reached, and global memory not checked from then on; "
          "raise --memory-limit-mb, or use a smaller input");
    Findings found = ledger.close();
    // Copies alone have no barrier or initialisation to be ordered by.
    const auto has_registers = [](const Step& step) { return step.site.has_registers(); };
    if (std::ranges::none_of(steps_, has_registers)) found.findings.clear();
    return found;
  }

 private:
  uint64_t checked_clusters() const {
    const uint64_t clusters = grid_.geometry.clusters();
    return clusters - kernel_->selection.clusters_left_out(clusters);
  }

  void feed(const trace::RecordBatch& batch) {
    const Geometry& geometry = grid_.geometry;
    const uint32_t warps = geometry.warps();
    Schedule::Feed feed(schedule_);
    // Neighbouring records are mostly of one warp.
    const trace::RecordHead* previous = nullptr;
    uint32_t rank = 0, warp = 0;
    const uint32_t* words = batch.words().data();
    for (const trace::RecordHead& head : batch.heads()) {
      const Step& step = steps_[head.site];
      const uint32_t* payload = std::exchange(words, words + step.payload_words);
      if (step.ordering == nullptr || !geometry.contains(head.cta)) continue;
      if (previous == nullptr || head.warp != previous->warp)
        warp = static_cast<uint32_t>(head.warp % warps);
      const Lanes lanes = head.active_mask & geometry.lanes_of(warp);
      if (lanes == 0) {
        previous = nullptr;
        continue;
      }
      if (previous == nullptr || head.cta != previous->cta) {
        rank = geometry.rank_of(head.cta);
        feed.turn_to(geometry.cluster_of(head.cta));
      }
      previous = &head;
      feed.add({&step, rank, warp, lanes, payload, nullptr, head.timestamp});
    }
  }

  void learn(std::span<const trace::Site> sites) {
    for (const trace::Site& site : sites.subspan(steps_.size())) {
      Step& step = steps_.emplace_back(*program_, site);
      if (site.has_registers() && site.mode != mode_) step.ordering = nullptr;
      if (site.mode == mode_ && mode_ != trace::Mode::kRace) mind_gaps(step);
      is_sequenced_ = is_sequenced_ || step.has_sequence;
    }
  }

  /// Of a reg_trace.
  void mind_gaps(Step& step) {
    const std::vector<sass::Ordering>& meanings = program_->ordering.instructions;
    if (step.site.opcode_id >= meanings.size()) {
      grid_.ledger.note_unchecked("the trace lacks a table of its instructions");
      return;
    }
    const sass::Ordering& meaning = meanings[step.site.opcode_id];
    if (meaning.role == sass::Role::kBulkCopy && !kernel_->modes.has(trace::Mode::kTmaTrace)) {
      step.ordering = &meaning;
      step.is_complete = false;
    }
    if (std::ranges::count(step.site.overrides, trace::KeyOverride{"active_mask", ""}) > 0) {
      step.ordering = nullptr;
      grid_.ledger.note_unchecked("its records do not say which lanes were active");
    }
  }

  const std::shared_ptr<const trace::KernelInfo> kernel_;
  const trace::LaunchInfo launch_;
  const std::shared_ptr<const Program> program_;
  const std::shared_ptr<const KernelPatterns> patterns_;
  const trace::Mode mode_;
  std::deque<Step> steps_;
  bool is_sequenced_ = false;
  Grid grid_;
  Schedule schedule_;
};

Checker::Checker(std::shared_ptr<const trace::KernelInfo> kernel, const trace::LaunchInfo& launch,
                 CheckOptions options)
    : launch_(std::make_unique<Launch>(std::move(kernel), launch, std::move(options))) {}

Checker::~Checker() = default;

void Checker::add(std::span<const trace::Site> sites, const trace::RecordBatch& batch) {
  launch_->add(sites, batch);
}

Checker::Look Checker::look(uint64_t now_ns, uint64_t patience_ns) {
  return launch_->look(now_ns, patience_ns);
}

Findings Checker::finish(const trace::Outcome& outcome) { return launch_->finish(outcome); }

}  // namespace warplens::analysis::race

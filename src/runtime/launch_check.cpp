#include "runtime/launch_check.h"

#include "report/sampling.h"
#include "runtime/log.h"

namespace warplens::runtime {
namespace {

using analysis::race::CheckOptions;
using State = trace::Outcome::State;

class RaceDetector final : public Detector {
 public:
  RaceDetector(std::shared_ptr<const trace::KernelInfo> kernel, const trace::LaunchInfo& launch,
               CheckOptions options)
      : checker_(std::move(kernel), launch, std::move(options)) {}

  void add(std::span<const trace::Site> sites, const trace::RecordBatch& batch) override {
    checker_.add(sites, batch);
  }
  Look look(uint64_t now_ns, uint64_t patience_ns) override {
    return checker_.look(now_ns, patience_ns);
  }
  analysis::Findings finish(const trace::Outcome& outcome) override {
    return checker_.finish(outcome);
  }

 private:
  analysis::race::Checker checker_;
};

}  // namespace

std::unique_ptr<Detector> make_race_detector(std::shared_ptr<const trace::KernelInfo> kernel,
                                             const trace::LaunchInfo& launch,
                                             CheckOptions options) {
  return std::make_unique<RaceDetector>(std::move(kernel), launch, std::move(options));
}

void CheckOutput::count_checked(const std::string& kernel, uint64_t launches) const {
  journal->add_checked(kernel, launches);
  if (options.shared_memory_only) {
    journal->add(report::Skipped{std::string(report::kGlobalMemorySkipped), launches});
  }
}

LaunchCheck::LaunchCheck(const CheckOutput& output, std::shared_ptr<const trace::KernelInfo> kernel,
                         trace::LaunchInfo launch)
    : output_(output), kernel_(std::move(kernel)), launch_(std::move(launch)) {
  output_.journal->launch_started(launch_.unmangled_name);
}

/// The probes may be why a launch was refused, so it cannot pass for one that was never made.
LaunchCheck::~LaunchCheck() {
  if (finished_) return;
  contain_exceptions([this] {
    note_unchecked("the driver refused the launch");
    output_.journal->launch_ended(launch_.unmangled_name);
  });
}

Detector& LaunchCheck::detector() {
  const std::lock_guard lock(creation_mutex_);
  if (!detector_) {
    CheckOptions options = output_.options;
    options.on_finding = [this](const analysis::Finding& found) { output_.journal->add(found, 0); };
    detector_ = output_.make_detector(kernel_, launch_, std::move(options));
  }
  return *detector_;
}

void LaunchCheck::add(const trace::RecordBatch& batch) {
  const std::shared_lock lock(finish_mutex_);
  if (finished_ || failed_) return;
  try {
    detector().add(kernel_->sites, batch);
  } catch (const std::exception& error) {
    note_failure(error);
  }
}

std::optional<Look> LaunchCheck::look(uint64_t now_ns, uint64_t patience_ns) {
  const std::shared_lock lock(finish_mutex_);
  if (finished_ || failed_) return std::nullopt;
  return detector().look(now_ns, patience_ns);
}

void LaunchCheck::finish(const trace::Outcome& outcome) {
  const std::lock_guard lock(finish_mutex_);
  finished_ = true;
  try {
    if (!failed_) conclude(outcome);
  } catch (const std::exception& error) {
    note_failure(error);
  }
  detector_.reset();
  output_.journal->launch_ended(launch_.unmangled_name);
}

void LaunchCheck::conclude(const trace::Outcome& outcome) {
  if (outcome.state == State::kNative) {
    return note_unchecked("it ran without probes: " + outcome.reason);
  }
  const analysis::Findings found = detector().finish(outcome);
  for (const auto& finding : found.findings) output_.journal->add(finding, finding.count);
  for (const auto& unchecked : found.unchecked) output_.journal->add(unchecked);
  if (outcome.state != State::kComplete && found.unchecked.empty()) note_unchecked(outcome.reason);
  output_.count_checked(launch_.unmangled_name, 1);
  if (const auto skipped = report::skipped_clusters(kernel_->selection, launch_)) {
    output_.journal->add(*skipped);
  }
}

void LaunchCheck::note_failure(const std::exception& error) {
  if (!failed_.exchange(true)) note_unchecked(std::string("the checker failed: ") + error.what());
}

void LaunchCheck::note_unchecked(const std::string& reason) const {
  output_.journal->add(analysis::Unchecked{launch_.unmangled_name, reason});
}

}  // namespace warplens::runtime

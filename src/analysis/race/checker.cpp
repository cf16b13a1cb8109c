#include "analysis/race/checker.h"

namespace warplens::analysis::race {

class Checker::Launch {
 public:
  std::string name;
};

Checker::Checker(std::shared_ptr<const trace::KernelInfo>, const trace::LaunchInfo& launch,
                 CheckOptions)
    : launch_(new Launch{launch.unmangled_name}) {}
Checker::~Checker() = default;
void Checker::add(std::span<const trace::Site>, const trace::RecordBatch&) {}
Findings Checker::finish(const trace::Outcome&) {
  return {.unchecked = {{launch_->name, "the race model is not built yet"}}};
}

}  // namespace warplens::analysis::race

// Runs trials on a cluster, as tasks of Slurm job arrays.
#pragma once

#include <memory>

#include "campaign/listener.h"
#include "campaign/runner.h"

namespace warplens::campaign {

struct SlurmOptions {
  std::filesystem::path work_dir;  ///< On a file system that the nodes share, like the logs.
  std::vector<std::string> sbatch_options;
  size_t width = 1;  ///< The most tasks in the queue at once.
  Listener listener = {};
};

/// The nodes run this process's own executable, as `warplens slurm-task`.
Result<std::unique_ptr<Runner>> make_slurm_runner(SlurmOptions options);

}  // namespace warplens::campaign

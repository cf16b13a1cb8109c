// Which process started which, as /proc has it now.
#pragma once

#include <sys/types.h>

#include <functional>
#include <vector>

namespace warplens {

/// The process and then all that descend from it, parents before their children.
/// A child that `admits` refuses is left out with its own descendants.
std::vector<pid_t> family_of(pid_t pid,
                             const std::function<bool(pid_t parent, pid_t child)>& admits = {});

}  // namespace warplens

#pragma once

namespace warplens::notice {

/// Shows the notice if the process exits with a failure after it has loaded the CUDA driver. A
/// program with a static CUDA runtime gives no other sign.
void watch_exit();

}  // namespace warplens::notice

#pragma once

namespace warplens::notice {

/// If this process is Python, shows the notice when it dies of an exception that says that there is
/// no GPU. Call it before the interpreter starts.
void watch_python_exceptions();

}  // namespace warplens::notice

// When the GPU notice is due, and how it is shown.
#pragma once

namespace warplens::notice {

/// Whether CUDA_VISIBLE_DEVICES is set and empty, and the notice is not turned off. Never in a
/// setuid program, whose environment is not to be trusted.
bool is_armed();

/// Whether WARPLENS_NOTICE has this value.
bool mode_is(const char* mode);

/// Call it before the program runs. If there is no stderr, its number will go to some other file.
void note_whether_stderr_is_open();

/// Writes the notice, if it is armed and this is the first time. It leaves errno, signals and
/// descriptors as they were.
void show();

}  // namespace warplens::notice

// File names, as CUTracer makes them.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace warplens::trace {

/// "kernel_<sum>_iter<n>_<name>", to which format_suffix() is added.
std::string trace_base_name(uint64_t checksum, uint64_t iteration, std::string_view mangled);

/// "kernel_<sum>_<name>.cubin".
std::string cubin_file_name(uint64_t checksum, std::string_view mangled);

}  // namespace warplens::trace

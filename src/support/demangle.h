#pragma once

#include <string>
#include <string_view>

namespace warplens {

/// The C++ name behind a symbol; the symbol itself when it is not mangled.
std::string demangle(std::string_view symbol);

}  // namespace warplens

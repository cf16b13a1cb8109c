#include "campaign/library.h"

#include <cstdlib>

#include "support/text.h"
#include "trace/settings_region.h"

namespace warplens::campaign {

namespace fs = std::filesystem;

fs::path own_library() {
  return fs::canonical("/proc/self/exe").parent_path().parent_path() / "lib/libwarplens.so";
}

Result<fs::path> find_library(const std::string& chosen) {
  if (trace::injection_is_for_regions()) ::unsetenv(kInjectionVariable);  // Our parent's.
  ::unsetenv(trace::kRegionsVariable);
  const std::string injected(environment_value(kInjectionVariable));
  if (chosen.empty() && !injected.empty() &&
      injected != environment_value(kCampaignLibraryVariable)) {
    return Error{std::string(kInjectionVariable) + " is already set to " + injected,
                 "the driver loads one such library: unset it, or name the library with --library"};
  }
  const std::string& named = chosen.empty() ? injected : chosen;
  const fs::path library = named.empty() ? own_library() : fs::absolute(named);
  if (fs::is_regular_file(library)) return library;
  return Error{"there is no library at " + library.native(),
               "name libwarplens.so with --library, or run `make` to build it"};
}

}  // namespace warplens::campaign

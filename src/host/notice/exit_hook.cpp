#include "host/notice/exit_hook.h"

#include <dlfcn.h>

#include <atomic>
#include <cstdlib>
#include <cstring>
#include <string_view>

#include "host/notice/loaded_object.h"
#include "host/notice/notice.h"

namespace warplens::notice {
namespace {

using Dlclose = int (*)(void*);

bool is_watching = false;
std::atomic<bool> has_seen_driver = false;
std::atomic<Dlclose> real_dlclose = nullptr;

[[gnu::noinline]] void look_for_driver() {
  LoadedObject object;
  for (size_t i = 0; !has_seen_driver && object.find_by_index(i); ++i) {
    const char* slash = std::strrchr(object.path, '/');
    const std::string_view name = slash ? slash + 1 : object.path;
    if (name.starts_with("libcuda.so")) has_seen_driver = true;
  }
}

void show_after_failure(int status, void*) {
  if ((status & 0xff) == 0 || !is_armed()) return;
  look_for_driver();
  if (has_seen_driver) show();
}

}  // namespace

void watch_exit() { is_watching = ::on_exit(show_after_failure, nullptr) == 0; }

}  // namespace warplens::notice

/// The runtime unloads the driver as soon as cuInit has failed, so at exit it may be gone. Unlike
/// dlopen and dlsym, dlclose does not depend on who calls it, and can be wrapped.
extern "C" [[gnu::visibility("default")]] int dlclose(void* handle) noexcept {
  using namespace warplens::notice;
  if (is_watching && is_armed()) look_for_driver();
  if (real_dlclose == nullptr)
    real_dlclose = reinterpret_cast<Dlclose>(::dlsym(RTLD_NEXT, "dlclose"));
  return real_dlclose.load()(handle);
}

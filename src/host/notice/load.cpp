// What happens as a process starts.
#include <cerrno>

#include "host/notice/exit_hook.h"
#include "host/notice/notice.h"
#include "host/notice/python_hook.h"

namespace warplens::notice {
namespace {

[[gnu::constructor]] void load() {
  const int program_errno = errno;
  note_whether_stderr_is_open();
  if (is_armed()) watch_python_exceptions();
  if (mode_is("exit")) watch_exit();
  errno = program_errno;
}

}  // namespace

/// AddressSanitizer refuses to start behind any preloaded library, in case that replaces malloc.
/// This one does not. A program's own defaults and ASAN_OPTIONS outrank these.
extern "C" [[gnu::visibility("default")]] const char* warplens_asan_options() {
  return "verify_asan_link_order=0";
}
asm(".symver warplens_asan_options, __asan_default_options@UNVERSIONED");

}  // namespace warplens::notice

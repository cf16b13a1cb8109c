#include "runtime/call_stack.h"

#include <dlfcn.h>
#include <fmt/format.h>
#include <unwind.h>

#include <array>
#include <mutex>
#include <span>
#include <unordered_map>

#include "runtime/python_stack.h"
#include "support/demangle.h"

namespace warplens::runtime {
namespace {

constexpr size_t kMostFrames = 64;
constexpr size_t kMostOwnFrames = 32;

struct Unwound {
  std::array<uintptr_t, kMostFrames + kMostOwnFrames> addresses;
  size_t count = 0;
};

_Unwind_Reason_Code add_frame(_Unwind_Context* context, void* into) {
  auto& unwound = *static_cast<Unwound*>(into);
  if (const uintptr_t address = _Unwind_GetIP(context))
    unwound.addresses[unwound.count++] = address;
  return unwound.count < unwound.addresses.size() ? _URC_NO_REASON : _URC_END_OF_STACK;
}

/// With no symbol, the offset is from the start of the object, which addr2line takes.
std::string describe(uintptr_t address) {
  Dl_info info{};
  // A return address may lie just past the end of its function.
  if (::dladdr(reinterpret_cast<void*>(address - 1), &info) == 0) {
    return fmt::format("??+{:#x} ({})", address, "??");
  }
  const auto start = reinterpret_cast<uintptr_t>(info.dli_sname ? info.dli_saddr : info.dli_fbase);
  return fmt::format("{}+{:#x} ({})", info.dli_sname ? demangle(info.dli_sname) : "??",
                     address - start, info.dli_fname);
}

/// dladdr walks a whole symbol table, which is large in PyTorch.
class FrameNames {
 public:
  const std::string& of(uintptr_t address) {
    std::unique_lock lock(mutex_);
    if (const auto found = names_.find(address); found != names_.end()) return found->second;
    lock.unlock();  // dladdr takes the loader's lock, under which a constructor may launch.
    std::string name = describe(address);
    lock.lock();
    return names_.try_emplace(address, std::move(name)).first->second;
  }

 private:
  std::mutex mutex_;
  std::unordered_map<uintptr_t, std::string> names_;
};

bool is_the_tracers(const std::string& frame) {
  return frame.find("/libwarplens.") != frame.npos || frame.find("/libcupti.") != frame.npos;
}

std::vector<std::string> native_frames() {
  static FrameNames& names = *new FrameNames;  // Launches can follow static destructors.
  Unwound unwound;
  _Unwind_Backtrace(add_frame, &unwound);
  std::vector<std::string> frames;
  for (const uintptr_t address : std::span(unwound.addresses).first(unwound.count)) {
    const std::string& frame = names.of(address);
    if (frames.empty() && is_the_tracers(frame)) continue;
    frames.push_back(frame);
    if (frames.size() == kMostFrames) break;
  }
  return frames;
}

}  // namespace

uint64_t CallStack::id() const {
  constexpr uint64_t kFnvPrime = 1099511628211;
  uint64_t hash = 14695981039346656037U;
  for (const std::string& frame : frames) {
    for (const unsigned char byte : frame) hash = (hash ^ byte) * kFnvPrime;
    hash = (hash ^ 0xff) * kFnvPrime;
  }
  return hash;
}

CallStack take_call_stack(trace::StackMode mode) {
  using trace::StackMode;
  if (mode == StackMode::kOff) return {};
  if (mode != StackMode::kBacktrace) {
    const bool takes_gil = mode == StackMode::kAutoGil;
    std::vector<std::string> frames = python_frames(takes_gil ? Gil::kTake : Gil::kOnlyIfHeld);
    if (!frames.empty()) return {std::move(frames), takes_gil ? "cpython_gil" : "pytorch"};
    if (mode == StackMode::kPython) return {};
  }
  return {native_frames(), "backtrace"};
}

}  // namespace warplens::runtime

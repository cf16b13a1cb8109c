#include "host/notice/real_function.h"

#include <dlfcn.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <string_view>

#include "host/notice/loaded_object.h"

extern "C" [[gnu::visibility("hidden")]] const char __ehdr_start[], _end[];  // From the linker.

namespace warplens::notice {
namespace {

constexpr const char* kRuntimeVersions[] = {"libcudart.so.11.0", "libcudart.so.12",
                                            "libcudart.so.13"};
constexpr size_t kMostBindings = 1024;

/// For the callers in one object. It is written once, `symbol` last.
struct Binding {
  std::atomic<const Symbol*> symbol;
  uintptr_t begin;
  uintptr_t end;
  void* function;
};

Binding bindings[kMostBindings];
std::atomic<size_t> binding_count = 0;

/// dlvsym alone would pass over another preloaded tool, whose definition has no version.
void* look_up(void* scope, const Symbol& symbol) {
  void* const found = ::dlsym(scope, symbol.name);
  if (found == nullptr || symbol.version == nullptr) return found;
  void* const exact = ::dlvsym(scope, symbol.name, symbol.version);
  const bool is_another_major =
      found != exact && std::ranges::any_of(kRuntimeVersions, [&](const char* version) {
        return ::dlvsym(scope, symbol.name, version) == found;
      });
  if (!is_another_major) return found;
  return scope == RTLD_NEXT ? exact : nullptr;  // Any other scope may lead back here.
}

/// In the object, or in what it depends on.
void* look_up(const LoadedObject& object, const Symbol& symbol) {
  void* const handle = object.open();
  if (handle == nullptr) return nullptr;
  void* const found = look_up(handle, symbol);
  ::dlclose(handle);
  return found;
}

bool is_bound_to_runtime(const LoadedObject::Import& import) {
  const std::string_view name = import.name;
  const bool is_api = name.starts_with("cuda") && import.name[4] >= 'A' && import.name[4] <= 'Z';
  const bool is_ours = import.target >= __ehdr_start && import.target < _end;
  return (is_api || name.starts_with("__cuda")) && !is_ours;
}

void* search(const Symbol& symbol, const LoadedObject& caller) {
  LoadedObject object;
  // The caller keeps a private runtime even if another has become global since it was loaded.
  const LoadedObject::Import sibling = caller.find_import(is_bound_to_runtime);
  if (sibling.target != nullptr && sibling.target != ::dlsym(RTLD_DEFAULT, sibling.name) &&
      object.find_by_address(sibling.target)) {
    if (void* found = look_up(object, symbol)) return found;
  }
  if (void* found = look_up(RTLD_NEXT, symbol)) return found;
  if (void* found = look_up(caller, symbol)) return found;
  // A tail call or a function pointer hides the true caller.
  for (size_t i = 0; object.find_by_index(i); ++i) {
    if (void* found = look_up(object, symbol)) return found;
  }
  return nullptr;
}

/// So that no dlclose leaves a binding dangling.
void keep_loaded(const void* function) {
  if (LoadedObject owner; owner.find_by_address(function)) owner.open();
}

[[gnu::noinline]] void* bind(const Symbol& symbol, const void* address) {
  const int program_errno = errno;
  LoadedObject caller;
  if (!caller.find_by_address(address)) {  // Code that was made at run time.
    caller.begin = reinterpret_cast<uintptr_t>(address);
    caller.end = caller.begin + 1;
  }
  void* const function = search(symbol, caller);
  if (function != nullptr) {
    keep_loaded(function);
    if (const size_t index = binding_count++; index < kMostBindings) {
      Binding& binding = bindings[index];
      binding.begin = caller.begin;
      binding.end = caller.end;
      binding.function = function;
      binding.symbol.store(&symbol, std::memory_order_release);
    }
  }
  ::dlerror();  // The program is not to read of our misses.
  errno = program_errno;
  return function;
}

}  // namespace

void* real_function(const Symbol& symbol, const void* caller) {
  const auto address = reinterpret_cast<uintptr_t>(caller);
  const size_t count = std::min(binding_count.load(std::memory_order_relaxed), kMostBindings);
  for (size_t i = 0; i < count; ++i) {
    const Binding& binding = bindings[i];
    if (binding.symbol.load(std::memory_order_acquire) == &symbol && binding.begin <= address &&
        address < binding.end) {
      return binding.function;
    }
  }
  return bind(symbol, caller);
}

}  // namespace warplens::notice

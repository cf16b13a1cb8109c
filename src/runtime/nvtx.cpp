// NVTX's interface for tools is frozen, so the few parts that are needed are declared here and the
// build needs no NVTX headers. Nothing takes a lock: forked workers open ranges too.
#include "runtime/nvtx.h"

#include <algorithm>
#include <array>
#include <atomic>
#include <cstddef>
#include <functional>
#include <string>

namespace warplens::runtime {
namespace {

constexpr uint32_t kCallbacksTable = 1;
enum class Module : int { kCore = 1, kDomains = 5 };  // NOLINT(performance-enum-size)
enum class Message : int32_t { kAscii = 1, kWide = 2, kRegistered = 3 };  // NOLINT

using Hook = void (*)();

struct Callbacks {
  size_t size;
  int (*function_table)(Module module, Hook*** slots, unsigned* count);
};

struct Attributes {
  std::array<uint64_t, 4> colour_and_payload;
  Message kind;
  const void* message;
};
static_assert(offsetof(Attributes, kind) == 32 && offsetof(Attributes, message) == 40);

/// A domain's handle is a hash of its name, and a registered string's says only if it is wanted.
using Handle = uintptr_t;
constexpr Handle kWantedString = 1;
constexpr Handle kOtherString = 2;

std::atomic<const std::string*> wanted_name = nullptr;
std::atomic<int64_t> open_ranges = 0;
std::atomic<uint64_t> started_ranges = 0;

/// One thread's pushed ranges in one domain. It is free while its depth is 0.
struct Stack {
  Handle domain;
  int depth;
  int wanted_at;  ///< The depth of the outermost wanted range, or 0.
};
thread_local std::array<Stack, 16> stacks;

/// A wide name matches only in ASCII.
template <typename Char>
bool is_wanted(const Char* name) {
  return name && std::ranges::equal(std::basic_string_view(name), *wanted_name.load());
}

bool is_wanted(const Attributes* range) {
  if (!range) return false;
  switch (range->kind) {
    case Message::kAscii: return is_wanted(static_cast<const char*>(range->message));
    case Message::kWide: return is_wanted(static_cast<const wchar_t*>(range->message));
    case Message::kRegistered: return reinterpret_cast<Handle>(range->message) == kWantedString;
  }
  return false;
}

Stack* open_stack(Handle domain) {
  const auto found = std::ranges::find_if(
      stacks, [domain](const Stack& stack) { return stack.depth > 0 && stack.domain == domain; });
  return found == stacks.end() ? nullptr : &*found;
}

template <typename Name>
int push_in(Handle domain, const Name* name) {
  Stack* stack = open_stack(domain);
  if (!stack) {
    const auto unused = std::ranges::find(stacks, 0, &Stack::depth);
    if (unused == stacks.end()) return -1;
    stack = &(*unused = {domain});
  }
  const int level = stack->depth++;
  if (stack->wanted_at == 0 && is_wanted(name)) {
    stack->wanted_at = stack->depth;
    ++open_ranges;
  }
  return level;
}

int pop_in(Handle domain) {
  Stack* stack = open_stack(domain);
  if (!stack) return -1;
  if (stack->wanted_at == stack->depth) {
    stack->wanted_at = 0;
    --open_ranges;
  }
  return --stack->depth;
}

/// The id's lowest bit says whether the range is wanted.
template <typename Name>
uint64_t start_in(Handle, const Name* name) {
  const uint64_t wanted = is_wanted(name) ? 1 : 0;
  open_ranges += static_cast<int64_t>(wanted);
  return ++started_ranges << 1 | wanted;
}

void end_in(Handle, uint64_t id) { open_ranges -= static_cast<int64_t>(id & 1); }

template <typename Name>
int push(const Name* name) {
  return push_in(0, name);
}
int pop() { return pop_in(0); }

template <typename Name>
uint64_t start(const Name* name) {
  return start_in(0, name);
}
void end(uint64_t id) { end_in(0, id); }

template <typename Char>
Handle register_string(Handle, const Char* text) {
  return is_wanted(text) ? kWantedString : kOtherString;
}

template <typename Char>
Handle create_domain(const Char* name) {
  return name ? std::hash<std::basic_string_view<Char>>()(name) | 1 : 0;
}

}  // namespace

bool watch_nvtx(NvtxExportTable tables, std::string_view range_name) {
  const auto* callbacks = static_cast<const Callbacks*>(tables(kCallbacksTable));
  if (!callbacks) return false;
  wanted_name = new std::string(range_name);  // Another thread may still be reading the last.
  const auto hook = [callbacks](Module module, unsigned id, auto* function) {
    Hook** slots = nullptr;
    unsigned count = 0;
    if (callbacks->function_table(module, &slots, &count) == 0 || id >= count || !slots[id]) return;
    *slots[id] = reinterpret_cast<Hook>(function);
  };
  hook(Module::kCore, 4, &start<Attributes>);
  hook(Module::kCore, 5, &start<char>);
  hook(Module::kCore, 6, &start<wchar_t>);
  hook(Module::kCore, 7, &end);
  hook(Module::kCore, 8, &push<Attributes>);
  hook(Module::kCore, 9, &push<char>);
  hook(Module::kCore, 10, &push<wchar_t>);
  hook(Module::kCore, 11, &pop);
  hook(Module::kDomains, 2, &start_in<Attributes>);
  hook(Module::kDomains, 3, &end_in);
  hook(Module::kDomains, 4, &push_in<Attributes>);
  hook(Module::kDomains, 5, &pop_in);
  hook(Module::kDomains, 10, &register_string<char>);
  hook(Module::kDomains, 11, &register_string<wchar_t>);
  hook(Module::kDomains, 12, &create_domain<char>);
  hook(Module::kDomains, 13, &create_domain<wchar_t>);
  return true;
}

bool is_in_nvtx_range() { return open_ranges > 0; }

}  // namespace warplens::runtime

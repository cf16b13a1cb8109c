// A launch as text: its line in the main log, and its event.
#pragma once

#include <deque>
#include <optional>
#include <string>
#include <unordered_map>

#include "runtime/call_stack.h"
#include "runtime/kernel.h"

namespace warplens::runtime {

/// Names a stack that EventLines holds.
enum class StackIndex : uint32_t { kNone };

/// What the settings make of one launch.
enum class Choice : uint8_t {
  kLeftOut,  ///< By a filter or a window.
  kRepeat,   ///< Enough launches of its kernel and shape came before it.
  kChosen,
};

/// Plain data, because the launching thread only queues it.
struct LaunchLine {
  const Kernel* kernel = nullptr;  ///< Must outlive the log.
  LaunchConfig config;
  CUstream stream = nullptr;
  std::optional<uint64_t> checksum;
  bool in_graph = false;
  Choice choice = Choice::kLeftOut;
  StackIndex stack = StackIndex::kNone;
  uint64_t id = 0;  ///< Given by the queue.

  bool is_chosen() const { return choice == Choice::kChosen; }
};

void append_log_line(std::string& text, const LaunchLine& line);

/// Not thread-safe.
class EventLines {
 public:
  explicit EventLines(trace::KernelEvents kind) : kind_(kind) {}

  /// Equal stacks are kept once.
  StackIndex keep(const CallStack& stack);

  void append(std::string& text, const LaunchLine& line);

 private:
  struct Kept {
    uint64_t id = 0;
    std::string frames;  ///< These two as JSON.
    std::string source;
    bool defined = false;
  };

  /// Also appends the stack's definition, if this is its first use.
  std::string stack_keys(std::string& text, StackIndex index);

  const trace::KernelEvents kind_;
  std::deque<Kept> stacks_;
  std::unordered_map<uint64_t, StackIndex> indices_;
};

}  // namespace warplens::runtime

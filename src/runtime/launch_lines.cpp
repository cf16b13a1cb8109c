#include "runtime/launch_lines.h"

#include <fmt/compile.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "support/json_text.h"

namespace warplens::runtime {
namespace {

uint32_t shared_bytes(const LaunchLine& line) {
  return line.kernel->static_shared_bytes + line.config.dynamic_shared_bytes;
}

}  // namespace

/// This is most of the background thread's work, so its formats are compiled.
void append_log_line(std::string& text, const LaunchLine& line) {
  const Kernel& kernel = *line.kernel;
  const Dim3 &grid = line.config.grid, &block = line.config.block;
  std::array<char, 256> piece{};  // The longest that the numbers can make is under 230 bytes.
  char* const start = piece.data();
  text.append(start, fmt::format_to(start,
                                    FMT_COMPILE("CUTracer: CTX 0x{:016x} - LAUNCH - Kernel pc "
                                                "0x{:016x} - Kernel name "),
                                    reinterpret_cast<uintptr_t>(kernel.context),
                                    reinterpret_cast<uintptr_t>(kernel.function)));
  text += kernel.demangled;
  if (line.checksum && !line.in_graph) text += fmt::format(" - kernel hash 0x{:x}", *line.checksum);
  text += line.in_graph ? " - grid" : " - kernel";
  text.append(start,
              fmt::format_to(start,
                             FMT_COMPILE(" launch id {} - grid size {},{},{} - block size {},{},{}"
                                         " - nregs {} - shmem {} - cuda stream id {}\n"),
                             line.id, grid[0], grid[1], grid[2], block[0], block[1], block[2],
                             kernel.registers, shared_bytes(line),
                             reinterpret_cast<uintptr_t>(line.stream)));
}

StackIndex EventLines::keep(const CallStack& stack) {
  if (stack.frames.empty()) return StackIndex::kNone;
  const uint64_t id = stack.id();
  if (const auto found = indices_.find(id); found != indices_.end()) return found->second;
  stacks_.push_back({id, json_strings(stack.frames), json_string(stack.source)});
  return indices_[id] = static_cast<StackIndex>(stacks_.size());
}

std::string EventLines::stack_keys(std::string& text, StackIndex index) {
  const bool by_id = kind_ == trace::KernelEvents::kDedup;
  if (index == StackIndex::kNone) return by_id ? R"("callstack_id":null,)" : "";
  Kept& stack = stacks_[static_cast<size_t>(index) - 1];
  if (!by_id) {
    return fmt::format(R"("cpu_callstack":{},"cpu_callstack_source":{},)", stack.frames,
                       stack.source);
  }
  std::string key = fmt::format(R"("callstack_id":"{:x}",)", stack.id);
  if (!std::exchange(stack.defined, true)) {
    text += fmt::format(R"({{{}"frames":{},"source":{},"type":"callstack_def"}})"
                        "\n",
                        key, stack.frames, stack.source);
  }
  return key;
}

void EventLines::append(std::string& text, const LaunchLine& line) {
  const std::string stack = stack_keys(text, line.stack);
  fmt::format_to(std::back_inserter(text),
                 R"({{"block":[{}],{}"grid":[{}],"kernel_checksum":"{:x}","kernel_launch_id":{},)"
                 R"("kernel_name":{},"nregs":{},"shmem":{},"stream_id":{},)"
                 R"("type":"kernel_launch"}})"
                 "\n",
                 fmt::join(line.config.block, ","), stack, fmt::join(line.config.grid, ","),
                 line.checksum.value_or(0), line.id, json_string(line.kernel->demangled),
                 line.kernel->registers, shared_bytes(line),
                 reinterpret_cast<uintptr_t>(line.stream));
}

}  // namespace warplens::runtime

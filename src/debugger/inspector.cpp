#include "debugger/inspector.h"

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "support/text.h"
#include "trace/record.h"

namespace warplens::debugger {
namespace {

using trace::kLanes;

/// Far more than any GPU holds at once.
constexpr uint64_t kMostThreads = uint64_t{1} << 24;

uint32_t small_number(const MiValue& value) {
  return static_cast<uint32_t>(parse_number(value.text).value_or(0));
}

/// "(1,2,3)".
std::optional<Dim3> triple(const MiValue& value) {
  const std::string_view text = value.text;
  if (text.size() < 2) return std::nullopt;
  const auto parts = split_list(text.substr(1, text.size() - 2), ',');
  Dim3 numbers{};
  if (parts.size() != numbers.size()) return std::nullopt;
  for (size_t axis = 0; axis < numbers.size(); ++axis) {
    const auto number = parse_unsigned(parts[axis]);
    if (!number) return std::nullopt;
    numbers[axis] = static_cast<uint32_t>(*number);
  }
  return numbers;
}

uint64_t volume(const Dim3& shape) { return uint64_t{shape[0]} * shape[1] * shape[2]; }

std::optional<uint64_t> thread_index(const RunningKernel& kernel, const MiValue& row,
                                     const std::string& end) {
  const auto index_of = [](const Dim3& at, const Dim3& shape) {
    return (uint64_t{at[2]} * shape[1] + at[1]) * shape[0] + at[0];
  };
  const auto cta = triple(row[end + "_blockIdx"]), thread = triple(row[end + "_threadIdx"]);
  if (!cta || !thread) return std::nullopt;
  return index_of(*cta, kernel.grid) * volume(kernel.block) + index_of(*thread, kernel.block);
}

const std::vector<MiValue>& rows_of(const MiValue& answer) {
  return answer.items.empty() ? answer.items : answer.items.front()["body"].items;
}

void add_lanes(std::vector<LanesAt>& all, const LanesAt& more) {
  for (auto at = all.rbegin(); at != all.rend() && at->cta == more.cta && at->warp == more.warp;
       ++at) {
    if (at->address != more.address) continue;
    at->lanes |= more.lanes;
    return;
  }
  all.push_back(more);
}

}  // namespace

std::optional<uint64_t> parse_number(std::string_view text) {
  if (text.starts_with("0x")) return parse_unsigned(text.substr(2), 16);
  if (!text.starts_with('-')) return parse_unsigned(text);
  const auto size = parse_unsigned(text.substr(1));
  return size ? std::optional(0 - *size) : std::nullopt;
}

Dim3 coordinates_of(uint64_t index, const Dim3& shape) {
  return {static_cast<uint32_t>(index % shape[0]),
          static_cast<uint32_t>(index / shape[0] % shape[1]),
          static_cast<uint32_t>(index / shape[0] / shape[1])};
}

Result<MiValue> Inspector::ask(const std::string& mi_command) {
  std::string quoted;
  for (const char c : mi_command) quoted += c == '"' ? "\\\"" : std::string(1, c);
  WL_ASSIGN(const std::string answer, console_.run("interpreter-exec mi \"" + quoted + '"'));
  return parse_mi(answer);
}

Result<std::vector<RunningKernel>> Inspector::kernels() {
  WL_ASSIGN(const MiValue answer, ask("-cuda-info-kernels"));
  std::vector<RunningKernel> kernels;
  for (const MiValue& row : rows_of(answer)) {
    if (row["status"].text != "Active") continue;
    const auto grid = triple(row["gridDim"]), block = triple(row["blockDim"]);
    if (!grid || !block || volume(*grid) == 0 || volume(*block) == 0)
      return Error{"cuda-gdb gave no shape for " + row["invocation"].text};
    kernels.push_back({small_number(row["kernel"]), small_number(row["device"]),
                       parse_number(row["grid"].text).value_or(0), *grid, *block,
                       row["invocation"].text});
  }
  return kernels;
}

Result<uint32_t> Inspector::architecture(uint32_t device) {
  WL_ASSIGN(const MiValue answer, ask("-cuda-info-devices"));
  for (const MiValue& row : rows_of(answer)) {
    const std::string_view type = row["sm_type"].text;
    if (small_number(row["device"]) != device || !type.starts_with("sm_")) continue;
    if (const auto sm = parse_unsigned(type.substr(3, type.find_last_of("0123456789") - 2)))
      return static_cast<uint32_t>(*sm);
  }
  return Error{fmt::format("cuda-gdb gave no architecture for device {}", device)};
}

Result<std::vector<LanesAt>> Inspector::lanes(const RunningKernel& kernel) {
  WL_ASSIGN(const MiValue answer, ask(fmt::format("-cuda-info-threads kernel {}", kernel.number)));
  const uint64_t threads = volume(kernel.block);
  std::vector<LanesAt> all;
  for (const MiValue& row : rows_of(answer)) {
    if (small_number(row["kernel"]) != kernel.number) continue;
    const auto first = thread_index(kernel, row, "from"), last = thread_index(kernel, row, "to");
    const auto address = parse_number(row["virtual_pc"].text);
    if (!first || !last || !address || *last - *first > kMostThreads ||
        parse_number(row["count"].text) != *last - *first + 1)
      return Error{"cuda-gdb's list of threads was not understood"};
    for (uint64_t at = *first; at <= *last;) {
      const uint64_t thread = at % threads, lane = thread % kLanes;
      const uint64_t count = std::min({kLanes - lane, threads - thread, *last - at + 1});
      add_lanes(all,
                {coordinates_of(at / threads, kernel.grid), static_cast<uint32_t>(thread / kLanes),
                 static_cast<uint32_t>(((uint64_t{1} << count) - 1) << lane), *address});
      at += count;
    }
  }
  return all;
}

Result<Focus> Inspector::focus(const RunningKernel& kernel, const LanesAt& lanes) {
  const Dim3 thread =
      coordinates_of(uint64_t{lanes.warp} * kLanes + std::countr_zero(lanes.lanes), kernel.block);
  WL_ASSIGN(const MiValue answer,
            ask(fmt::format("-cuda-focus-switch kernel {} block ({}) thread ({})", kernel.number,
                            fmt::join(lanes.cta, ","), fmt::join(thread, ","))));
  const MiValue& now = answer["CudaFocus"];
  if (triple(now["blockIdx"]) != lanes.cta || triple(now["threadIdx"]) != thread)
    return Error{"cuda-gdb did not focus on the thread"};
  Focus focus{small_number(now["sm"]), small_number(now["warp"])};
  if (const auto cluster = triple(now["clusterDim"]); cluster && volume(*cluster) > 0)
    focus.cluster = *cluster;
  return focus;
}

Result<uint64_t> Inspector::evaluate(const std::string& expression) {
  WL_ASSIGN(const MiValue answer, ask("-data-evaluate-expression \"" + expression + '"'));
  if (const auto value = parse_number(answer["value"].text)) return *value;
  return Error{"its value is " + answer["value"].text};
}

Result<uint32_t> Inspector::read_register(const std::string& name) {
  WL_ASSIGN(const uint64_t value, evaluate('$' + name));
  return static_cast<uint32_t>(value);
}

Result<uint64_t> Inspector::read_memory(std::string_view space, uint64_t address, uint32_t bytes) {
  const char* type = bytes >= 8 ? "long long" : bytes == 4 ? "int" : bytes == 2 ? "short" : "char";
  WL_ASSIGN(const MiValue answer,
            ask(fmt::format("-data-evaluate-expression \"*(@{} unsigned {}*){:#x}\"", space, type,
                            address)));
  const std::string& text = answer["value"].text;
  if (const auto value = parse_number(text.substr(0, text.find(' ')))) return *value;
  return Error{"its value is " + text};
}

}  // namespace warplens::debugger

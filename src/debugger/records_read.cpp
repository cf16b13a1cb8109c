#include <fmt/core.h>

#include <algorithm>
#include <fstream>
#include <nlohmann/json.hpp>

#include "analysis/geometry.h"
#include "debugger/peer_records.h"
#include "debugger/record_names.h"
#include "debugger/records.h"
#include "support/files.h"

namespace warplens::debugger {
namespace {

using Json = nlohmann::json;

/// Thrown like the JSON library's own complaints, and caught with them.
void require(bool holds, const char* complaint) {
  if (!holds) throw std::runtime_error(complaint);
}

uint64_t number(const Json& value) {
  if (!value.is_string()) return value.get<uint64_t>();
  const auto parsed = parse_number(value.get<std::string>());
  require(parsed.has_value(), "a number is malformed");
  return parsed.value_or(0);
}

uint32_t word(const Json& value) { return static_cast<uint32_t>(number(value)); }

std::optional<uint64_t> optional_number(const Json& object, const char* key) {
  return object.contains(key) ? std::optional(number(object[key])) : std::nullopt;
}

Sample launch_of(const Json& line) {
  trace::KernelInfo kernel{.mangled_name = line.at("mangled_name").get<std::string>(),
                           .sm_family = word(line.at("sm_family")),
                           .functions = line.at("functions").get<std::vector<std::string>>(),
                           .files = line.at("files").get<std::vector<std::string>>()};
  for (const Json& row : line.at("code")) {
    trace::InstructionInfo info{.pc = word(row.at("pc")),
                                .sass = row.at("sass").get<std::string>(),
                                .function = word(row.at("function"))};
    const bool follows =
        !kernel.instructions.empty() && kernel.instructions.back().function == info.function;
    require(info.pc == (follows ? kernel.instructions.back().pc + 16 : 0), "the code has a gap");
    for (const Json& frame : row.at("lines"))
      info.inlined_at.push_back({word(frame.at(0)), word(frame.at(1))});
    if (!info.inlined_at.empty()) {
      info.file = info.inlined_at.front().file;
      info.line = info.inlined_at.front().line;
      info.inlined_at.erase(info.inlined_at.begin());
    }
    kernel.instructions.push_back(std::move(info));
  }
  Sample sample{.device = word(line.at("device")),
                .kernel = std::make_shared<const trace::KernelInfo>(std::move(kernel)),
                .launch = {.unmangled_name = line.at("unmangled_name").get<std::string>(),
                           .grid_launch_id = number(line.at("grid_launch_id")),
                           .grid = line.at("grid").get<Dim3>(),
                           .block = line.at("block").get<Dim3>(),
                           .cluster = line.at("cluster").get<Dim3>()}};
  require(analysis::Geometry(sample.launch).is_possible(), "the launch's shape is impossible");
  return sample;
}

analysis::hang::Wait wait_of(const Json& wait) {
  const auto* kind = std::ranges::find(kWaitNames, wait.at("kind").get<std::string>());
  require(kind != kWaitNames.end(), "a wait's kind is unknown");
  return {static_cast<analysis::hang::Wait::Kind>(kind - kWaitNames.begin()),
          optional_number(wait, "object"), optional_number(wait, "value"), wait.contains("shared"),
          wait.contains("external")};
}

/// As much as the verdict depends on.
LanesSample lanes_of(const Json& line, const Sample& sample) {
  LanesSample lanes{.at = {line.at("cta").get<Dim3>(), word(line.at("warp")),
                           word(line.at("active_mask")), number(line.at("observed_pc_runtime"))},
                    .observed = word(line.at("observed_opcode_id")),
                    .register_hash = optional_number(line, "register_hash"),
                    .only_polls = line.contains("only_polls")};
  if (line.contains("sm")) lanes.focus = {word(line["sm"]), word(line.at("cuda_warp_slot"))};
  if (line.contains("wait")) {
    lanes.wait = wait_of(line["wait"]);
    lanes.blocker = word(line.at("opcode_id"));
  }
  if (line.contains("mbarrier")) {
    const Json& state = line["mbarrier"];
    lanes.mbarrier = {word(state.at("expected")), word(state.at("pending")),
                      state.at("pending_bytes").get<int64_t>(), word(state.at("parity"))};
  }
  const analysis::Geometry geometry(sample.launch);
  require(geometry.contains(lanes.at.cta) && lanes.at.warp < geometry.warps(),
          "a warp is outside its launch");
  require(std::max(lanes.observed, lanes.blocker.value_or(0)) < sample.kernel->instructions.size(),
          "an opcode_id is outside the code");
  return lanes;
}

class Reader {
 public:
  void add(const Json& line) {
    if (line.at("type") == "kernel_metadata") {
      peer_kernel_ = line.value("unmangled_name", line.value("mangled_name", ""));
      if (line.contains("code")) launch_ = launch_of(line);
    } else if (line.contains("sample")) {
      Sample& sample = sample_of(line["sample"]);
      sample.lanes.push_back(lanes_of(line, sample));
    } else {
      peer_records_.push_back(
          {line.at("cta").get<Dim3>(), word(line.at("warp")),
           static_cast<uint32_t>(optional_number(line, "active_mask").value_or(~0U)),
           word(line.at("pc")), line.value("sass", "")});
    }
  }

  std::vector<Examination> finish() && {
    for (Examination& one : examinations_) {
      one.verdict =
          one.pid == 0 ? judge_one_look(one.samples) : judge(one.samples, one.verdict.samples - 1);
    }
    if (examinations_.empty())
      examinations_.push_back({.verdict = judge_peer_records(peer_records_, peer_kernel_)});
    return std::move(examinations_);
  }

 private:
  Sample& sample_of(const Json& common) {
    require(launch_.kernel != nullptr, "a record comes before its kernel_metadata");
    const auto pid = static_cast<pid_t>(word(common.at("pid")));
    if (examinations_.empty() || examinations_.back().pid != pid) examinations_.push_back({pid});
    examinations_.back().verdict.samples = number(common.at("stops"));
    std::vector<Sample>& samples = examinations_.back().samples;
    const uint64_t stop = number(common.at("stop"));
    if (samples.empty() || samples.back().stop != stop || samples.back().kernel != launch_.kernel) {
      Sample& sample = samples.emplace_back(launch_);
      sample.stop = stop;
      sample.ran = Milliseconds(word(common.at("ran_ms")));
      sample.warps = number(common.at("warps"));
      sample.waiting_warps = number(common.at("waiting_warps"));
      sample.ctas_hash = number(common.at("ctas_hash"));
      sample.waits_hash = number(common.at("waits_hash"));
    }
    return samples.back();
  }

  Sample launch_;
  std::vector<Examination> examinations_;
  std::string peer_kernel_;
  std::vector<PeerRecord> peer_records_;
};

}  // namespace

bool is_debugger_trace(const std::filesystem::path& path) {
  std::error_code ignored;
  if (!std::filesystem::is_regular_file(path, ignored)) return false;
  std::string start(size_t{64} << 10, '\0');
  std::ifstream(path).read(start.data(), std::ssize(start));
  return start.starts_with('{') && (start.find(R"("source_type":"gdb_)") != std::string::npos ||
                                    start.find(R"("source_type": "gdb_)") != std::string::npos);
}

Result<std::vector<Examination>> read_records(const std::filesystem::path& path) {
  std::ifstream file(path);
  if (!file) return file_error("open", path);
  Reader reader;
  uint64_t line_number = 0;
  for (std::string line; std::getline(file, line);) {
    ++line_number;
    try {
      if (!line.empty()) reader.add(Json::parse(line));
    } catch (const std::exception& error) {
      return Error{fmt::format("{}:{}: not a debugger record: {}", path.native(), line_number,
                               error.what())};
    }
  }
  return std::move(reader).finish();
}

}  // namespace warplens::debugger

#include <fmt/format.h>

#include <algorithm>
#include <bit>

#include "debugger/record_names.h"
#include "debugger/records.h"
#include "support/json_text.h"

namespace warplens::debugger {
namespace {

std::string hex(uint64_t value) { return fmt::format("\"{:#x}\"", value); }

std::string array(const auto& values) { return fmt::format("[{}]", fmt::join(values, ",")); }

class Object {
 public:
  /// A number, a truth value, or JSON text.
  Object& add(std::string_view key, const auto& value) {
    members_ += fmt::format("{}\"{}\":{}", members_.empty() ? "" : ",", key, value);
    return *this;
  }
  Object& add_text(std::string_view key, std::string_view text) {
    return add(key, json_string(text));
  }
  std::string json() const { return '{' + members_ + '}'; }

 private:
  std::string members_;
};

std::string metadata(const Sample& sample, std::string_view source) {
  const trace::KernelInfo& kernel = *sample.kernel;
  std::vector<std::string> code;
  for (const trace::InstructionInfo& instruction : kernel.instructions) {
    std::vector<std::string> lines;
    if (instruction.line != 0)
      lines.push_back(array(std::array{instruction.file, instruction.line}));
    for (const trace::CallSite& call : instruction.inlined_at)
      lines.push_back(array(std::array{call.file, call.line}));
    code.push_back(Object()
                       .add("function", instruction.function)
                       .add("pc", hex(instruction.pc))
                       .add_text("sass", instruction.sass)
                       .add("lines", array(lines))
                       .json());
  }
  return Object()
      .add_text("type", "kernel_metadata")
      .add_text("source_type", source)
      .add_text("mangled_name", kernel.mangled_name)
      .add_text("unmangled_name", sample.launch.unmangled_name)
      .add("sm_family", kernel.sm_family)
      .add("device", sample.device)
      .add("grid_launch_id", sample.launch.grid_launch_id)
      .add("grid", array(sample.launch.grid))
      .add("block", array(sample.launch.block))
      .add("cluster", array(sample.launch.cluster))
      .add("functions", json_strings(kernel.functions))
      .add("files", json_strings(kernel.files))
      .add("code", array(code))
      .json();
}

std::string evidence_json(const Evidence& evidence) {
  Object object;
  object.add_text("evidence_type", evidence.type);
  for (const auto& [key, address] : evidence.addresses) object.add(key, hex(address));
  for (const auto& [key, list] : evidence.lists)
    object.add(key, fmt::format("[\"{:#x}\"]", fmt::join(list, "\",\"")));
  if (!evidence.coordinates.empty()) object.add("coords", array(evidence.coordinates));
  return object.json();
}

void add_operands(const LanesSample& lanes, Object& record) {
  Object registers;
  for (const auto& [name, value] : lanes.registers) registers.add(name, value);
  std::vector<std::string> evidence;
  std::ranges::transform(lanes.evidence, std::back_inserter(evidence), evidence_json);
  record.add("operand_capture_lane", std::countr_zero(lanes.at.lanes))
      .add("registers", registers.json())
      .add("read_errors", json_strings(lanes.read_errors))
      .add("memory_addresses", array(evidence));
  if (lanes.register_hash) record.add("register_hash", hex(*lanes.register_hash));
  if (lanes.only_polls) record.add("only_polls", true);
  if (lanes.wait) {
    Object wait;
    wait.add_text("kind", kWaitNames.at(static_cast<size_t>(lanes.wait->kind)));
    if (lanes.wait->object) wait.add("object", hex(*lanes.wait->object));
    if (lanes.wait->value) wait.add("value", hex(*lanes.wait->value));
    if (lanes.wait->flag_is_shared) wait.add("shared", true);
    if (lanes.wait->flag_is_external) wait.add("external", true);
    record.add("wait", wait.json());
  }
  if (lanes.mbarrier) {
    record.add("mbarrier", Object()
                               .add("expected", lanes.mbarrier->expected)
                               .add("pending", lanes.mbarrier->pending)
                               .add("pending_bytes", lanes.mbarrier->pending_bytes)
                               .add("parity", lanes.mbarrier->parity)
                               .json());
  }
}

Object record_of(const Sample& sample, const LanesSample& lanes) {
  constexpr uint32_t kContext = 2;
  const auto& code = sample.kernel->instructions;
  const uint32_t id = lanes.blocker.value_or(lanes.observed);
  const trace::InstructionInfo &effective = code[id], &observed = code[lanes.observed];
  std::vector<std::string> context;
  for (size_t at = id - std::min(id, kContext); at <= id + kContext && at < code.size(); ++at)
    context.push_back(fmt::format("{:#x}: {}", code[at].pc, code[at].sass));
  const uint32_t thread = lanes.at.warp * trace::kLanes + std::countr_zero(lanes.at.lanes);
  Object record;
  record.add_text("type", "opcode_only")
      .add("cta", array(lanes.at.cta))
      .add("warp", lanes.at.warp)
      .add("pc", hex(effective.pc))
      .add_text("sass", effective.sass)
      .add("opcode_id", id)
      .add("first_active_threadidx", array(coordinates_of(thread, sample.launch.block)))
      .add_text("active_mask", fmt::format("{:#010x}", lanes.at.lanes))
      .add("pc_runtime", hex(lanes.at.address - observed.pc + effective.pc))
      .add_text("pc_address_space", "kernel_offset")
      .add("observed_pc", hex(observed.pc))
      .add("observed_pc_runtime", hex(lanes.at.address))
      .add_text("observed_sass", observed.sass)
      .add("observed_opcode_id", lanes.observed)
      .add_text("pc_semantics",
                lanes.blocker ? "effective_blocking_instruction" : "observed_instruction")
      .add_text("cuda_focus_status", lanes.focus ? "focused" : "focus_failed")
      .add("sass_context", json_strings(context));
  if (lanes.focus) record.add("cuda_warp_slot", lanes.focus->slot).add("sm", lanes.focus->sm);
  add_operands(lanes, record);
  return record;
}

std::string sample_json(const Examination& examination, const Sample& sample) {
  return Object()
      .add("pid", examination.pid)
      .add("stop", sample.stop)
      .add("stops", std::max(examination.verdict.samples, examination.samples.back().stop + 1))
      .add("ran_ms", sample.ran.count())
      .add("warps", sample.warps)
      .add("waiting_warps", sample.waiting_warps)
      .add("ctas_hash", hex(sample.ctas_hash))
      .add("waits_hash", hex(sample.waits_hash))
      .json();
}

}  // namespace

std::string records_text(std::span<const Examination> examinations) {
  std::string text;
  uint64_t index = 0;
  for (const Examination& examination : examinations) {
    const std::string_view source = examination.pid != 0 ? kOfProcess : kOfCoreDump;
    const trace::KernelInfo* described = nullptr;
    for (const Sample& sample : examination.samples) {
      if (std::exchange(described, sample.kernel.get()) != sample.kernel.get())
        text += metadata(sample, source) + '\n';
      const std::string common = sample_json(examination, sample);
      for (const LanesSample& lanes : sample.lanes) {
        Object record = record_of(sample, lanes);
        record.add("trace_index", index++).add_text("source_type", source).add("sample", common);
        text += record.json() + '\n';
      }
    }
  }
  return text;
}

}  // namespace warplens::debugger

#include "validate/rules.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "support/json_text.h"
#include "support/text.h"

namespace warplens::validate {
namespace {

using trace::JsonArray;
using trace::JsonObject;
using trace::JsonValue;
using Test = bool (*)(JsonValue);

constexpr size_t kMaxQuotedBytes = 60;

template <uint64_t kLow = 0, uint64_t kHigh = UINT64_MAX>
bool is_count(JsonValue value) {
  uint64_t number = 0;
  return !value.get(number) && number - kLow <= kHigh - kLow;
}

bool is_text(JsonValue value) { return value.is_string(); }
bool is_flag(JsonValue value) { return value.is_bool(); }
bool is_object(JsonValue value) { return value.is_object(); }
bool is_null(JsonValue value) { return value.is_null(); }
bool is_anything(JsonValue /*value*/) { return true; }

bool has_only_hex_digits(std::string_view text) {
  return !text.empty() &&
         std::ranges::all_of(text, [](unsigned char c) { return std::isxdigit(c) != 0; });
}

bool is_hex(JsonValue value) {
  std::string_view text;
  return !value.get(text) && text.starts_with("0x") && has_only_hex_digits(text.substr(2));
}

template <Test kFirst, Test kSecond>
bool is_either(JsonValue value) {
  return kFirst(value) || kSecond(value);
}

template <Test kItem, size_t kLeast = 0, size_t kMost = SIZE_MAX>
bool is_list(JsonValue value) {
  JsonArray list;
  if (value.get(list) || list.size() - kLeast > kMost - kLeast) return false;
  for (const JsonValue item : list) {
    if (!kItem(item)) return false;
  }
  return true;
}

bool is_one_of(JsonValue value, std::initializer_list<std::string_view> names) {
  std::string_view text;
  return !value.get(text) && std::ranges::find(names, text) != names.end();
}

bool is_mode(JsonValue value) {
  return is_one_of(value, {"opcode_only", "reg_trace", "mem_addr_trace", "mem_value_trace",
                           "tma_trace", "race", "random_delay"});
}

bool is_instruction_table(JsonValue value) {
  JsonObject table;
  if (value.get(table)) return false;
  for (const auto [id, entry] : table) {
    std::string_view text;
    if (!parse_unsigned(id) || entry.at_key("sass").get(text)) return false;
    if (JsonValue binary; !entry.at_key("binary").get(binary)) {
      if (binary.get(text) || !has_only_hex_digits(text)) return false;
    }
    for (const std::string_view key : {"regs", "uregs"}) {
      if (JsonValue list; !entry.at_key(key).get(list) && !is_list<is_count<>>(list)) return false;
    }
  }
  return true;
}

struct Shape {
  Test test;
  std::string_view name;
};

constexpr Shape kCount{is_count<>, "a whole number from 0"};
constexpr Shape kText{is_text, "a string"};
constexpr Shape kFlag{is_flag, "true or false"};
constexpr Shape kObject{is_object, "an object"};
constexpr Shape kAnything{is_anything, "a value"};
constexpr Shape kHex{is_hex, "a string of 0x and hex digits"};
constexpr Shape kPc{is_either<is_hex, is_count<>>, kHex.name};  ///< A number before CUTracer 0.1.
constexpr Shape kTexts{is_list<is_text>, "a list of strings"};
constexpr Shape kCounts{is_list<is_count<>>, "a list of whole numbers"};
constexpr Shape kTriple{is_list<is_count<>, 3, 3>, "3 whole numbers"};
constexpr Shape kSize{is_list<is_count<1>, 3, 3>, "3 whole numbers from 1"};
constexpr Shape kLanes{is_list<is_count<>, 32, 32>, "32 whole numbers"};
constexpr Shape kRegisters{is_list<kLanes.test>, "lists of 32 whole numbers"};
constexpr Shape kRegisterNumbers{is_list<is_count<0, 255>>, "a list of numbers from 0 to 255"};
constexpr Shape kValues{is_list<is_list<is_count<>, 1, 4>, 32, 32>,
                        "32 lists of 1 to 4 whole numbers"};
constexpr Shape kRawDescriptor{is_list<is_either<is_hex, is_count<>>, 16, 16>,
                               "16 numbers or hex strings"};
constexpr Shape kModes{is_list<is_mode>, "a list of modes"};
constexpr Shape kTable{is_instruction_table,
                       "a map from numbers to {sass, binary?, regs?, uregs?}"};
constexpr Shape kIpoint{[](JsonValue value) { return is_one_of(value, {"A", "B"}); }, "A or B"};
constexpr Shape kAttribution{
    [](JsonValue value) {
      return is_one_of(value, {"supported", "unsupported_arch", "unavailable"});
    },
    "supported, unsupported_arch or unavailable"};
constexpr Shape kClusterSource{
    [](JsonValue value) {
      return is_one_of(value, {"launch_attribute", "required_function_attribute", "unknown"});
    },
    "launch_attribute, required_function_attribute or unknown"};
constexpr Shape kStackSource{[](JsonValue value) {
                               return is_one_of(value, {"pytorch", "cpython_gil", "backtrace"});
                             },
                             "pytorch, cpython_gil or backtrace"};

/// Keys that share a shape, between spaces. "?" after a key makes it optional.
struct Row {
  std::string_view keys;
  Shape shape;
};

struct Rule {
  std::string_view key;
  Shape shape;
  bool required;
};

using Rules = std::vector<Rule>;

Rules extend(Rules rules, std::initializer_list<Row> rows) {
  for (const Row& row : rows) {
    for (const std::string_view key : split_list(row.keys, ' ')) {
      rules.push_back({key.substr(0, key.find('?')), row.shape, !key.ends_with('?')});
    }
  }
  ensure(rules.size() <= 64, "a record's keys fit a mask");
  return rules;
}

/// The debugger's records share their type with opcode_only.
constexpr std::string_view kDebugger = "\"debugger\"";

std::map<std::string_view, Rules> make_rules() {
  const Rules typed = extend({}, {{"type", kText}});
  const Rules data = extend(typed, {{"grid_launch_id opcode_id timestamp trace_index warp", kCount},
                                    {"cta", kTriple},
                                    {"ctx active_mask?", kHex},
                                    {"pc", kPc},
                                    {"sass?", kText}});
  return {
      {"opcode_only", extend(data, {{"gpu_time?", kText}})},
      {"reg_trace", extend(data, {{"regs", kRegisters},
                                  {"uregs?", kCounts},
                                  {"regs_indices? uregs_indices?", kRegisterNumbers}})},
      {"race", extend(data, {{"ipoint", kIpoint},
                             {"regs", kRegisters},
                             {"uregs?", kCounts},
                             {"regs_indices? uregs_indices?", kRegisterNumbers}})},
      {"mem_trace", extend(data, {{"addrs", kLanes}})},
      {"mem_addr_trace", extend(data, {{"addrs target_cluster_ranks?", kLanes},
                                       {"ipoint", kIpoint},
                                       {"cluster_attribution?", kAttribution},
                                       {"cluster_shared_mask?", kHex},
                                       {"issuer_cluster_rank? static_memory_space?", kCount}})},
      {"mem_value_trace", extend(data, {{"addrs", kLanes},
                                        {"ipoint", kIpoint},
                                        {"access_size mem_space", kCount},
                                        {"is_load", kFlag},
                                        {"values", kValues}})},
      {"tma_trace", extend(data, {{"tma_param_size?", kCount},
                                  {"tma_transfer_info?", kObject},
                                  {"desc_addr?", kHex},
                                  {"desc_raw?", kRawDescriptor}})},
      {"kernel_metadata",
       extend(typed, {{"mangled_name unmangled_name kernel_checksum cubin_path?", kText},
                      {"nregs shmem_dynamic shmem_static sm_family?", kCount},
                      {"block cluster_dim?", kSize},
                      {"grid", kTriple},
                      {"func_addr", kHex},
                      {"cluster_size?", {is_count<1>, "a whole number from 1"}},
                      {"cluster_dim_source?", kClusterSource},
                      {"cpu_callstack?", kTexts},
                      {"cpu_callstack_source?", kStackSource},
                      {"instructions?", kTable},
                      {"instr_categories?", {is_either<is_null, kTexts.test>, kTexts.name}},
                      {"instrument_modes?", kModes},
                      {"capture_config? instrument_ipoints?", kObject}})},
      {"capture_completion",
       extend(typed, {{"version grid_launch_id trace_records_written dropped_records", kCount},
                      {"status", kText},
                      {"kernel_completed channel_drained", kFlag},
                      {"errors", kTexts}})},
      {"kernel_launch", extend(typed, {{"kernel_checksum kernel_name", kText},
                                       {"block grid", kTriple},
                                       {"kernel_launch_id nregs shmem stream_id", kCount},
                                       {"callstack_id?", {is_either<is_null, is_text>, kText.name}},
                                       {"cpu_callstack?", kTexts},
                                       {"cpu_callstack_source?", kStackSource}})},
      {"callstack_def",
       extend(typed, {{"callstack_id", kText}, {"frames", kTexts}, {"source?", kStackSource}})},
      {kDebugger,
       extend(
           typed,
           {{"cta first_active_threadidx?", kTriple},
            {"warp trace_index cuda_warp_slot? operand_capture_lane?", kCount},
            {"pc active_mask? pc_runtime? observed_pc? observed_pc_runtime?", kHex},
            {"sass pc_address_space? observed_sass? source_type? pc_semantics? cuda_focus_status?",
             kText},
            {"registers?", kObject},
            {"sass_context? read_errors? memory_addresses?", kAnything}})},
  };
}

/// They alone have their text and no context.
bool is_from_debugger(std::string_view type, JsonObject record) {
  return type == "opcode_only" && record.at_key("ctx").error() &&
         record.at_key("opcode_id").error() && !record.at_key("sass").error();
}

std::string excerpt(std::string_view text) { return json_string(text.substr(0, kMaxQuotedBytes)); }

std::string wrong_shape(const Rule& rule, JsonValue value) {
  std::string json;
  trace::append_compact(value, json);
  if (json.size() > kMaxQuotedBytes) json.replace(kMaxQuotedBytes, json.npos, "...");
  return fmt::format("Schema error at '{}': {} is not {}", rule.key, json, rule.shape.name);
}

}  // namespace

void check_record(std::string_view type, JsonObject record, std::vector<std::string>& problems) {
  static const std::map<std::string_view, Rules> all = make_rules();
  const auto found = all.find(is_from_debugger(type, record) ? kDebugger : type);
  if (found == all.end() || type == kDebugger)
    return problems.push_back(fmt::format("Unknown message type: {}", excerpt(type)));
  const Rules& rules = found->second;
  uint64_t present = 0;
  for (const auto [key, value] : record) {
    const auto rule = std::ranges::find(rules, key, &Rule::key);
    if (rule == rules.end()) {
      problems.push_back(fmt::format("Schema error: {} is not a key of {}", excerpt(key), type));
      continue;
    }
    const uint64_t bit = uint64_t{1} << (rule - rules.begin());
    if ((present & bit) != 0)
      problems.push_back(fmt::format("Schema error: {} appears twice", excerpt(key)));
    present |= bit;
    if (!rule->shape.test(value)) problems.push_back(wrong_shape(*rule, value));
  }
  for (size_t i = 0; i < rules.size(); ++i) {
    if (rules[i].required && (present >> i & 1) == 0) {
      problems.push_back(fmt::format("Schema error: '{}' is a required property", rules[i].key));
    }
  }
}

bool is_data_type(std::string_view type) {
  return type != "kernel_metadata" && type != "capture_completion" && type != "callstack_def";
}

}  // namespace warplens::validate

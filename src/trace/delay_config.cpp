#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>
#include <set>

#include "support/files.h"
#include "support/json_text.h"
#include "support/text.h"
#include "trace/delays.h"
#include "trace/settings_values.h"

namespace warplens::trace {
namespace {

using nlohmann::json;

constexpr uint32_t kVersion = 1;
constexpr int kMaxDepth = 16;
constexpr uint32_t kInstructionBytes = 16;

constexpr Word<DelayMode> kModes[] = {{"random", DelayMode::kRandom},
                                      {"fixed", DelayMode::kFixed},
                                      {"cluster", DelayMode::kCluster},
                                      {"cluster_fixed", DelayMode::kClusterFixed}};
constexpr Word<DelayMethod> kMethods[] = {{"stall", DelayMethod::kStall},
                                          {"slow", DelayMethod::kSlow}};

/// The keys of one JSON object, read by type. The first fault is kept for `finish`.
class Fields {
 public:
  Fields(const json& object, std::string path, UnknownKeys unknown)
      : object_(object), path_(std::move(path)), unknown_(unknown) {
    if (!object.is_object()) fault_ = Error{fmt::format("{} is not an object", name())};
  }

  const json* find(const char* key, json::value_t type, const char* expected, bool required) {
    known_.insert(key);
    if (fault_) return nullptr;
    const auto found = object_.find(key);
    if (found == object_.end() || found->is_null()) {
      if (required) fault_ = Error{fmt::format("{} has no '{}'", name(), key)};
      return nullptr;
    }
    if (found->type() == type) return &*found;
    refuse(key, expected);
    return nullptr;
  }

  std::optional<uint32_t> number(const char* key, bool required = false) {
    const char* expected = "a whole number from 0 to 4294967295";
    const json* value = find(key, json::value_t::number_unsigned, expected, required);
    if (value == nullptr) return std::nullopt;
    if (value->get<uint64_t>() > UINT32_MAX) refuse(key, expected);
    return value->get<uint32_t>();
  }

  std::string text(const char* key, bool required = false) {
    const json* value = find(key, json::value_t::string, "a string", required);
    return value ? value->get<std::string>() : "";
  }

  bool flag(const char* key, bool required = false) {
    const json* value = find(key, json::value_t::boolean, "true or false", required);
    return value != nullptr && value->get<bool>();
  }

  std::optional<std::array<uint32_t, 3>> triple(const char* key) {
    const char* expected = "a list of three whole numbers";
    const json* value = find(key, json::value_t::array, expected, false);
    if (value == nullptr) return std::nullopt;
    const auto fits = [](const json& item) {
      return item.is_number_unsigned() && item.get<uint64_t>() <= UINT32_MAX;
    };
    if (value->size() == 3 && std::all_of(value->begin(), value->end(), fits)) {
      return value->get<std::array<uint32_t, 3>>();
    }
    refuse(key, expected);
    return std::nullopt;
  }

  const json* object(const char* key, bool required = false) {
    return find(key, json::value_t::object, "an object", required);
  }

  std::string path_of(std::string_view key) const {
    return path_.empty() ? std::string(key) : fmt::format("{}.{}", path_, key);
  }

  Status finish() const {
    if (fault_) return *fault_;
    if (unknown_ == UnknownKeys::kIgnore) return {};
    for (const auto& [key, value] : object_.items()) {
      if (!known_.contains(key)) return Error{fmt::format("{} is not a known key", path_of(key))};
    }
    return {};
  }

 private:
  std::string name() const { return path_.empty() ? "the file" : path_; }
  void refuse(const char* key, const char* expected) {
    fault_ = Error{fmt::format("{} is not {}", path_of(key), expected)};
  }

  const json& object_;
  std::string path_;
  UnknownKeys unknown_;
  std::set<std::string> known_;
  std::optional<Error> fault_;
};

Result<DelayPolicy> policy_of(const json& object, UnknownKeys unknown) {
  Fields fields(object, "warplens", unknown);
  if (const auto version = fields.number("version", true); version && *version > kVersion) {
    return Error{
        fmt::format("it has version {}, and this warplens reads up to {}", *version, kVersion),
        "upgrade warplens"};
  }
  const std::string mode = fields.text("mode", true);
  // A string, since many JSON tools round numbers past 2^53.
  const std::string seed = fields.text("seed", true);
  DelayPolicy policy{.min_ns = fields.number("min_ns").value_or(0),
                     .warp_mask = fields.number("warp_mask").value_or(0),
                     .cluster_rank = fields.number("cluster_rank"),
                     .after = fields.flag("after")};
  WL_TRY(fields.finish());
  WL_ASSIGN(policy.mode, parse_delay_mode(mode));
  WL_ASSIGN(policy.seed, parse_number(seed, 0, UINT64_MAX));
  return policy;
}

Result<DelayPoint> point_of(const json& object, const std::string& path, UnknownKeys unknown) {
  Fields fields(object, path, unknown);
  fields.number("pc");
  DelayPoint point{.sass = fields.text("sass"),
                   .on = fields.flag("on", true),
                   .delay_ns = fields.number("delay", true).value_or(0),
                   .cluster_seed = fields.number("cluster_seed"),
                   .target = {fields.number("warp_mask").value_or(0), fields.triple("cta"),
                              fields.number("cluster_rank")},
                   .function = fields.text("function"),
                   .function_pc = fields.number("function_pc").value_or(0)};
  const std::string method = fields.text("method");
  const json* frames = fields.find("source", json::value_t::array, "a list", false);
  WL_TRY(fields.finish());
  if (!method.empty()) {
    WL_ASSIGN(point.method, parse_word("delay method", method, kMethods));
  }
  if (frames == nullptr) return point;
  for (const json& item : *frames) {
    Fields frame(item, fields.path_of("source[]"), unknown);
    point.frames.push_back({frame.text("file", true), frame.number("line", true).value_or(0)});
    WL_TRY(frame.finish());
  }
  return point;
}

Result<KernelDelays> kernel_of(const json& object, const std::string& path, UnknownKeys unknown) {
  Fields fields(object, path, unknown);
  KernelDelays kernel{.name = fields.text("kernel_name", true),
                      .checksum = fields.text("kernel_checksum"),
                      .timestamp = fields.text("timestamp")};
  const json* points = fields.object("instrumentation_points", true);
  WL_TRY(fields.finish());
  for (const auto& [key, value] : points->items()) {
    const std::string place = fields.path_of("instrumentation_points") + '.' + key;
    const auto pc = parse_unsigned(key);
    if (!pc || *pc > UINT32_MAX || *pc % kInstructionBytes != 0) {
      return Error{place + " is not named by an instruction's decimal offset"};
    }
    WL_ASSIGN(kernel.points[static_cast<uint32_t>(*pc)], point_of(value, place, unknown));
  }
  return kernel;
}

Result<json> parse_json(std::string_view text) {
  if (json_depth_exceeds(text, kMaxDepth))
    return Error{fmt::format("it nests over {} deep", kMaxDepth)};
  try {
    return json::parse(text);
  } catch (const json::exception& error) {
    const std::string_view what = error.what();
    return Error{fmt::format("it is not whole JSON: {:.200}", what.substr(what.find("] ") + 2))};
  }
}

json point_json(uint32_t pc, const DelayPoint& point) {
  json object{{"pc", pc}, {"sass", point.sass}, {"on", point.on}, {"delay", point.delay_ns}};
  if (point.cluster_seed) object["cluster_seed"] = *point.cluster_seed;
  if (point.method == DelayMethod::kSlow) object["method"] = "slow";
  if (point.target.warp_mask != 0) object["warp_mask"] = point.target.warp_mask;
  if (point.target.cta) object["cta"] = *point.target.cta;
  if (point.target.cluster_rank) object["cluster_rank"] = *point.target.cluster_rank;
  for (const DelayFrame& frame : point.frames) {
    object["source"].push_back({{"file", frame.file}, {"line", frame.line}});
  }
  if (!point.function.empty()) {
    object["function"] = point.function;
    object["function_pc"] = point.function_pc;
  }
  return object;
}

json policy_json(const DelayPolicy& policy) {
  json object{{"version", kVersion},
              {"mode", delay_mode_name(policy.mode)},
              {"seed", std::to_string(policy.seed)},
              {"min_ns", policy.min_ns},
              {"warp_mask", policy.warp_mask}};
  if (policy.cluster_rank) object["cluster_rank"] = *policy.cluster_rank;
  if (policy.after) object["after"] = true;
  return object;
}

std::string indented(const json& value) {
  return value.dump(2, ' ', false, json::error_handler_t::replace);
}

}  // namespace

bool KernelDelays::any_is_on() const {
  return std::ranges::any_of(points, [](const auto& item) { return item.second.on; });
}

bool DelaySettings::may_delay(std::string_view mangled) const {
  if (!replay) return enabled;
  return std::ranges::any_of(replay->kernels, [&](const auto& item) {
    return item.second.name == mangled && item.second.any_is_on();
  });
}

Result<DelayMode> parse_delay_mode(std::string_view name) {
  return parse_word("delay mode", name, kModes);
}

std::string_view delay_mode_name(DelayMode mode) { return kModes[static_cast<size_t>(mode)].name; }

Result<DelayConfig> parse_delay_config(std::string_view text, UnknownKeys unknown) {
  WL_ASSIGN(const json root, parse_json(text));
  Fields fields(root, "", unknown);
  const std::string version = fields.text("version");
  DelayConfig config{.delay_ns = fields.number("delay_ns").value_or(0)};
  const json* policy = fields.object("warplens");
  const json* kernels = fields.object("kernels", true);
  if (policy != nullptr) {
    WL_ASSIGN(config.policy, policy_of(*policy, unknown));
  }
  WL_TRY(fields.finish());
  if (!version.empty() && !version.starts_with("1.")) {
    return Error{fmt::format("it has version {:.20}, and this warplens reads 1.0", version),
                 "upgrade warplens"};
  }
  for (const auto& [key, value] : kernels->items()) {
    WL_ASSIGN(config.kernels[key],
              kernel_of(value, fields.path_of("kernels") + '.' + key, unknown));
  }
  return config;
}

Result<DelayConfig> read_delay_config(const std::filesystem::path& path, UnknownKeys unknown) {
  WL_ASSIGN(const Bytes bytes, read_file(path, kMaxDelayConfigBytes));
  auto config = parse_delay_config(text_of(bytes), unknown);
  if (config.ok()) return config;
  const Error& error = config.error();
  return Error{
      fmt::format("{} is no delay config: {}", path.native(), error.what),
      error.hint.empty() ? "correct it, or record one with --delay-dump-path" : error.hint};
}

DelayConfigText::DelayConfigText(const DelayConfig& start) {
  json root{{"version", "1.0"}, {"delay_ns", start.delay_ns}, {"kernels", json::object()}};
  if (start.policy) root["warplens"] = policy_json(*start.policy);
  frame_ = indented(root) + '\n';
  for (const auto& [key, kernel] : start.kernels) add(key, kernel);
}

void DelayConfigText::add(const std::string& key, const KernelDelays& kernel) {
  json object{{"kernel_name", kernel.name}, {"timestamp", kernel.timestamp}};
  if (!kernel.checksum.empty()) object["kernel_checksum"] = kernel.checksum;
  json& points = object["instrumentation_points"] = json::object();
  for (const auto& [pc, point] : kernel.points) points[std::to_string(pc)] = point_json(pc, point);
  std::string& text = kernels_[key] = fmt::format("    {}: ", json_string(key));
  for (const char c : indented(object))
    text += c == '\n' ? std::string_view("\n    ") : std::string_view(&c, 1);
}

std::string DelayConfigText::text() const {
  if (kernels_.empty()) return frame_;
  const size_t hole = frame_.find("{}") + 1;
  std::string all = frame_.substr(0, hole);
  for (const auto& [key, kernel] : kernels_)
    all.append(all.size() == hole ? "\n" : ",\n").append(kernel);
  return all.append("\n  ").append(frame_, hole);
}

std::string delay_config_text(const DelayConfig& config) { return DelayConfigText(config).text(); }

Status write_delay_config(const std::filesystem::path& path, const DelayConfig& config) {
  return write_output_file(path, bytes_of(delay_config_text(config)));
}

}  // namespace warplens::trace

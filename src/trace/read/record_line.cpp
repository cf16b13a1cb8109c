#include "trace/read/record_line.h"

#include <fmt/format.h>

#include <algorithm>

#include "support/json_text.h"
#include "trace/read/limits.h"
#include "trace/read/tma_line.h"
#include "trace/tma_text.h"

namespace warplens::trace {
namespace {

/// Stands for register numbers that an old trace does not give.
constexpr uint8_t kUnknownRegister = 255;
constexpr size_t kMaxQuotedBytes = 60;

Result<Mode> mode_of(JsonObject object) {
  std::string_view type;
  if (object.at_key("type").get(type)) return wrong_value("type", "present, and a string");
  if (const auto mode = find_mode(type)) return *mode;
  if (type == "mem_trace") return Mode::kMemAddrTrace;  // Its name before CUTracer 0.1.
  if (type == "kernel_metadata") {
    return Error{"kernel_metadata is not the first line", "a trace holds one launch"};
  }
  return Error{fmt::format("records of type {} are not supported",
                           json_string(type.substr(0, kMaxQuotedBytes)))};
}

size_t array_length(JsonValue value) {
  JsonArray array;
  return value.get(array) ? 0 : array.size();
}

/// The text that warplens writes for a member that is the same on all of a site's lines.
std::string own_text(const Member& member, const LaunchInfo& launch) {
  if (member.field == Field::kCtx) return fmt::format(R"("{:#x}")", launch.ctx);
  if (member.field == Field::kLaunchId) return std::to_string(launch.grid_launch_id);
  return member.json;
}

}  // namespace

Field RecordLine::field_of(const JsonMember& member) const {
  const std::string_view key = member.first;
  if (key == "active_mask") return Field::kActiveMask;
  if (key == "cta") return Field::kCta;
  if (key == "timestamp") return Field::kTimestamp;
  if (key == "trace_index") return Field::kTraceIndex;
  if (key == "warp") return Field::kWarp;
  if (has_registers()) {
    if (key == "regs") return Field::kRegs;
    if (key == "uregs" && array_length(member.second) > 0) return Field::kUregs;
  } else if (mode_ == Mode::kTmaTrace) {
    if (key == "desc_addr") return Field::kDescAddr;
    if (key == "tma_param_size") return Field::kTmaParamSize;
    if (key == "tma_transfer_info" && fits_a_transfer(member.second))
      return Field::kTmaTransferInfo;
  } else if (mode_ != Mode::kOpcodeOnly) {
    if (key == "addrs") return Field::kAddrs;
    if (key == "values" && mode_ == Mode::kMemValueTrace) return Field::kValues;
  }
  return Field::kNone;
}

size_t RecordLine::length(Field field) const { return has(field) ? array_length(value(field)) : 0; }

Status RecordLine::assign(JsonObject object) {
  object_ = object;
  WL_ASSIGN(mode_, mode_of(object));
  if (object.size() > kMaxRecordKeys) {
    return Error{fmt::format("a record has more than {} keys", kMaxRecordKeys)};
  }
  members_.clear();
  for (const auto [key, member_value] : object) members_.emplace_back(key, member_value);
  if (std::ranges::adjacent_find(members_, std::greater_equal(), &JsonMember::first) !=
      members_.end()) {
    std::ranges::sort(members_, {}, &JsonMember::first);
    const auto twin = std::ranges::adjacent_find(members_, {}, &JsonMember::first);
    if (twin != members_.end()) {
      return Error{json_string(twin->first.substr(0, kMaxQuotedBytes)) + " appears twice"};
    }
  }

  present_ = 0;
  signature_.clear();
  const auto sign = [&](size_t number) {
    const auto word = static_cast<uint32_t>(number);
    signature_.append(reinterpret_cast<const char*>(&word), sizeof word);
  };
  for (const JsonMember& member : members_) {
    if (const Field field = field_of(member); field != Field::kNone) {
      values_[static_cast<size_t>(field)] = member.second;
      present_ |= 1U << static_cast<unsigned>(field);
      continue;
    }
    sign(member.first.size());
    signature_ += member.first;
    append_canonical(member.second, signature_);
    signature_ += '\n';
  }
  for (const size_t number : {size_t{present_}, length(Field::kRegs), length(Field::kUregs)}) {
    sign(number);
  }
  return {};
}

Result<Site> RecordLine::make_site(const LaunchInfo& launch) const {
  Site site{.mode = mode_};
  WL_TRY(read_site_keys(site));
  add_overrides(launch, site);
  return site;
}

Status RecordLine::read_site_keys(Site& site) const {
  JsonFields fields(object_);
  fields.require({"cta", "opcode_id", "pc", "timestamp", "trace_index", "warp"});
  fields.read("opcode_id", site.opcode_id);
  uint64_t pc = 0;
  if (object_.at_key("pc").get(pc)) fields.read_hex("pc", pc);
  if (pc > UINT32_MAX) return wrong_value("pc", "an offset of at most 32 bits");
  site.pc = static_cast<uint32_t>(pc);

  if (mode_ == Mode::kRace) {
    WL_TRY(fields.status());
    return read_race_keys(site);
  }
  if (mode_ == Mode::kRegTrace) {
    fields.require({"regs"});
    fields.read("regs_indices", site.regs);
    fields.read("uregs_indices", site.uregs);
    site.regs.resize(length(Field::kRegs), kUnknownRegister);
    site.uregs.resize(length(Field::kUregs), kUnknownRegister);
  } else if (mode_ != Mode::kOpcodeOnly && mode_ != Mode::kTmaTrace) {
    std::string ipoint;
    uint32_t space = 0;
    fields.require({"addrs"});
    fields.read("ipoint", ipoint);
    fields.read(mode_ == Mode::kMemAddrTrace ? "static_memory_space" : "mem_space", space);
    site.ipoint = ipoint == "A" ? Ipoint::kAfter : Ipoint::kBefore;
    if (space <= UINT8_MAX) site.space = static_cast<MemorySpace>(space);
  }
  if (mode_ == Mode::kMemValueTrace) {
    fields.require({"access_size", "values"});
    fields.read("access_size", site.access_size);
    fields.read("is_load", site.is_load);
  }
  return fields.status();
}

/// Nothing is guessed here, since a wrong guess would change what the record means.
Status RecordLine::read_race_keys(Site& site) const {
  JsonFields fields(object_);
  std::string ipoint;
  fields.require({"active_mask", "ipoint", "regs"});
  fields.read("ipoint", ipoint);
  fields.read("regs_indices", site.regs);
  fields.read("uregs_indices", site.uregs);
  WL_TRY(fields.status());
  if (ipoint != "A" && ipoint != "B") return wrong_value("ipoint", R"("A" or "B")");
  site.ipoint = ipoint == "A" ? Ipoint::kAfter : Ipoint::kBefore;
  if (site.regs.size() != length(Field::kRegs))
    return wrong_value("regs_indices", R"(as long as "regs")");
  if (site.uregs.size() != length(Field::kUregs))
    return wrong_value("uregs_indices", R"(as long as "uregs")");
  return {};
}

void RecordLine::add_overrides(const LaunchInfo& launch, Site& site) const {
  const std::vector<Member> own = line_members(site);
  for (const Member& member : own) {
    if (object_.at_key(member.key).error()) site.overrides.push_back({member.key, ""});
  }
  for (const JsonMember& member : members_) {
    if (field_of(member) != Field::kNone) continue;
    std::string json;
    append_canonical(member.second, json);
    const auto counterpart = std::ranges::find(own, member.first, &Member::key);
    if (counterpart == own.end() || own_text(*counterpart, launch) != json) {
      site.overrides.push_back({std::string(member.first), std::move(json)});
    }
  }
}

Status RecordLine::add_to(RecordBatch& batch, uint32_t site_index, const Site& site) const {
  RecordHead head{.site = site_index, .active_mask = UINT32_MAX};
  if (has(Field::kActiveMask)) {
    const auto mask = hex_value(value(Field::kActiveMask));
    if (!mask || *mask > UINT32_MAX) return wrong_value("active_mask", "32 bits in hex");
    head.active_mask = static_cast<uint32_t>(*mask);
  }
  if (!read_words(value(Field::kCta), head.cta.size(), head.cta.data())) {
    return wrong_value("cta", "3 unsigned 32-bit integers");
  }
  constexpr std::string_view kInteger = "an unsigned integer";
  uint64_t index = 0;
  if (value(Field::kTimestamp).get(head.timestamp)) return wrong_value("timestamp", kInteger);
  if (value(Field::kTraceIndex).get(index)) return wrong_value("trace_index", kInteger);
  if (value(Field::kWarp).get(head.warp)) return wrong_value("warp", kInteger);

  uint32_t* words = batch.add_numbered(head, site.payload_words(), index).data();
  if (mode_ == Mode::kOpcodeOnly) return {};
  if (mode_ == Mode::kTmaTrace) {
    WL_ASSIGN(const TmaTransfer transfer, parse_tma_line(object_));
    store_transfer(transfer, words);
    return {};
  }
  return has_registers() ? read_registers(site, words) : read_memory(site, words);
}

Status RecordLine::read_registers(const Site& site, uint32_t* words) const {
  constexpr std::string_view kRows = "lists of 32 unsigned 32-bit integers";
  JsonArray rows;
  if (value(Field::kRegs).get(rows)) return wrong_value("regs", kRows);
  for (const JsonValue row : rows) {
    if (!read_words(row, kLanes, words)) return wrong_value("regs", kRows);
    words += kLanes;
  }
  if (has(Field::kUregs) && !read_words(value(Field::kUregs), site.uregs.size(), words)) {
    return wrong_value("uregs", "a list of unsigned 32-bit integers");
  }
  return {};
}

Status RecordLine::read_memory(const Site& site, uint32_t* words) const {
  constexpr std::string_view kAddresses = "32 unsigned integers";
  if (length(Field::kAddrs) != kLanes) return wrong_value("addrs", kAddresses);
  uint32_t lane = 0;
  for (const JsonValue item : JsonArray(value(Field::kAddrs))) {
    uint64_t address = 0;
    if (item.get(address)) return wrong_value("addrs", kAddresses);
    words[lane] = static_cast<uint32_t>(address);
    words[kLanes + lane++] = static_cast<uint32_t>(address >> 32);
  }
  if (mode_ != Mode::kMemValueTrace) return {};

  const auto wrong_values = [&] {
    return wrong_value("values", fmt::format("32 lists of {} unsigned 32-bit integers, going by "
                                             "\"access_size\"",
                                             site.value_words()));
  };
  if (length(Field::kValues) != kLanes) return wrong_values();
  uint32_t* lane_words = words + 2 * kLanes;
  for (const JsonValue item : JsonArray(value(Field::kValues))) {
    if (!read_words(item, site.value_words(), lane_words++, kLanes)) return wrong_values();
  }
  return {};
}

}  // namespace warplens::trace

#include "trace/read/json_header.h"

#include <fmt/format.h>

#include "support/files.h"
#include "support/json_text.h"
#include "support/text.h"
#include "trace/call_sites.h"
#include "trace/metadata_line.h"
#include "trace/read/limits.h"
#include "trace/selection_text.h"

namespace warplens::trace {
namespace {

constexpr uint32_t kInstructionBytes = 16;

Status read_instruction_table(JsonObject table, std::vector<InstructionInfo>& instructions) {
  for (const auto [key, value] : table) {
    const auto id = parse_unsigned(key);
    JsonObject entry;
    if (!id || *id >= kMaxTableEntries || value.get(entry)) {
      return wrong_value("instructions",
                         fmt::format("a map from numbers below {} to objects", kMaxTableEntries));
    }
    if (*id >= instructions.size()) instructions.resize(*id + 1);
    InstructionInfo& instruction = instructions[*id];
    instruction.pc = static_cast<uint32_t>(*id) * kInstructionBytes;
    JsonFields fields(entry);
    fields.read("sass", instruction.sass);
    fields.read("binary", instruction.binary);
    fields.read("regs", instruction.regs);
    fields.read("uregs", instruction.uregs);
    WL_TRY(fields.status());
  }
  return {};
}

Status read_columns(JsonObject columns, std::vector<InstructionInfo>& instructions) {
  JsonFields fields(columns);
  std::vector<uint32_t> pc, function, file, line;
  fields.read("pc", pc);
  fields.read("function", function);
  fields.read("file", file);
  fields.read("line", line);
  WL_TRY(fields.status());
  if (function.size() != pc.size() || file.size() != pc.size() || line.size() != pc.size()) {
    return wrong_value("instructions", "lists of equal length");
  }
  for (size_t i = 0; i < pc.size(); ++i) {
    instructions.push_back(
        {.pc = pc[i], .function = function[i], .file = file[i], .line = line[i]});
  }
  return {};
}

Status read_call_sites(JsonObject columns, std::vector<InstructionInfo>& instructions) {
  JsonFields fields(columns);
  CallSiteTable table;
  fields.read("file", table.file);
  fields.read("line", table.line);
  fields.read("caller", table.caller);
  fields.read("inlined_at", table.inlined_at);
  WL_TRY(fields.status());
  return unpack_call_sites(table, instructions);
}

Status read_by_mode(JsonObject counts, JsonObject probed_after, Manifest& manifest) {
  JsonFields count_fields(counts), after_fields(probed_after);
  for (const Mode mode : kAllModes) {
    count_fields.read(mode_name(mode), manifest.tally.counts[mode]);
    std::vector<uint32_t> ids;
    after_fields.read(mode_name(mode), ids);
    for (const uint32_t id : ids) manifest.probed_after.emplace(mode, id);
  }
  WL_TRY(count_fields.status());
  return after_fields.status();
}

Status read_selection(JsonObject object, Selection& selection) {
  JsonFields fields(object);
  std::vector<std::string> categories;
  std::vector<uint32_t> firsts, lasts;
  std::optional<JsonObject> ipoints;
  fields.require({"ipoints"});
  fields.read("instr_begin", selection.first_instruction);
  fields.read("instr_end", selection.end_instruction);
  fields.read("categories", categories);
  fields.read("ipoints", ipoints);
  fields.read("first_ctas", firsts);
  fields.read("last_ctas", lasts);
  fields.read("shared_memory_only", selection.shared_memory_only);
  fields.read("end_clusters", selection.end_clusters);
  WL_TRY(fields.status());
  if (firsts.size() != lasts.size()) return wrong_value("last_ctas", "as long as \"first_ctas\"");
  for (size_t i = 0; i < firsts.size(); ++i) selection.ctas.push_back({firsts[i], lasts[i]});
  for (const std::string& name : categories) add_category(selection, name);
  JsonFields ipoint_fields(*ipoints);
  for (const Mode mode : kAllModes) {
    std::string ipoint;
    ipoint_fields.read(mode_name(mode), ipoint);
    if (!ipoint.empty()) selection.ipoints[mode] = ipoint == "A" ? Ipoint::kAfter : Ipoint::kBefore;
  }
  return ipoint_fields.status();
}

Result<Manifest> parse_manifest(std::string_view text) {
  JsonParser parser;
  WL_ASSIGN(const JsonObject object, parser.parse_object(text, false));
  JsonFields fields(object);
  uint64_t version = 0;
  fields.require({"manifest_version"});
  fields.read("manifest_version", version);
  WL_TRY(fields.status());
  if (version == 0 || version > kNewestManifestVersion) {
    return Error{fmt::format("it has version {}, and this warplens reads 1 to {}", version,
                             kNewestManifestVersion)};
  }

  Manifest manifest;
  std::string state;
  std::optional<JsonObject> counts, columns, call_sites, probed_after, selection;
  fields.require({"state", "bytes", "records_by_type", "instructions", "probed_after"});
  fields.read("state", state);
  fields.read("reason", manifest.tally.outcome.reason);
  fields.read("bytes", manifest.tally.bytes);
  fields.read("records_by_type", counts);
  fields.read_hex("ctx", manifest.ctx);
  fields.read("grid_launch_id", manifest.grid_launch_id);
  fields.read("mangled_name", manifest.kernel.mangled_name);
  fields.read_hex("kernel_checksum", manifest.kernel.checksum);
  fields.read("notes", manifest.kernel.notes);
  fields.read("functions", manifest.kernel.functions);
  fields.read("files", manifest.kernel.files);
  fields.read("instructions", columns);
  fields.read("call_sites", call_sites);
  fields.read("probed_after", probed_after);
  fields.read("selection", selection);
  WL_TRY(fields.status());
  if (selection) WL_TRY(read_selection(*selection, manifest.kernel.selection));
  WL_TRY(read_columns(*columns, manifest.kernel.instructions));
  if (call_sites) WL_TRY(read_call_sites(*call_sites, manifest.kernel.instructions));
  WL_TRY(read_by_mode(*counts, *probed_after, manifest));

  const auto known_state = find_state(state);
  if (!known_state) return Error{"unknown state " + json_string(state)};
  manifest.tally.outcome.state = *known_state;
  return manifest;
}

}  // namespace

Result<Metadata> parse_metadata(JsonObject line) {
  Metadata metadata;
  KernelInfo& kernel = metadata.kernel;
  LaunchInfo& launch = metadata.launch;
  std::vector<std::string> modes, categories;
  std::optional<JsonObject> table;
  JsonFields fields(line);
  fields.read("block", launch.block);
  fields.read("cluster_dim", launch.cluster);
  fields.read("cluster_dim_source", launch.cluster_source);
  fields.read("cpu_callstack", launch.cpu_callstack);
  fields.read("cpu_callstack_source", launch.cpu_callstack_source);
  fields.read("cubin_path", launch.cubin_path);
  fields.read_hex("func_addr", launch.func_addr);
  fields.read("grid", launch.grid);
  if (!line.at_key("instr_categories").is_null()) fields.read("instr_categories", categories);
  fields.read("instructions", table);
  fields.read("instrument_modes", modes);
  fields.read_hex("kernel_checksum", kernel.checksum);
  fields.read("mangled_name", kernel.mangled_name);
  fields.read("nregs", launch.nregs);
  fields.read("shmem_dynamic", launch.shmem_dynamic);
  fields.read("shmem_static", launch.shmem_static);
  fields.read("sm_family", kernel.sm_family);
  fields.read("unmangled_name", launch.unmangled_name);
  WL_TRY(fields.status());
  if (table) WL_TRY(read_instruction_table(*table, kernel.instructions));
  for (const std::string& name : categories) add_category(kernel.selection, name);
  for (const std::string& name : modes) {
    if (const auto mode = find_mode(name)) kernel.modes.add(*mode);
  }

  std::string text;
  append_canonical(line, text);
  if (text !=
      metadata_opening(launch) + metadata_middle(kernel) + metadata_closing(kernel, launch)) {
    metadata.foreign_line = std::move(text);
  }
  return metadata;
}

Result<std::optional<Manifest>> read_manifest_of(const std::filesystem::path& trace) {
  const std::filesystem::path path = manifest_path(trace);
  std::error_code ignored;
  if (!std::filesystem::exists(path, ignored)) return std::optional<Manifest>();
  WL_ASSIGN(const Bytes text, read_file(path, kMaxMetadataBytes));
  auto manifest = parse_manifest(text_of(text));
  if (manifest.ok()) return std::optional(*std::move(manifest));
  return Error{path.native() + ": " + manifest.error().what,
               "move the manifest away to read the trace without it"};
}

void merge_manifest(const Manifest& manifest, Metadata& metadata) {
  KernelInfo& kernel = metadata.kernel;
  if (kernel.mangled_name.empty()) {
    kernel.mangled_name = manifest.kernel.mangled_name;
    kernel.checksum = manifest.kernel.checksum;
  }
  if (kernel.checksum != manifest.kernel.checksum) return;
  metadata.launch.ctx = manifest.ctx;
  metadata.launch.grid_launch_id = manifest.grid_launch_id;
  kernel.notes = manifest.kernel.notes;
  kernel.functions = manifest.kernel.functions;
  kernel.files = manifest.kernel.files;
  if (manifest.kernel.selection != Selection{}) kernel.selection = manifest.kernel.selection;
  if (kernel.instructions.size() > manifest.kernel.instructions.size()) return;
  // The metadata line stops at the end of the instruction window.
  kernel.instructions.resize(manifest.kernel.instructions.size());
  for (size_t i = 0; i < kernel.instructions.size(); ++i) {
    const InstructionInfo& place = manifest.kernel.instructions[i];
    kernel.instructions[i].pc = place.pc;
    kernel.instructions[i].function = place.function;
    kernel.instructions[i].file = place.file;
    kernel.instructions[i].line = place.line;
    kernel.instructions[i].inlined_at = place.inlined_at;
  }
}

}  // namespace warplens::trace

#include "trace/read/open.h"

#include <fmt/format.h>

#include <cstdlib>

#include "support/files.h"
#include "support/process.h"
#include "support/text.h"
#include "trace/clp.h"
#include "trace/wlt_format.h"

namespace warplens::trace {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kZstdMagic = "\x28\xb5\x2f\xfd";
constexpr std::string_view kZstdSkippableMagic = "\x50\x2a\x4d\x18";  ///< pzstd starts with one.
constexpr std::string_view kClpMagic = "\xfd\x2f\xc5\x30";
constexpr std::string_view kGzipMagic = "\x1f\x8b";
constexpr std::string_view kElfMagic = "\177ELF";

/// Files that are given by mistake, and would otherwise be called invalid JSON.
Status refuse_lookalikes(const fs::path& path, std::string_view start) {
  if (start.starts_with(kGzipMagic)) {
    return Error{path.native() + " is compressed with gzip",
                 "unpack it with gunzip, or pipe zcat into warplens and name the trace -"};
  }
  if (start.starts_with(kElfMagic)) {
    return Error{path.native() + " is a cubin or a program, not a trace",
                 "warplens sass reads cubins, and warplens trace runs programs"};
  }
  return {};
}

/// `start` is shorter than a magic number when the file was cut inside it.
Format detect_format(std::string_view start) {
  if (start.empty()) return Format::kNdjson;
  if (wlt::kMagic.starts_with(start)) return Format::kWlt;
  if (kZstdMagic.starts_with(start) || start == kZstdSkippableMagic) return Format::kZstd;
  return start == kClpMagic ? Format::kClp : Format::kNdjson;
}

Result<Input> unpack_into(const fs::path& tool, const fs::path& archive, const fs::path& folder) {
  WL_ASSIGN(const ProcessOutput run,
            run_tool({tool, "x", "--ordered", fs::absolute(archive), folder}));
  if (run.status != 0) {
    return Error{fmt::format("clp-s cannot unpack {}: status {}: {}", archive.native(), run.status,
                             trim_spaces(run.err + run.out))};
  }
  const std::vector<fs::path> made(fs::directory_iterator(folder), fs::directory_iterator{});
  if (made.size() != 1) {
    return Error{fmt::format("{} holds {} archives", archive.native(), made.size()),
                 "name one of them"};
  }
  return Input::open(made[0], archive);
}

/// clp-s writes only to files. The open one outlives its folder.
Result<OpenedInput> unpack_clp(const fs::path& archive) {
  if (archive == kStandardInput) {
    return Error{"clp-s cannot read an archive from standard input", "name the file"};
  }
  const auto tool = find_clp();
  if (!tool.ok())
    return Error{archive.native() + ": " + tool.error().what, "install CLP's core tools"};
  std::string folder = fs::temp_directory_path() / "warplens-XXXXXX";
  if (::mkdtemp(folder.data()) == nullptr) return file_error("create", folder);
  auto input = unpack_into(*tool, archive, folder);
  std::error_code ignored;
  fs::remove_all(folder, ignored);
  WL_TRY(input);
  return OpenedInput{*std::move(input), Format::kClp};
}

}  // namespace

Result<OpenedInput> open_input(const fs::path& path) {
  if (path.extension() == ".clp") return unpack_clp(path);
  WL_ASSIGN(Input input, Input::open(path, path));
  WL_ASSIGN(const std::string_view start, input.peek(kZstdMagic.size()));
  WL_TRY(refuse_lookalikes(path, start));
  const Format format = detect_format(start.substr(0, kZstdMagic.size()));
  if (format == Format::kClp) return unpack_clp(path);
  return OpenedInput{std::move(input), format};
}

Error text_trace_error() {
  return Error{"this is a text trace, which only validate and compare read",
               "record with --trace-format ndjson, zstd or wlt"};
}

}  // namespace warplens::trace

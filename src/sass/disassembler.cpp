#include "sass/disassembler.h"

#include <fmt/core.h>
#include <unistd.h>

#include <cerrno>
#include <cstdlib>
#include <cstring>

#include "support/files.h"
#include "support/process.h"

namespace warplens::sass {
namespace {

/// nvdisasm reads only named files.
class ScratchFile {
 public:
  ScratchFile() {
    const char* folder = std::getenv("TMPDIR");
    path_ = fmt::format("{}/warplens-XXXXXX", folder != nullptr && *folder != 0 ? folder : "/tmp");
    const int descriptor = mkstemp(path_.data());
    error_ = descriptor < 0 ? errno : 0;
    if (descriptor >= 0) close(descriptor);
  }
  ScratchFile(const ScratchFile&) = delete;
  ScratchFile& operator=(const ScratchFile&) = delete;
  ~ScratchFile() {
    if (error_ == 0) unlink(path_.c_str());
  }

  Status write(ByteView content) const {
    if (error_ == 0) return write_file_atomically(path_, content);
    return Error{fmt::format("cannot create {}: {}", path_, std::strerror(error_)),
                 "set TMPDIR to a writable folder"};
  }

  const std::string& path() const { return path_; }

 private:
  std::string path_;
  int error_ = 0;
};

}  // namespace

std::vector<std::string> nvdisasm_command(const std::filesystem::path& tool, const Arch& arch,
                                          const std::string& input) {
  // Dataflow analysis only names jump targets, which raw listings do not show, and it is slow.
  return {tool.string(), "--no-dataflow", "--binary", std::string(arch.nvdisasm_name), input};
}

Disassembler nvdisasm_at(std::filesystem::path tool) {
  return [tool = std::move(tool)](const Arch& arch, ByteView code) -> Result<std::string> {
    const ScratchFile input;
    WL_TRY(input.write(code));
    WL_ASSIGN(ProcessOutput output, run_tool(nvdisasm_command(tool, arch, input.path())));
    if (output.status == 0) return std::move(output.out);
    return Error{fmt::format("{} failed on sm_{} code with status {}: {}", tool.string(), arch.sm,
                             output.status, output.err.substr(0, output.err.find('\n'))),
                 "use an nvdisasm at least as new as the compiler (WARPLENS_NVDISASM)"};
  };
}

}  // namespace warplens::sass

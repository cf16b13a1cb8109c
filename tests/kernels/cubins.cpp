#include "kernels/cubins.h"

#include <fmt/core.h>
#include <unistd.h>

#include <map>
#include <mutex>

#include "support/files.h"
#include "support/process.h"

namespace warplens::testing {

Bytes test_cubin(const std::string& name, const std::string& arch) {
  return must(read_file(fmt::format("{}/{}.sm_{}.cubin", CUBIN_DIR, name, arch), 1 << 26));
}

Bytes test_cubin(const std::string& name, const sass::Arch& arch) {
  return test_cubin(name, std::to_string(arch.sm));
}

const sass::Disassembler& disassembler() {
  static std::mutex mutex;
  static std::map<std::pair<uint32_t, std::string>, std::string> listings;
  static const sass::Disassembler remembering = [](const sass::Arch& arch,
                                                   ByteView code) -> Result<std::string> {
    const std::pair key(arch.sm, std::string(code.begin(), code.end()));
    const std::lock_guard lock(mutex);
    if (!listings.contains(key)) {
      WL_ASSIGN(std::string listing, sass::nvdisasm_at(NVDISASM)(arch, code));
      listings[key] = std::move(listing);
    }
    return listings[key];
  };
  return remembering;
}

std::vector<sass::Instruction> disassemble(const sass::Arch& arch, ByteView code) {
  return must(sass::parse_listing(must(disassembler()(arch, code)), code, arch));
}

std::vector<sass::Instruction> disassemble(const sass::Arch& arch,
                                           std::span<const sass::Word> code) {
  return disassemble(arch,
                     ByteView(reinterpret_cast<const uint8_t*>(code.data()), code.size_bytes()));
}

std::string list_cubin(ByteView cubin, std::vector<std::string> flags) {
  const std::string path = fmt::format("{}/listed.{}.cubin", CUBIN_DIR, getpid());
  if (const Status written = write_file_atomically(path, cubin); !written.ok()) {
    throw std::runtime_error(written.error().message());
  }
  flags.insert(flags.begin(), NVDISASM);
  flags.push_back(path);
  ProcessOutput output = must(run_tool(flags));
  unlink(path.c_str());
  if (output.status != 0 || !output.err.empty()) throw std::runtime_error(output.err);
  return std::move(output.out);
}

std::string meaning(const sass::Instruction& instruction) {
  constexpr std::string_view kReuse = ".reuse";
  std::string text = instruction.text;
  for (size_t at = 0; (at = text.find(kReuse)) != std::string::npos;) text.erase(at, kReuse.size());
  return text.substr(0, text.find_last_not_of(" ;") + 1);
}

}  // namespace warplens::testing

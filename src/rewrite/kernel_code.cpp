#include "rewrite/kernel_code.h"

#include <fmt/core.h>

#include <future>

#include "sass/encoder.h"
#include "sass/ordering.h"
#include "sass/semantics.h"

namespace warplens::rewrite {
namespace {

// Each function costs a start of nvdisasm, and a -G build has dozens.
constexpr size_t kParallelDisassemblies = 8;

bool is_rewritten(ByteView code) {
  return code.size() >= sass::kInstructionBytes &&
         load<sass::Word>(code, code.size() - sass::kInstructionBytes) == rewritten_mark();
}

bool launches_kernels(std::string_view callee) {
  return callee.find("cudaCDP2") != std::string_view::npos ||
         callee.starts_with("cudaLaunchDevice");
}

/// The race model knows what the grid's barrier does.
bool does_unseen_work(std::string_view caller, std::string_view callee) {
  return callee.starts_with("__cuda_syscall_") && caller != sass::kGridSynchronize &&
         !caller.starts_with("cudaCGGet");
}

class Loader {
 public:
  Loader(const cubin::ElfFile& file, const sass::Arch& arch, const sass::Disassembler& disassembler)
      : file_(file), arch_(arch), disassembler_(disassembler) {}

  Status add(std::span<const cubin::Function> functions) {
    std::vector<cubin::Function> wanted;
    for (const cubin::Function& function : functions) {
      const ByteView bytes = file_.content(function.section);
      if (!is_rewritten(bytes)) {
        wanted.push_back(function);
        instructions_ += bytes.size() / sass::kInstructionBytes;
      } else if (function.is_kernel) {
        return Error{"the kernel already has probes", "start from the original cubin"};
      } else {
        code.notes.push_back(
            fmt::format("{} has the probes of another kernel, so it is not traced", function.name));
      }
    }
    if (instructions_ > kMaxInstructions) {
      return Error{fmt::format("the kernel has {} instructions, and the limit is {}", instructions_,
                               kMaxInstructions)};
    }
    for (size_t first = 0; first < wanted.size(); first += kParallelDisassemblies) {
      const size_t count = std::min(kParallelDisassemblies, wanted.size() - first);
      WL_TRY(disassemble_together(std::span(wanted).subspan(first, count)));
    }
    return {};
  }

  KernelCode code;

 private:
  Status disassemble_together(std::span<const cubin::Function> functions) {
    std::vector<std::future<Result<FunctionCode>>> pending;
    for (const cubin::Function& function : functions) {
      pending.push_back(
          std::async(pending.empty() ? std::launch::deferred : std::launch::async,
                     [&] { return disassemble_function(file_, function, arch_, disassembler_); }));
    }
    for (auto& result : pending) {
      WL_ASSIGN(FunctionCode function, result.get());
      code.functions.push_back(std::move(function));
    }
    return {};
  }

  const cubin::ElfFile& file_;
  const sass::Arch& arch_;
  const sass::Disassembler& disassembler_;
  size_t instructions_ = 0;
};

}  // namespace

sass::Word rewritten_mark() { return sass::Encoder::move(sass::kRZ, 0x736e656cU).word; }

Result<FunctionCode> disassemble_function(const cubin::ElfFile& file,
                                          const cubin::Function& function, const sass::Arch& arch,
                                          const sass::Disassembler& disassembler) {
  const ByteView code = file.content(function.section);
  if (code.empty() || code.size() % sass::kInstructionBytes != 0) {
    return cubin::damaged(fmt::format("{} is not made of whole instructions", function.name));
  }
  WL_ASSIGN(const std::string listing, disassembler(arch, code));
  WL_ASSIGN(auto instructions, sass::parse_listing(listing, code, arch));
  return FunctionCode{function, std::move(instructions)};
}

Result<KernelCode> disassemble_kernel(const cubin::ElfFile& file, const cubin::CallGraph& calls,
                                      const cubin::Function& kernel, const sass::Arch& arch,
                                      const sass::Disassembler& disassembler) {
  std::vector<cubin::Function> functions = calls.reachable_from({kernel});
  for (const cubin::Function& function : functions) {
    // A kernel launched from the device would get no control block.
    if (std::ranges::any_of(calls.referenced_names(function), launches_kernels)) {
      return Error{"the kernel uses the device runtime (dynamic parallelism)"};
    }
  }
  Loader loader(file, arch, disassembler);
  WL_TRY(loader.add(functions));

  const bool has_device_functions =
      !std::ranges::all_of(cubin::list_functions(file), &cubin::Function::is_kernel);
  if (has_device_functions && loader.code.any_instruction(sass::calls_through_pointer)) {
    const size_t known = functions.size();
    functions.insert(functions.end(), calls.stored_in_data().begin(), calls.stored_in_data().end());
    functions = calls.reachable_from(std::move(functions));
    WL_TRY(loader.add(std::span(functions).subspan(known)));
    loader.code.notes.emplace_back(
        "the kernel calls through pointers, and a function is traced only if this kernel took its "
        "address");
  }
  for (const cubin::Function& function : functions) {
    for (const std::string_view callee : calls.referenced_names(function)) {
      if (does_unseen_work(function.name, callee)) loader.code.unseen_calls.insert(callee);
    }
  }
  return std::move(loader.code);
}

uint64_t checksum(const FunctionCode& kernel) {
  // FNV-1a, except that an offset goes in as one whole number.
  uint64_t hash = 14695981039346656037U;
  const auto step = [&](uint64_t value) { hash = (hash ^ value) * 1099511628211U; };
  for (const unsigned char byte : kernel.function.name) step(byte);
  for (const sass::Instruction& instruction : kernel.instructions) {
    for (const unsigned char byte : instruction.text) step(byte);
    step(sass::bytes_of(instruction.pc));
  }
  return hash;
}

}  // namespace warplens::rewrite

// Stands in for libFuzzer: passes one file to a fuzzer, which aborts if it finds a fault.
#include "support/files.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer's name.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size);

int main(int argc, char** argv) {
  if (argc != 2) return 2;
  const auto input = warplens::read_file(argv[1], 1 << 24);
  return input.ok() ? LLVMFuzzerTestOneInput(input->data(), input->size()) : 2;
}

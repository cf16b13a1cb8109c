// usage: PROGRAM CASE...
// Prints "PASS name" after each case. The first failed check ends the program with status 1.
#include <dlfcn.h>

#include <cinttypes>
#include <map>
#include <string>

#include "case.cuh"

static std::map<std::string, void (*)()>& cases() {
  static std::map<std::string, void (*)()> by_name;
  return by_name;
}

bool add_case(const char* name, void (*body)()) { return cases().emplace(name, body).second; }

void fail(const char* file, int line, const char* what) {
  std::printf("FAIL %s:%d: %s\n", file, line, what);
  std::exit(1);
}

void check_status(cudaError_t status, const char* file, int line) {
  if (status != cudaSuccess) fail(file, line, cudaGetErrorName(status));
}

void check_status(CUresult status, const char* file, int line) {
  if (status == CUDA_SUCCESS) return;
  const char* name = "an unknown driver error";
  DRIVER(cuGetErrorName)(status, &name);
  fail(file, line, name);
}

void* driver_symbol(const char* name) {
  static void* const driver = dlopen("libcuda.so.1", RTLD_NOW);
  EXPECT(driver != nullptr);
  void* const symbol = dlsym(driver, name);
  if (symbol == nullptr) fail(__FILE__, __LINE__, name);
  return symbol;
}

void report_fact(const char* name, uint64_t value) {
  std::printf("FACT %s %#" PRIx64 "\n", name, value);
}

int main(int argc, char** argv) {
  std::setvbuf(stdout, nullptr, _IOLBF, 0);
  EXPECT(argc > 1);
  for (int i = 1; i < argc; ++i) {
    const auto found = cases().find(argv[i]);
    if (found == cases().end()) {
      std::printf("no case is named %s; the cases are:\n", argv[i]);
      for (const auto& known : cases()) std::printf("  %s\n", known.first.c_str());
      return 2;
    }
    found->second();
    std::printf("PASS %s\n", argv[i]);
  }
}

// Modules, contexts and processes that come and go.
#include <sys/wait.h>
#include <unistd.h>

#include <filesystem>
#include <string>

#include "marks.cuh"

static void launch_and_verify(uint32_t value) {
  Marks marks;
  marks.launch(value);
  marks.verify();
}

/// twin.cu, as built with this offset.
static std::string twin_path(uint32_t offset) {
  const auto folder = std::filesystem::read_symlink("/proc/self/exe").parent_path();
  return folder / ("twin_" + std::to_string(offset) + ".cubin");
}

static CUmodule load_twin(uint32_t offset) {
  CUmodule module = nullptr;
  CHECK(DRIVER(cuModuleLoad)(&module, twin_path(offset).c_str()));
  return module;
}

static void launch_twin(CUfunction twin, uint32_t offset, Marks& marks, uint32_t value) {
  MarkArguments arguments(marks, value);
  CHECK(launch_warp(twin, arguments.pointers));
  marks.expect("twin", value + offset);
}

static void launch_twin(CUmodule module, uint32_t offset, Marks& marks, uint32_t value) {
  CUfunction twin = nullptr;
  CHECK(DRIVER(cuModuleGetFunction)(&twin, module, "twin"));
  launch_twin(twin, offset, marks, value);
}

CASE(modules_sharing_a_name) {
  Marks marks;
  const CUmodule first = load_twin(10);
  const CUmodule second = load_twin(20);
  const CUmodule first_again = load_twin(10);
  launch_twin(first, 10, marks, 1);
  launch_twin(second, 20, marks, 2);
  launch_twin(first_again, 10, marks, 3);
  launch_twin(first, 10, marks, 4);
  marks.verify();
}

// The driver tends to give a new module the handles of the one just unloaded.
CASE(module_reloaded) {
  Marks marks;
  uint32_t value = 0;
  for (const uint32_t offset : {10, 20, 10}) {
    const CUmodule module = load_twin(offset);
    launch_twin(module, offset, marks, ++value);
    marks.verify();
    CHECK(DRIVER(cuModuleUnload)(module));
  }
}

CASE(library_reloaded) {
  Marks marks;
  uint32_t value = 0;
  for (const uint32_t offset : {10, 20, 10}) {
    CUlibrary library = nullptr;
    CUkernel twin = nullptr;
    CHECK(DRIVER(cuLibraryLoadFromFile)(&library, twin_path(offset).c_str(), nullptr, nullptr, 0,
                                        nullptr, nullptr, 0));
    CHECK(DRIVER(cuLibraryGetKernel)(&twin, library, "twin"));
    launch_twin(reinterpret_cast<CUfunction>(twin), offset, marks, ++value);
    marks.verify();
    CHECK(DRIVER(cuLibraryUnload)(library));
  }
}

CASE(device_reset) {
  launch_and_verify(1);
  CHECK(cudaDeviceReset());
  launch_and_verify(2);
  CHECK(cudaDeviceReset());
  // Leaked, because freeing its memory would wait for the kernel.
  (new Marks)->launch(3);
  CHECK(cudaDeviceReset());
}

static void expect_clean_exit(pid_t child) {
  int status = -1;
  EXPECT(child > 0 && waitpid(child, &status, 0) == child);
  EXPECT(status == 0);
}

// The child cannot use CUDA, but it runs the exit handlers without the parent's threads.
CASE(fork_after_launch) {
  Marks marks;
  marks.launch(1);
  const pid_t child = fork();
  if (child == 0) std::exit(0);
  expect_clean_exit(child);
  marks.launch(2);
  marks.verify();
}

// Both processes trace the same kernel into the same folder.
CASE(fork_before_launch) {
  const pid_t child = fork();
  launch_and_verify(child == 0 ? 1 : 2);
  if (child == 0) std::exit(0);
  expect_clean_exit(child);
}

CASE(exit_without_synchronising) {
  Marks marks;
  for (uint32_t value = 1; value <= 3; ++value) {
    mark<<<64, 256>>>(marks.slots(), value);
    marks.expect("mark", value, 64 * 256);
  }
  CHECK(cudaGetLastError());
}

CASE(device_fault) {
  constexpr uint64_t kUnmapped = 0xdead0000;
  report_fact("unmapped", kUnmapped);
  mark<<<1, 32>>>(reinterpret_cast<uint32_t*>(kUnmapped), 0);
  EXPECT(cudaDeviceSynchronize() == cudaErrorIllegalAddress);
}

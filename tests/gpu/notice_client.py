"""A CUDA program for the tests of the GPU notice, built with the toolkit of the test's machine.

It always asks whether there is a GPU. With "allocate" or "launch" it also tries to use one, and
exits with 1 if that fails.
"""

from pathlib import Path

from bench import process

SOURCE = r"""
#include <cstdio>
#include <cstring>

__global__ void store(int* target, int value) {
  if (target != nullptr) *target = value;
}

int main(int count, char** arguments) {
  int devices = 0, value = 0, *memory = nullptr;
  cudaError_t error = cudaGetDeviceCount(&devices);
  cudaSetDevice(0);
  std::printf("devices=%d (%s)\n", devices, cudaGetErrorName(error));
  if (count < 2) return 0;
  const bool allocates = std::strcmp(arguments[1], "allocate") == 0;
  if (allocates && cudaMalloc(&memory, sizeof value) != cudaSuccess) return 1;
  store<<<1, 1>>>(memory, 42);
  error = cudaGetLastError();
  if (memory != nullptr) cudaMemcpy(&value, memory, sizeof value, cudaMemcpyDeviceToHost);
  std::printf("value=%d (%s)\n", value, cudaGetErrorName(error));
  return error != cudaSuccess;
}
"""


def build(nvcc, folder):
    """Makes the programs `shared` and `static` in `folder`, named for their CUDA runtime."""
    toolkit = Path(nvcc).resolve().parents[1]
    places = ["lib*", "targets/*/lib", "lib/*-linux-gnu"]
    runtimes = [path for place in places for path in toolkit.glob(f"{place}/libcudart.so*")]
    found = [f"-L{path.parent}" for path in runtimes]
    found += [f"-Xlinker=-rpath,{path.parent}" for path in runtimes]
    shared = ["-cudart=none", f"-Xlinker={runtimes[0]}"] if runtimes else ["-cudart=shared"]
    source, code = folder / "client.cu", folder / "client.o"
    source.write_text(SOURCE)
    for arguments in (
        ["-c", source, "-o", code],
        ["--no-device-link", code, *found, *shared, "-o", folder / "shared"],
        ["--no-device-link", code, *found, "-o", folder / "static"],
    ):
        finished = process.run([nvcc, "-arch=sm_90", *arguments])
        assert finished.status == 0, finished.describe()
    return folder

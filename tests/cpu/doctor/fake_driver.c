// A libcuda that is compiled against cuda.h, so it has the real names and types. It plays the
// doctor's kernel, and the tracer too: at exit it writes that launch's trace, with FAKE_FAULT in
// it.
#include <cuda.h>
#include <dlfcn.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const CUdeviceptr kAddress = 0x7f0000001000;
static unsigned memory[1024];
static unsigned threads, block_threads;
static const char* kernel_name;

static int number(const char* name, int otherwise) {
  return getenv(name) ? atoi(getenv(name)) : otherwise;
}

static int has_fault(const char* fault) {
  return getenv("FAKE_FAULT") && strcmp(getenv("FAKE_FAULT"), fault) == 0;
}

static FILE* create_trace_file(const char* suffix) {
  char path[4096];
  snprintf(path, sizeof path, "%s/kernel_0123456789abcdef_iter0_%s.ndjson%s",
           getenv("WARPLENS_OUTPUT_DIR"), kernel_name, suffix);
  return fopen(path, "w");
}

static void write_record(FILE* file, unsigned index, unsigned warp) {
  fprintf(file, "{\"access_size\":4,\"active_mask\":\"0xffffffff\",\"addrs\":[");
  for (unsigned lane = 0; lane < 32; ++lane) {
    const CUdeviceptr address = kAddress + 4 * (32 * warp + lane) + has_fault("address");
    fprintf(file, "%s%llu", lane ? "," : "", address);
  }
  fprintf(file,
          "],\"cta\":[%u,0,0],\"ctx\":\"0x1\",\"grid_launch_id\":0,\"ipoint\":\"A\","
          "\"is_load\":false,\"mem_space\":3,\"opcode_id\":0,\"pc\":\"0x0\",\"timestamp\":1,"
          "\"trace_index\":%u,\"type\":\"mem_value_trace\",\"values\":[",
          32 * warp / block_threads, index);
  for (unsigned lane = 0; lane < 32; ++lane) {
    fprintf(file, "%s[%u]", lane ? "," : "", memory[32 * warp + lane] + has_fault("value"));
  }
  fprintf(file, "],\"warp\":%u}\n", warp);
}

static void write_trace(void) {
  const unsigned records = threads / 32 - has_fault("lost") + has_fault("repeated");
  FILE* file = create_trace_file("");
  fprintf(file,
          "{\"block\":[%u,1,1],\"grid\":[%u,1,1],\"instructions\":{\"0\":{\"sass\":\"STG.E "
          "desc[UR4][R2.64], R5 ;\"}},\"kernel_checksum\":\"0123456789abcdef\","
          "\"mangled_name\":\"%s\",\"type\":\"kernel_metadata\"}\n",
          block_threads, threads / block_threads, kernel_name);
  for (unsigned index = 0; index < records; ++index) {
    write_record(file, index, index % (threads / 32));
  }
  const long bytes = ftell(file);
  fclose(file);
  file = create_trace_file(".manifest.json");
  fprintf(file,
          "{\"manifest_version\":1,\"state\":\"%s\",\"reason\":\"%s\",\"bytes\":%ld,"
          "\"records\":%u,\"records_by_type\":{\"mem_value_trace\":%u},\"ctx\":\"0x1\","
          "\"grid_launch_id\":0,\"mangled_name\":\"%s\",\"kernel_checksum\":\"0123456789abcdef\","
          "\"notes\":[],\"functions\":[\"f\"],\"files\":[],"
          "\"instructions\":{\"pc\":[0],\"function\":[0],\"file\":[0],\"line\":[0]},"
          "\"probed_after\":{\"opcode_only\":[],\"reg_trace\":[]}}",
          has_fault("incomplete") ? "incomplete" : "complete",
          has_fault("incomplete") ? "the disk is full" : "", bytes, records, records, kernel_name);
  fclose(file);
}

CUresult cuInit(unsigned flags) {
  if (has_fault("crash")) raise(SIGBUS);
  const char* injection = getenv("CUDA_INJECTION64_PATH");
  if (injection && getenv("FAKE_INJECT")) {
    ((int (*)(void))dlsym(dlopen(injection, RTLD_NOW), "InitializeInjection"))();
  }
  return number("FAKE_cuInit", CUDA_SUCCESS);
}

CUresult cuDriverGetVersion(int* version) {
  *version = number("FAKE_CUDA", 13000);
  return CUDA_SUCCESS;
}

CUresult cuGetErrorName(CUresult error, const char** name) {
  *name = error == CUDA_ERROR_NO_DEVICE ? "CUDA_ERROR_NO_DEVICE" : "CUDA_ERROR_OTHER";
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetCount(int* count) {
  *count = number("FAKE_GPUS", 1);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGet(CUdevice* device, int ordinal) {
  *device = ordinal;
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetName(char* name, int size, CUdevice device) {
  snprintf(name, size, "Fake %d", device);
  return CUDA_SUCCESS;
}

CUresult cuDeviceGetAttribute(int* value, CUdevice_attribute attribute, CUdevice device) {
  const int sm = device == 0 ? number("FAKE_SM", 90) : 90;
  *value = attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? sm / 10 : sm % 10;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxRetain(CUcontext* context, CUdevice device) {
  return has_fault("busy") ? CUDA_ERROR_DEVICE_UNAVAILABLE : CUDA_SUCCESS;
}

CUresult cuCtxSetCurrent(CUcontext context) { return CUDA_SUCCESS; }
CUresult cuStreamSynchronize(CUstream stream) { return CUDA_SUCCESS; }

CUresult cuModuleLoadData(CUmodule* module, const void* image) {
  if (getenv("FAKE_PTX_COPY")) {
    FILE* file = fopen(getenv("FAKE_PTX_COPY"), "w");
    fputs(image, file);
    fclose(file);
  }
  *module = (CUmodule)image;
  return CUDA_SUCCESS;
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule module, const char* name) {
  kernel_name = name;
  return strstr((const char*)module, name) ? CUDA_SUCCESS : CUDA_ERROR_NOT_FOUND;
}

CUresult cuMemAlloc(CUdeviceptr* address, size_t size) {
  *address = kAddress;
  return size <= sizeof memory ? CUDA_SUCCESS : CUDA_ERROR_OUT_OF_MEMORY;
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void* from, size_t size) {
  memcpy(memory, from, size);
  return CUDA_SUCCESS;
}

CUresult cuMemcpyDtoH(void* to, CUdeviceptr from, size_t size) {
  memcpy(to, memory, size);
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction function, unsigned grid_x, unsigned grid_y, unsigned grid_z,
                        unsigned block_x, unsigned block_y, unsigned block_z, unsigned shared,
                        CUstream stream, void** arguments, void** extra) {
  if (*(CUdeviceptr*)arguments[0] != kAddress) return CUDA_ERROR_ILLEGAL_ADDRESS;
  block_threads = block_x;
  threads = grid_x * block_x;
  for (unsigned i = 0; i < threads - has_fault("result"); ++i) {
    memory[i] = i * i + *(unsigned*)arguments[1];
  }
  const int is_traced = getenv("CUDA_INJECTION64_PATH") && !getenv("KERNEL_FILTERS");
  if (is_traced && !getenv("FAKE_INJECT")) atexit(write_trace);
  return CUDA_SUCCESS;
}

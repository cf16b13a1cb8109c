#include "host/notice/python_hook.h"

#include <sys/types.h>

#include <cstring>
#include <initializer_list>

#include "host/notice/notice.h"

// Python's C API, as it has been since 3.8. In any other program these are null.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {
struct PyObject;
struct PyMemAllocatorEx {
  void* ctx;
  void* (*malloc)(void* ctx, size_t size);
  void* (*calloc)(void* ctx, size_t count, size_t size);
  void* (*realloc)(void* ctx, void* block, size_t size);
  void (*free)(void* ctx, void* block);
};
#pragma GCC visibility push(default)
[[gnu::weak]] int PySys_AddAuditHook(int (*hook)(const char*, PyObject*, void*), void* data);
[[gnu::weak]] void PyMem_GetAllocator(int domain, PyMemAllocatorEx* allocator);
[[gnu::weak]] void PyMem_SetAllocator(int domain, PyMemAllocatorEx* allocator);
[[gnu::weak]] int Py_IsInitialized();
[[gnu::weak]] PyObject* PyTuple_GetItem(PyObject* tuple, ssize_t index);
[[gnu::weak]] PyObject* PyObject_Str(PyObject* object);
[[gnu::weak]] PyObject* PyUnicode_AsEncodedString(PyObject* text, const char* encoding,
                                                  const char* errors);
[[gnu::weak]] char* PyBytes_AsString(PyObject* bytes);
[[gnu::weak]] void Py_DecRef(PyObject* object);
[[gnu::weak]] void PyErr_Clear();
#pragma GCC visibility pop
}
// NOLINTEND(readability-identifier-naming)

namespace warplens::notice {
namespace {

constexpr int kRawDomain = 0;
constexpr ssize_t kExceptionArgument = 2;

// Python allocates a record for the hook now, and frees it at exit. In between, `-X dev` or an
// embedding program may have changed the allocator, which would abort on a block not its own.
PyMemAllocatorEx first_allocator;
PyMemAllocatorEx last_allocator;
void* hook_record = nullptr;

void* allocate_record(void* context, size_t size) {
  return hook_record = first_allocator.malloc(context, size);
}

void free_with_its_allocator(void* context, void* block) {
  if (block == nullptr || block != hook_record) return last_allocator.free(context, block);
  hook_record = nullptr;
  first_allocator.free(first_allocator.ctx, block);
  PyMem_SetAllocator(kRawDomain, &last_allocator);
}

void prepare_to_free_record() {
  PyMem_GetAllocator(kRawDomain, &last_allocator);
  if (last_allocator.free == first_allocator.free) return;
  PyMemAllocatorEx routing = last_allocator;
  routing.free = free_with_its_allocator;
  PyMem_SetAllocator(kRawDomain, &routing);
}

bool says_no_gpu(const char* text) {
  for (const char* phrase :
       {"cudaErrorNoDevice", "CUDA_ERROR_NO_DEVICE", "No CUDA GPUs are available",
        "No visible GPU devices", "Attempting to deserialize object on a CUDA"}) {
    if (std::strstr(text, phrase) != nullptr) return true;
  }
  return false;
}

void examine_exception(PyObject* arguments) {
  PyObject* exception = PyTuple_GetItem(arguments, kExceptionArgument);
  PyObject* text = exception ? PyObject_Str(exception) : nullptr;
  PyObject* bytes = text ? PyUnicode_AsEncodedString(text, "utf-8", "replace") : nullptr;
  if (bytes == nullptr) {
    PyErr_Clear();
  } else if (says_no_gpu(PyBytes_AsString(bytes))) {
    show();
  }
  Py_DecRef(bytes);
  Py_DecRef(text);
}

int audit(const char* event, PyObject* arguments, void*) {
  if (std::strcmp(event, "sys.excepthook") == 0) examine_exception(arguments);
  if (std::strcmp(event, "cpython._PySys_ClearAuditHooks") == 0) prepare_to_free_record();
  return 0;
}

}  // namespace

void watch_python_exceptions() {
  const bool is_python = PySys_AddAuditHook && PyMem_GetAllocator && PyMem_SetAllocator &&
                         Py_IsInitialized && PyTuple_GetItem && PyObject_Str &&
                         PyUnicode_AsEncodedString && PyBytes_AsString && Py_DecRef && PyErr_Clear;
  // A running interpreter, which has loaded this library by itself, would need its lock held.
  if (!is_python || Py_IsInitialized() != 0) return;
  PyMem_GetAllocator(kRawDomain, &first_allocator);
  PyMemAllocatorEx recording = first_allocator;
  recording.malloc = allocate_record;
  PyMem_SetAllocator(kRawDomain, &recording);
  PySys_AddAuditHook(audit, nullptr);
  PyMem_SetAllocator(kRawDomain, &first_allocator);
}

}  // namespace warplens::notice

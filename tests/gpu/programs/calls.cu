// Device functions, reached in every way. Built plain, with -rdc=true, with -G and as PTX alone.
#include "case.cuh"

#define FUNCTION __host__ __device__ __noinline__

constexpr int kThreads = 40;

using Operation = uint32_t (*)(uint32_t);

FUNCTION uint32_t triple(uint32_t x) { return 3 * x + 1; }
FUNCTION uint32_t square(uint32_t x) { return x * x; }
FUNCTION uint32_t nested(uint32_t x) { return triple(x) ^ square(x + 1); }
FUNCTION uint32_t fibonacci(uint32_t n) { return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2); }

KERNEL void direct_calls(uint32_t* out) {
  out[threadIdx.x] = threadIdx.x % 3 == 0 ? nested(threadIdx.x) : triple(threadIdx.x);
}

CASE(direct_calls) {
  DeviceArray<uint32_t> out(kThreads);
  direct_calls<<<1, kThreads>>>(out.data());
  EXPECT(out.holds([](size_t i) { return i % 3 == 0 ? nested(i) : triple(i); }));
}

KERNEL void recursion(uint32_t* out) { out[threadIdx.x] = fibonacci(threadIdx.x % 6); }

CASE(recursion) {
  DeviceArray<uint32_t> out(kThreads);
  recursion<<<1, kThreads>>>(out.data());
  EXPECT(out.holds([](size_t i) { return fibonacci(i % 6); }));
}

__device__ Operation operations[] = {triple, square, nested};

KERNEL void pointer_calls(uint32_t* out) {
  out[threadIdx.x] = operations[threadIdx.x % 3](threadIdx.x);
}

CASE(pointer_calls) {
  DeviceArray<uint32_t> out(kThreads);
  pointer_calls<<<1, kThreads>>>(out.data());
  const Operation on_host[] = {triple, square, nested};
  EXPECT(out.holds([&](size_t i) { return on_host[i % 3](i); }));
}

struct Shape {
  __device__ virtual uint32_t area(uint32_t side) const = 0;
};

struct Square : Shape {
  __device__ __noinline__ uint32_t area(uint32_t side) const override { return side * side; }
};

struct Strip : Shape {
  __device__ __noinline__ uint32_t area(uint32_t side) const override { return 2 * side; }
};

KERNEL void virtual_calls(uint32_t* out) {
  const Square square_shape;
  const Strip strip_shape;
  const Shape* volatile shapes[] = {&square_shape, &strip_shape};
  out[threadIdx.x] = shapes[threadIdx.x % 2]->area(threadIdx.x);
}

CASE(virtual_calls) {
  DeviceArray<uint32_t> out(kThreads);
  virtual_calls<<<1, kThreads>>>(out.data());
  EXPECT(out.holds([](size_t i) { return i % 2 == 0 ? i * i : 2 * i; }));
}

KERNEL void print(uint32_t base) {
  if (threadIdx.x % 32 == 1) printf("thread %u %s %u\n", threadIdx.x, "holds", base + threadIdx.x);
}

CASE(print) {
  print<<<1, kThreads>>>(700);
  synchronize();
}

KERNEL void store_pointer(Operation* stored) {
  stored[threadIdx.x] = threadIdx.x % 2 == 0 ? nested : square;
}

KERNEL void call_stored(const Operation* stored, uint32_t* out) {
  out[threadIdx.x] = stored[threadIdx.x](threadIdx.x);
}

CASE(stored_pointer) {
  DeviceArray<Operation> stored(kThreads);
  DeviceArray<uint32_t> out(kThreads);
  store_pointer<<<1, kThreads>>>(stored.data());
  call_stored<<<1, kThreads>>>(stored.data(), out.data());
  EXPECT(out.holds([](size_t i) { return i % 2 == 0 ? nested(i) : square(i); }));
}

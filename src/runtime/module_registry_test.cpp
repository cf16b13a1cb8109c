#include "runtime/testing/runtime_fixture.h"

namespace warplens::runtime::fake {
namespace {

class Modules : public RuntimeTest {
 protected:
  /// Its trace must come from the same cubin as its result.
  void expect_traced_as(CUfunction function, uint32_t variant) {
    ASSERT_EQ(launch({function, &out_}), CUDA_SUCCESS);
    synchronize();
    EXPECT_EQ(out_, variant);
    const ReadTrace last = folder_.traces().back();
    EXPECT_EQ(last.summary(), kWhole);
    EXPECT_EQ(last.checksum, variant);
  }

  CUfunction library_kernel(const std::string& text) {
    return cuda_.add_kernel(load_library(text), "k");
  }

  /// Libraries that are all loaded inside the call that creates a context.
  std::vector<CUfunction> load_with_a_context(const std::vector<std::string>& texts) {
    start();
    cuda_.loads_eagerly = true;
    Cuda::make_current(nullptr);
    std::vector<CUfunction> kernels;
    kernels.reserve(texts.size());
    for (const std::string& text : texts) kernels.push_back(library_kernel(text));
    Cuda::make_current(cuda_.create_context());
    return kernels;
  }
};

TEST_F(Modules, TwoModulesShareAKernelName) {
  const CUfunction first = kernel("k", "variant 1");
  const CUfunction second = kernel("k", "variant 2");
  expect_traced_as(first, 1);
  expect_traced_as(second, 2);
  expect_traced_as(first, 1);
}

TEST_F(Modules, SameNameAndChecksumDoNotShareAFile) {
  expect_traced_as(kernel("k"), 7);
  expect_traced_as(kernel("k"), 7);
  EXPECT_EQ(folder_.traces().at(1).file_name, "kernel_7_iter1_k.wlt");
}

TEST_F(Modules, LazyLoadsArePairedWhoeverCausesThem) {
  start();
  const CUfunction asked_first = get_function(library_kernel("kernel k 16 variant 1"));
  const CUfunction asked_second = get_function(library_kernel("kernel k 16 variant 2"));
  expect_traced_as(library_kernel("kernel k 16 variant 3"), 3);
  expect_traced_as(asked_first, 1);
  expect_traced_as(asked_second, 2);
}

TEST_F(Modules, PairingResumesAfterManyIdleLookups) {
  start();
  const CUfunction busy = library_kernel("kernel k 16 variant 1");
  for (int i = 0; i < 2000; ++i) get_function(busy);
  const CUfunction second = get_function(library_kernel("kernel k 16 variant 2"));
  const CUfunction third = get_function(library_kernel("kernel k 16 variant 3"));
  expect_traced_as(third, 3);
  expect_traced_as(second, 2);
}

TEST_F(Modules, EagerLibrariesArePairedWithTheirLoadCall) {
  start();
  cuda_.loads_eagerly = true;
  const CUfunction first = library_kernel("kernel k 16 variant 1");
  const CUfunction second = library_kernel("kernel k 16 variant 2");
  expect_traced_as(second, 2);
  expect_traced_as(first, 1);
}

TEST_F(Modules, UnpairedCubinsAreToldApartByFingerprint) {
  const auto kernels = load_with_a_context(
      {"kernel k 16 variant 1", "kernel k 32 variant 2", "kernel k 16 kernel j 8 variant 3"});
  expect_traced_as(kernels[2], 3);
  expect_traced_as(kernels[1], 2);
  expect_traced_as(kernels[0], 1);
}

TEST_F(Modules, IdenticalCubinsKeepTheirOwnVariables) {
  const std::string text = "kernel k 16 variant 7 global counter";
  const auto kernels = load_with_a_context({text, text});
  expect_traced_as(kernels[1], 7);
  EXPECT_EQ(cuda_.function_of(kernels[0])->module->variables["counter"], 0U);
  EXPECT_EQ(cuda_.function_of(kernels[1])->module->variables["counter"], 1U);
}

TEST_F(Modules, AmbiguousKernelRunsNatively) {
  const auto kernels = load_with_a_context({"kernel k 16 variant 1", "kernel k 16 variant 2"});
  launch({kernels[1], &out_});
  synchronize();
  EXPECT_EQ(out_, 2U);
  EXPECT_THAT(folder_.summaries(), ElementsAre(HasSubstr("native: several cubins")));
}

TEST_F(Modules, ReusedHandleIsANewKernelAndTheOldCloneIsUnloaded) {
  const CUfunction old_kernel = kernel("k", "variant 1");
  expect_traced_as(old_kernel, 1);
  cuda_.unload(old_kernel->module);
  const CUfunction same_name = kernel("k", "variant 2");
  ASSERT_EQ(same_name, old_kernel);
  expect_traced_as(same_name, 2);

  cuda_.unload(same_name->module);
  const CUfunction other_name = kernel("j", "variant 3");
  expect_traced_as(other_name, 3);
  EXPECT_EQ(folder_.traces().back().launch.unmangled_name, "j");
  EXPECT_EQ(cuda_.count_loaded_clones(), 1U);
}

TEST_F(Modules, OneKernelInTwoContexts) {
  start();
  const CUfunction k = library_kernel("kernel k 16 variant 7");
  expect_traced_as(k, 7);
  Cuda::make_current(cuda_.create_context());
  expect_traced_as(k, 7);
  const auto traces = folder_.traces();
  ASSERT_THAT(traces, SizeIs(2));
  EXPECT_NE(traces[0].launch.ctx, traces[1].launch.ctx);
}

TEST_F(Modules, EndingOneContextLeavesTheOthersModule) {
  start();
  const CUfunction k = library_kernel("kernel k 16 variant 7");
  const CUcontext first = Cuda::current();
  expect_traced_as(k, 7);
  const CUcontext second = cuda_.create_context();
  Cuda::make_current(second);
  expect_traced_as(k, 7);
  cuda_.destroy_context(second);
  Cuda::make_current(first);
  expect_traced_as(k, 7);
}

TEST_F(Modules, KernelRunsInItsStreamsContext) {
  start();
  const CUfunction k = library_kernel("kernel k 16 variant 7");
  const CUcontext other = cuda_.create_context();
  launch({.function = k, .out = &out_, .stream = other->legacy});
  synchronize(other->legacy);
  ASSERT_THAT(folder_.summaries(), ElementsAre(kWhole));
  EXPECT_EQ(folder_.traces()[0].launch.ctx, reinterpret_cast<uintptr_t>(other));
}

TEST_F(Modules, TracingResumesAfterADeviceReset) {
  start();
  const CUfunction k = library_kernel("kernel k 16 variant 7");
  expect_traced_as(k, 7);
  const CUcontext context = Cuda::current();
  cuda_.destroy_context(context);
  ASSERT_EQ(cuda_.create_context(), context);
  expect_traced_as(k, 7);
  EXPECT_THAT(folder_.traces(), SizeIs(2));
}

}  // namespace
}  // namespace warplens::runtime::fake

#pragma once

#include <gmock/gmock.h>

#include "runtime/runtime.h"
#include "runtime/testing/fake_program.h"
#include "runtime/testing/output.h"

namespace warplens::runtime::fake {

using ::testing::AllOf;
using ::testing::Each;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::IsEmpty;
using ::testing::Not;
using ::testing::SizeIs;

/// The summary of a default Launch's trace.
inline constexpr char kWhole[] = "complete: 4 warps x 5";

/// The runtime between the fake program and the fake driver. Change `environment_`, then start().
class RuntimeTest : public ::testing::Test {
 protected:
  RuntimeTest();
  ~RuntimeTest() override;

  void start();

  /// Starts if need be, and loads a module that holds this one kernel.
  CUfunction kernel(const std::string& name, const std::string& more = "variant 7");

  Runtime& runtime() { return *runtime_; }
  void exit_program() { runtime_->shut_down(); }
  void release_waiter() { std::atomic_ref(out_).store(1); }
  std::vector<std::string> log_lines(std::string_view text);

  uint32_t out_ = 0;
  std::atomic<int> rewrites_ = 0;
  Folder folder_;
  Cuda cuda_;
  Environment environment_;
  trace::Settings& settings_ = environment_.settings;

 private:
  std::unique_ptr<Runtime> runtime_;
};

}  // namespace warplens::runtime::fake

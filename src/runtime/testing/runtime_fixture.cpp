#include "runtime/testing/runtime_fixture.h"

namespace warplens::runtime::fake {

RuntimeTest::RuntimeTest()
    : environment_{.driver = Cuda::driver(),
                   .rewriter = std::make_unique<FakeRewriter>(rewrites_),
                   .settings = {.modes = {trace::Mode::kRegTrace},
                                .output_dir = folder_.path(),
                                .writer = {trace::Format::kWlt},
                                .threads = 3,
                                .channel_bytes = 64 << 10}} {}

RuntimeTest::~RuntimeTest() {
  if (runtime_) exit_program();
}

void RuntimeTest::start() {
  auto created = Runtime::create(std::move(environment_), std::bind_front(&Cuda::enable, &cuda_));
  ASSERT_TRUE(created.ok()) << created.error().message();
  runtime_ = *std::move(created);
  cuda_.subscribe(std::bind_front(&Runtime::on_callback, runtime_.get()));
  runtime_->start();
}

CUfunction RuntimeTest::kernel(const std::string& name, const std::string& more) {
  if (!runtime_) start();
  return get_function(load_module("kernel " + name + " 16 " + more), name);
}

std::vector<std::string> RuntimeTest::log_lines(std::string_view text) {
  runtime_->log().flush();
  return folder_.lines(text);
}

}  // namespace warplens::runtime::fake

#include "runtime/regions.h"

#include <thread>

namespace warplens::runtime {
namespace {

Environment between_regions(Environment environment, std::shared_ptr<Holdings> holdings) {
  environment.settings = {};
  environment.scope = Scope::kBetweenRegions;
  environment.holdings = std::move(holdings);
  return environment;
}

/// All that may change a clone, which is more than does.
std::map<std::string, std::string> clone_key(const trace::Settings& settings) {
  std::map<std::string, std::string> key = settings.given;
  key.erase("WARPLENS_OUTPUT_DIR");
  key.erase("WARPLENS_SAVE_TRACES");
  key[trace::kResultsVariable] = settings.results_dir.empty() ? "" : "set";
  return key;
}

}  // namespace

Regions::Regions(Environment environment, Runtime::EnableCallback enable)
    : enable_(std::move(enable)),
      holdings_(std::make_shared<Holdings>(environment.driver, environment.rewriter)),
      between_(between_regions(std::move(environment), holdings_), std::make_unique<OutputFolder>(),
               std::make_unique<Log>(FileDescriptor(), FileDescriptor(), trace::Settings()),
               enable_) {
  holdings_->serve(between_.log(), nullptr);
}

Status Regions::begin(Environment environment) {
  ensure(!region_, "one region is open at a time");
  if (!environment.settings.delays.enabled) {  // Whose seed or file may differ each time.
    environment.rewriter =
        rewriters_.try_emplace(clone_key(environment.settings), environment.rewriter).first->second;
  }
  environment.scope = Scope::kRegion;
  environment.holdings = holdings_;
  WL_ASSIGN(region_, Runtime::create(std::move(environment), enable_));
  Tracer& tracer = region_->tracer();
  tracer.set_owner(region_);
  tracer.folder().keep_paths();
  tracer.take_over_from(between_.tracer());
  region_->graphs().share_with(between_.graphs());

  const std::lock_guard lock(mutex_);
  open_ = {region_.get(), [kept = region_](Runtime*) {}};
  calls_ = open_;
  is_open_ = true;
  return {};
}

void Regions::on_callback_in_region(CUpti_CallbackDomain domain, CUpti_CallbackId id,
                                    const void* data) noexcept {
  std::unique_lock lock(mutex_);
  const std::shared_ptr<Runtime> region = open_;
  lock.unlock();
  if (!region) return between_.on_callback(domain, id, data);
  const auto* call = static_cast<const CUpti_CallbackData*>(data);
  const bool enters = domain == CUPTI_CB_DOMAIN_DRIVER_API && call->callbackSite == CUPTI_API_ENTER;
  if (enters) *call->correlationData = 0;
  region->on_callback(domain, id, data);
  if (!enters || *call->correlationData == 0) return;
  // The call is inside the region until it returns, whichever runtime then hears of that.
  auto& on_return = *reinterpret_cast<Runtime::OnReturn*>(*call->correlationData);
  contain_exceptions(
      [&] { on_return = [region, inner = on_return](CUresult status) { inner(status); }; });
}

void Regions::close() {
  if (!is_open_) return;
  between_.tracer().learn_from(region_->tracer());
  const std::lock_guard lock(mutex_);
  is_open_ = false;
  open_.reset();
}

bool Regions::wait(std::chrono::milliseconds patience) {
  close();
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (!calls_.expired()) {
    if (std::chrono::steady_clock::now() >= deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return region_->wait_for_launches(patience);
}

std::vector<std::filesystem::path> Regions::end() {
  close();
  calls_.reset();  // Whose deleter holds the region.
  const std::shared_ptr<Runtime> region = std::exchange(region_, nullptr);
  between_.tracer().take_over_from(region->tracer());
  region->tracer().retire();
  return region->tracer().folder().traces();
}

void Regions::shut_down() noexcept {
  if (region_) region_->shut_down();
  between_.shut_down();
}

}  // namespace warplens::runtime

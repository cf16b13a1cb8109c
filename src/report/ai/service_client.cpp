#include "report/ai/service_client.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <random>
#include <thread>

#include "report/ai/http.h"
#include "report/ai/keys.h"
#include "report/plain_text.h"
#include "support/random.h"
#include "support/text.h"

namespace warplens::report::ai {
namespace {

constexpr double kFirstPauseS = 0.5;
constexpr double kLongestPauseS = 8;
constexpr double kLongestRetryAfterS = 120;
constexpr size_t kLongestComplaint = 400;

std::string header_of(const HttpResponse& response, const std::string& name) {
  const auto found = response.headers.find(name);
  return found == response.headers.end() ? "" : found->second;
}

std::optional<double> number_in(const std::string& text) {
  char* end = nullptr;
  const double number = std::strtod(text.c_str(), &end);
  if (text.empty() || *end != '\0' || !std::isfinite(number)) return std::nullopt;
  return number;
}

double pause_s(const HttpResponse& response, size_t attempt) {
  const std::string after = header_of(response, "retry-after");
  std::optional<double> asked = number_in(header_of(response, "retry-after-ms"));
  if (asked) *asked /= 1000;
  if (!asked) asked = number_in(after);
  if (!asked && !after.empty()) asked = seconds_until(after);
  if (asked && *asked > 0) return *asked;
  // The ranks of a job must not all return at once.
  std::mt19937_64 source(random_seed());
  const double jitter = std::uniform_real_distribution(0.75, 1.0)(source);
  return std::min(std::ldexp(kFirstPauseS, static_cast<int>(attempt)), kLongestPauseS) * jitter;
}

bool deserves_retry(const HttpResponse& response) {
  if (!response.broken.empty()) return true;
  const std::string advice = header_of(response, "x-should-retry");
  if (advice == "true" || advice == "false") return advice == "true";
  if (response.status == 429) return !parse_complaint(response.body).is_out_of_credit;
  return response.status == 408 || response.status == 409 || response.status >= 500;
}

Status pause(double seconds, const Watch& watch) {
  using Clock = std::chrono::steady_clock;
  const auto end = Clock::now() + std::chrono::duration<double>(seconds);
  while (Clock::now() < end) {
    if (watch.should_stop()) return interrupted();
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
  }
  return {};
}

/// With its colon. Keys go before the cut, which could leave half of one.
std::string quoted_complaint(const HttpResponse& response) {
  const std::string message = harmless(without_keys(parse_complaint(response.body).message));
  return message.empty() ? "" : fmt::format(": {}", leading_lines(message, kLongestComplaint));
}

class ServiceClient : public Client {
 public:
  ServiceClient(const Service& service, Options options, const char* key_variable, std::string key)
      : service_(service),
        options_(std::move(options)),
        key_variable_(key_variable),
        key_(std::move(key)) {}

  std::string model() const override { return options_.model; }

  std::string destination() const override {
    // People copy the endpoint as often as the base.
    if (options_.url.ends_with(service_.path)) return options_.url;
    const bool repeats_version = options_.url.ends_with("/v1") && service_.path.starts_with("/v1");
    return fmt::format("{}{}", options_.url, service_.path.substr(repeats_version ? 3 : 0));
  }

  std::string request_text(const Prompt& prompt) const override {
    const HttpRequest shown = request(prompt, kHiddenKey);
    return fmt::format("POST {}\n{}\n\n{}\n", shown.url, fmt::join(shown.headers, "\n"),
                       shown.body);
  }

  Result<Reply> ask(const Prompt& prompt, const Watch& watch) const override {
    if (options_.url == service_.default_url && key_.empty()) {
      return Error{fmt::format("{} needs a key", options_.url),
                   fmt::format("set {}", key_variable_)};
    }
    const HttpRequest sent = request(prompt, key_);
    for (size_t attempt = 0;; ++attempt) {
      WL_ASSIGN(const HttpResponse response, http_post(sent, watch));
      if (response.status / 100 == 2) return reply_in(response);
      Error error = error_of(response);
      if (attempt > 0) error.what += fmt::format(" (attempt {})", attempt + 1);
      if (attempt == options_.retries || !deserves_retry(response)) return error;
      const double seconds = pause_s(response, attempt);
      if (seconds > kLongestRetryAfterS) {
        return Error{error.what, fmt::format("it asks for a pause of {:.0f} s", seconds)};
      }
      watch.note(fmt::format("{}; trying again in {:.1f} s", error.what, seconds));
      WL_TRY(pause(seconds, watch));
    }
  }

 private:
  HttpRequest request(const Prompt& prompt, std::string_view key) const {
    std::vector<std::string> headers{"Content-Type: application/json", "Accept: application/json",
                                     "User-Agent: warplens/" WARPLENS_VERSION};
    headers.insert(headers.end(), service_.fixed_headers.begin(), service_.fixed_headers.end());
    if (!key_.empty()) headers.push_back(fmt::format("{}{}", service_.key_header, key));
    return {destination(), std::move(headers), service_.body(prompt, options_),
            std::chrono::seconds(options_.timeout_s)};
  }

  Result<Reply> reply_in(const HttpResponse& response) const {
    Result<Reply> reply = service_.parse_reply(response.body);
    if (reply.ok()) return reply;
    return Error{fmt::format("{} sent no model's reply ({}){}", destination(), reply.error().what,
                             quoted_complaint(response)),
                 "check the URL and --ai-client"};
  }

  Error error_of(const HttpResponse& response) const {
    if (!response.broken.empty()) {
      return {fmt::format("no reply from {}: {}", destination(), response.broken),
              "check that the server runs, or raise --ai-timeout"};
    }
    return {fmt::format("{} answered with status {}{}", destination(), response.status,
                        quoted_complaint(response)),
            remedy(response.status)};
  }

  std::string remedy(long status) const {
    if (status / 100 == 3) return "a redirect is never followed, so give the final URL";
    if (status == 401 || status == 403) return fmt::format("check {}", key_variable_);
    if (status == 404) return "check the URL and --ai-model";
    return status == 413 ? "lower --ai-budget" : "";
  }

  const Service& service_;
  const Options options_;
  const char* const key_variable_;
  const std::string key_;
};

/// The error does not quote it, since it may hold a password.
Status check_url(std::string_view url, const char* source) {
  const bool is_plain = std::ranges::all_of(
      url, [](char c) { return c > ' ' && c <= '~' && c != '@' && c != '?' && c != '#'; });
  if (is_plain && (url.starts_with("http://") || url.starts_with("https://"))) return {};
  return Error{fmt::format("{} is not an http or https URL with no user and no query", source),
               "write it as http://127.0.0.1:8080/v1"};
}

}  // namespace

Result<std::unique_ptr<Client>> make_service_client(const Service& service, Options options) {
  // A service's key goes only where that service's own library would send it.
  const bool is_own_server = !options.url.empty();
  const char* key_variable = is_own_server ? kOwnKey : service.key_variable;
  if (!is_own_server) options.url = environment_value(service.url_variable);
  if (options.url.empty()) options.url = service.default_url;
  while (options.url.ends_with('/')) options.url.pop_back();
  WL_TRY(check_url(options.url, is_own_server ? "--ai-url" : service.url_variable));
  if (options.model.empty() && (service.always_needs_model || options.url == service.default_url)) {
    return Error{options.url + " needs the name of a model", "give --ai-model"};
  }
  WL_ASSIGN(std::string key, key_in(key_variable));
  return std::unique_ptr<Client>(
      std::make_unique<ServiceClient>(service, std::move(options), key_variable, std::move(key)));
}

}  // namespace warplens::report::ai

#include "report/ai/http.h"

#include <curl/curl.h>
#include <dlfcn.h>
#include <fmt/core.h>

#include <algorithm>
#include <ctime>

#include "support/text.h"

namespace warplens::report::ai {
namespace {

constexpr long kConnectTimeoutS = 10;

struct Curl {
  decltype(&::curl_easy_init) init;
  decltype(&::curl_easy_cleanup) cleanup;
  decltype(&::curl_easy_setopt) set;
  decltype(&::curl_easy_perform) perform;
  decltype(&::curl_easy_getinfo) info;
  decltype(&::curl_easy_strerror) explain;
  decltype(&::curl_slist_append) append;
  decltype(&::curl_slist_free_all) free_list;
  decltype(&::curl_getdate) parse_date;
};

std::optional<Curl> load_curl() {
  void* library = ::dlopen("libcurl.so.4", RTLD_NOW);
  if (library == nullptr) library = ::dlopen("libcurl-gnutls.so.4", RTLD_NOW);
  if (library == nullptr) return std::nullopt;
  const auto find = [&]<typename Function>(Function& function, const char* name) {
    function = reinterpret_cast<Function>(::dlsym(library, name));
    return function != nullptr;
  };
  Curl curl{};
  const bool is_whole =
      find(curl.init, "curl_easy_init") && find(curl.cleanup, "curl_easy_cleanup") &&
      find(curl.set, "curl_easy_setopt") && find(curl.perform, "curl_easy_perform") &&
      find(curl.info, "curl_easy_getinfo") && find(curl.explain, "curl_easy_strerror") &&
      find(curl.append, "curl_slist_append") && find(curl.free_list, "curl_slist_free_all") &&
      find(curl.parse_date, "curl_getdate");
  return is_whole ? std::optional(curl) : std::nullopt;
}

const std::optional<Curl>& the_curl() {
  static const std::optional<Curl> curl = load_curl();
  return curl;
}

bool is_loopback(std::string_view url) {
  std::string host = to_lower_ascii(url.substr(url.find("://") + 3));
  if (host.starts_with("[::1]")) return true;
  host = host.substr(0, host.find_first_of(":/"));
  return host == "localhost" || host == "0.0.0.0" ||
         (host.starts_with("127.") && host.find_first_not_of("0123456789.") == host.npos);
}

size_t take_body(char* data, size_t, size_t bytes, void* context) {
  std::string& body = static_cast<HttpResponse*>(context)->body;
  if (body.size() + bytes > kLargestReplyBytes) return 0;
  body.append(data, bytes);
  return bytes;
}

size_t take_header(char* data, size_t, size_t bytes, void* context) {
  constexpr size_t kMostHeaders = 200;
  auto& headers = static_cast<HttpResponse*>(context)->headers;
  std::string_view line(data, bytes);
  line = line.substr(0, line.find_first_of("\r\n"));
  if (const size_t colon = line.find(':'); colon != line.npos && headers.size() < kMostHeaders) {
    headers[to_lower_ascii(line.substr(0, colon))] = trim_spaces(line.substr(colon + 1));
  }
  return bytes;
}

int ask_whether_to_stop(void* context, curl_off_t, curl_off_t, curl_off_t, curl_off_t) {
  return static_cast<const Watch*>(context)->should_stop() ? 1 : 0;
}

bool may_pass(CURLcode code) {
  constexpr CURLcode kPassing[] = {CURLE_COULDNT_RESOLVE_HOST, CURLE_COULDNT_CONNECT,
                                   CURLE_OPERATION_TIMEDOUT,   CURLE_PARTIAL_FILE,
                                   CURLE_GOT_NOTHING,          CURLE_SEND_ERROR,
                                   CURLE_RECV_ERROR,           CURLE_HTTP2,
                                   CURLE_HTTP2_STREAM,         CURLE_SSL_CONNECT_ERROR};
  return std::ranges::find(kPassing, code) != std::end(kPassing);
}

}  // namespace

Result<HttpResponse> http_post(const HttpRequest& request, const Watch& watch) {
  const std::optional<Curl>& curl = the_curl();
  if (!curl) return Error{"cannot load libcurl.so.4", "install libcurl, or give --ai-command"};
  // With no Expect header, a large body does not wait for the server's leave.
  const std::unique_ptr<curl_slist, decltype(curl->free_list)> headers(
      curl->append(nullptr, "Expect:"), curl->free_list);
  const std::unique_ptr<CURL, decltype(curl->cleanup)> handle(curl->init(), curl->cleanup);
  if (!handle || !headers) return Error{"libcurl did not start"};
  for (const std::string& header : request.headers) curl->append(headers.get(), header.c_str());

  HttpResponse response;
  char detail[CURL_ERROR_SIZE] = "";
  const auto set = [&](CURLoption option, auto value) { curl->set(handle.get(), option, value); };
  set(CURLOPT_URL, request.url.c_str());
  set(CURLOPT_HTTPHEADER, headers.get());
  set(CURLOPT_POSTFIELDSIZE, static_cast<long>(request.body.size()));
  set(CURLOPT_POSTFIELDS, request.body.c_str());
  set(CURLOPT_TIMEOUT, static_cast<long>(request.timeout.count()));
  set(CURLOPT_CONNECTTIMEOUT, kConnectTimeoutS);
  set(CURLOPT_ERRORBUFFER, detail);
  set(CURLOPT_WRITEFUNCTION, &take_body);
  set(CURLOPT_WRITEDATA, &response);
  set(CURLOPT_HEADERFUNCTION, &take_header);
  set(CURLOPT_HEADERDATA, &response);
  set(CURLOPT_XFERINFOFUNCTION, &ask_whether_to_stop);
  set(CURLOPT_XFERINFODATA, &watch);
  set(CURLOPT_NOPROGRESS, 0L);
  if (is_loopback(request.url)) set(CURLOPT_PROXY, "");

  const CURLcode code = curl->perform(handle.get());
  if (code == CURLE_ABORTED_BY_CALLBACK) return interrupted();
  if (code == CURLE_WRITE_ERROR) {
    return Error{fmt::format("the reply is larger than {} MiB", kLargestReplyBytes >> 20)};
  }
  if (code != CURLE_OK) {
    const std::string cause = detail[0] != '\0' ? detail : curl->explain(code);
    if (!may_pass(code)) return Error{fmt::format("cannot use {}: {}", request.url, cause)};
    return HttpResponse{.broken = cause};
  }
  curl->info(handle.get(), CURLINFO_RESPONSE_CODE, &response.status);
  return response;
}

std::optional<double> seconds_until(const std::string& date) {
  const std::optional<Curl>& curl = the_curl();
  const time_t then = curl ? curl->parse_date(date.c_str(), nullptr) : -1;
  if (then < 0) return std::nullopt;
  return std::difftime(then, std::time(nullptr));
}

}  // namespace warplens::report::ai

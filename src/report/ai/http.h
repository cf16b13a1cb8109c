// One HTTP request, through the libcurl of the machine that runs it.
#pragma once

#include <chrono>
#include <map>
#include <vector>

#include "report/ai/client.h"

namespace warplens::report::ai {

struct HttpRequest {
  std::string url;
  std::vector<std::string> headers;
  std::string body;
  std::chrono::seconds timeout{};
};

struct HttpResponse {
  long status = 0;
  std::map<std::string, std::string> headers;  ///< By name in lower case.
  std::string body;
  std::string broken;  ///< Why no whole response came, if another attempt might get one.
};

/// Follows no redirect, and takes no proxy to this machine's own servers.
Result<HttpResponse> http_post(const HttpRequest& request, const Watch& watch);

/// How long from now an HTTP date is.
std::optional<double> seconds_until(const std::string& date);

}  // namespace warplens::report::ai

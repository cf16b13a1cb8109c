// A client for a model behind an HTTP API. It retries as both services' own libraries do.
#pragma once

#include "report/ai/services.h"

namespace warplens::report::ai {

Result<std::unique_ptr<Client>> make_service_client(const Service& service, Options options);

}  // namespace warplens::report::ai

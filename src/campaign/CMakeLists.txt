warplens_library(campaign warplens_trace warplens_host deps::xxhash nlohmann_json::nlohmann_json)
warplens_tests(campaign)

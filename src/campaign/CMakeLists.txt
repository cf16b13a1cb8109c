warplens_library(campaign warplens_report_read warplens_sass warplens_host deps::xxhash nlohmann_json::nlohmann_json)
warplens_tests(campaign)

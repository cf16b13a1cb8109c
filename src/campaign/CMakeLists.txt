warplens_library(campaign warplens_trace warplens_host nlohmann_json::nlohmann_json)
warplens_tests(campaign)

# The folder has no source file of its own yet.
target_sources(warplens_host PRIVATE ../host/residual.h)
set_target_properties(warplens_host PROPERTIES LINKER_LANGUAGE CXX)

# Apart from warplens_trace, so that simdjson stays out of the injected library.
warplens_library(trace_read warplens_trace simdjson::simdjson)
warplens_tests(trace_read)

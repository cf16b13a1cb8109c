# Apart from warplens_report, so that simdjson stays out of the injected library.
warplens_library(report_read warplens_report simdjson::simdjson)

# Apart from warplens_report, so that it stays out of the injected library.
warplens_library(ai warplens_report_read)
target_include_directories(warplens_ai SYSTEM PRIVATE ${WARPLENS_CURL_INCLUDE})

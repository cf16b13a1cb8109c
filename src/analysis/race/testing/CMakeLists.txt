warplens_library(race_testing warplens_race warplens_rewrite)
# Unoptimised, the reference would take most of the tests' time.
target_compile_options(warplens_race_testing PRIVATE -O1)

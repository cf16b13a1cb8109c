// The JSON reports of campaigns: CUTracer's keys, and then ours. schemas/ describes them.
#pragma once

#include "campaign/reduce.h"
#include "campaign/reproduce.h"
#include "campaign/stress.h"

namespace warplens::campaign {

std::string stress_report(const StressOptions& options, const StressResult& result);
std::string reduce_report(const ReduceOptions& options, const ReduceResult& result);
std::string reproduce_report(const ReproduceOptions& options, const ReproduceResult& result);

}  // namespace warplens::campaign

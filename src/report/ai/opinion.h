// From a prompt to what a report says of the model's answer.
#pragma once

#include "report/ai/client.h"
#include "report/document.h"

namespace warplens::report::ai {

/// Any failure is told in the opinion, which never holds a key.
Opinion ask_for_opinion(const Options& options, const Prompt& prompt, const Watch& watch);

/// What that would send. With no client set up, the bare prompt.
std::string request_text(const Options& options, const Prompt& prompt);

}  // namespace warplens::report::ai

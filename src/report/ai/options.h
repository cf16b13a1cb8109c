// The --ai flags. docs/ai.md describes them.
#pragma once

#include <cstddef>
#include <string>

namespace warplens::report::ai {

inline constexpr size_t kSmallestBudget = 1000;

/// An empty text stands for its variable, or else for the default.
struct Options {
  bool is_on = false;
  bool dry_run = false;
  std::string client;  ///< "openai", "anthropic" or "command".
  std::string model;
  std::string url;
  std::string command;
  size_t budget_bytes = 24'000;  ///< For the evidence.
  size_t max_tokens = 4096;      ///< For the reply.
  size_t timeout_s = 600;        ///< For each attempt.
  size_t retries = 2;
};

}  // namespace warplens::report::ai

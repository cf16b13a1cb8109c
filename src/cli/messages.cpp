#include <algorithm>
#include <cstdio>

#include "cli/commands.h"

namespace warplens::cli {
namespace {

void print_message(const char* kind, const std::string& text) {
  std::fflush(stdout);
  std::fprintf(stderr, "%s: %s\n", kind, printable(text).c_str());
}

}  // namespace

std::string printable(std::string text) {
  std::ranges::replace_if(
      text, [](unsigned char c) { return c < 0x20 || c == 0x7f; }, '?');
  return text;
}

int fail(const Error& error, int status) {
  print_message("Error", error.message());
  return status;
}

void warn(const std::string& warning) { print_message("Warning", warning); }

}  // namespace warplens::cli

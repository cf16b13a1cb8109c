// Lists NOPs much as nvdisasm would, but for the habit that ODD_HABIT names.
#include <unistd.h>

#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <thread>

namespace {

size_t instructions_in(const char* path) {
  FILE* file = std::fopen(path, "rb");
  if (file == nullptr) ::_exit(EXIT_FAILURE);
  size_t count = 0;
  for (char word[16]; std::fread(word, sizeof word, 1, file) == 1;) ++count;
  std::fclose(file);
  return count;
}

}  // namespace

int main(int argc, char** argv) {
  const char* variable = std::getenv("ODD_HABIT");
  const std::string_view habit = variable != nullptr ? variable : "";
  const char* input = argv[argc - 1];
  if (habit == "has a thread") std::thread(::sleep, 10).detach();

  size_t count = instructions_in(input);
  if (habit == "lists its first reading") {
    instructions_in(input);
  } else if (habit != "opens once") {
    count = instructions_in(input);
  }
  if (habit == "opens three times") count = instructions_in(input);
  if (habit == "stalls") ::sleep(1);

  for (size_t i = 0; i < count; ++i) std::printf("/*%04zx*/ NOP;\n", 16 * i);
  std::fflush(stdout);
  if (habit == "is killed") std::raise(SIGKILL);
  return habit == "fails" ? EXIT_FAILURE : EXIT_SUCCESS;
}

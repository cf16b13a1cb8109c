// A libcupti whose answers come from the environment: FAKE_<function> is a result code, "crash" or
// "hang". Built with REFUSAL, it gives that code to every subscriber.
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

struct SubscriberParams {
  size_t size;
  const char* name;
  char* holder;
  size_t holder_size;
};

static int answer(const char* function) {
  const char* log = getenv("FAKE_LOG");
  FILE* file = log ? fopen(log, "a") : NULL;
  if (file) {
    fprintf(file, "%s\n", function);
    fclose(file);
  }
  char name[64];
  snprintf(name, sizeof name, "FAKE_%s", function);
  const char* value = getenv(name);
  if (value && strcmp(value, "crash") == 0) raise(SIGSEGV);
  if (value && strcmp(value, "hang") == 0) pause();
  return value ? atoi(value) : 0;
}

__attribute__((constructor)) static void on_load(void) { answer("load"); }

int cuptiGetVersion(uint32_t* version) {
  *version = API_VERSION;
  return answer(__func__);
}

#ifndef NO_SUBSCRIBE
int cuptiSubscribe(void* subscriber, void* callback, void* data) {
#ifdef REFUSAL
  return REFUSAL;
#endif
  return answer(__func__);
}
#endif

#if API_VERSION >= 130000
int cuptiSubscribe_v2(void* subscriber, void* callback, void* data,
                      struct SubscriberParams* params) {
  snprintf(params->holder, params->holder_size, "CUPTI for Kineto");
  return answer("cuptiSubscribe");
}
#endif

int cuptiEnableCallback(void) { return answer(__func__); }
int cuptiProfilerInitialize(void* params) { return answer(__func__); }

int cuptiDeviceSupported(int device, int* support) {
  *support = !getenv("FAKE_UNKNOWN_DEVICE");
  return answer(__func__);
}

#ifdef NEWER
int cuptiNewerFunction(void) { return 0; }
#endif

#ifdef UNDEFINED_SYMBOL
extern int absent_variable;
int* uses_absent_variable = &absent_variable;
#endif

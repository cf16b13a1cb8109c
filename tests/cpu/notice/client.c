/* Does what each argument names, in order, and prints what came of it. */
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "runtime.h"

enum { kThreads = 16 };
static pthread_barrier_t start;

static void* allocate_at_once(void* unused) {
  pthread_barrier_wait(&start);
  cudaMalloc(1, 2);
  return NULL;
}

static int allocate_in_threads(void) {
  pthread_t threads[kThreads];
  pthread_barrier_init(&start, NULL, kThreads);
  for (int i = 0; i < kThreads; ++i) pthread_create(&threads[i], NULL, allocate_at_once, NULL);
  for (int i = 0; i < kThreads; ++i) pthread_join(threads[i], NULL);
  return 0;
}

static int allocate_in_child(void) {
  int status = 0;
  fflush(stdout);
  if (fork() == 0) _exit(cudaMalloc(1, 2));
  wait(&status);
  return WEXITSTATUS(status);
}

static int sigpipe_state(void) {
  sigset_t blocked, pending;
  sigprocmask(SIG_BLOCK, NULL, &blocked);
  sigpending(&pending);
  return 10 * sigismember(&blocked, SIGPIPE) + sigismember(&pending, SIGPIPE);
}

static int hold_own_sigpipe(void) {
  sigset_t set;
  sigemptyset(&set);
  sigaddset(&set, SIGPIPE);
  sigprocmask(SIG_BLOCK, &set, NULL);
  return raise(SIGPIPE);
}

static int act(const char* action) {
  const Dim3 grid = {2, 3, 4}, block = {5, 6, 7};
#define ON(word, result) \
  if (strcmp(action, word) == 0) return result
#define CALL(name, ...) ON(#name, name(__VA_ARGS__))
  CALL(cudaMalloc, 1, 1L << 40);
  CALL(cudaMallocManaged, 1, 2, 3);
  CALL(cudaMallocPitch, 1, 2, 3, 4);
  CALL(cudaMallocAsync, 1, 2, 3);
  CALL(cudaMallocAsync_ptsz, 1, 2, 3);
  CALL(cudaLaunchKernelExC, 1, 2, 3);
  CALL(cudaLaunchKernelExC_ptsz, 1, 2, 3);
  CALL(cudaLaunchKernel, 1, grid, block, 8, 9, 10);
  CALL(cudaLaunchKernel_ptsz, 1, grid, block, 8, 9, 10);
  CALL(__cudaLaunchKernel, 1, grid, block, 8, 9, 10);
  CALL(__cudaLaunchKernel_ptsz, 1, grid, block, 8, 9, 10);
  CALL(cudaGetDeviceCount, 1);
  CALL(cudaSetDevice, 0);
  ON("threads", allocate_in_threads());
  ON("fork", allocate_in_child());
  ON("sigpipe-state", sigpipe_state());
  ON("hold-own-sigpipe", hold_own_sigpipe());
  ON("close-stderr", close(STDERR_FILENO));
  ON("open-data", open("data", O_WRONLY | O_CREAT, 0600));
  ON("open-data-cloexec", open("data", O_WRONLY | O_CREAT | O_CLOEXEC, 0600));
  ON("forbid-growth", setrlimit(RLIMIT_FSIZE, &(struct rlimit){0, 0}));
  ON("choose-gpu", setenv("CUDA_VISIBLE_DEVICES", "0", 1));
  ON("is-privileged", getgid() != getegid());
  abort();
}

int main(int count, char** arguments) {
  for (int i = 1; i < count; ++i) {
    errno = ERANGE;
    const int result = act(arguments[i]);
    printf("%s returned %d errno=%d\n", arguments[i], result, errno);
  }
  return 7;
}

/* A virtual clock for Node, loaded with LD_PRELOAD.
 *
 * On the main thread the monotonic clock stands still, and moves in two ways only:
 *   - an epoll wait with a timeout returns at once, and adds the timeout;
 *   - getenv("clock+N") adds N ms, and answers with four numbers: the ms and the epoll waits so
 *     far, the reading from which the last sleep was worked out, and when that sleep ended.
 * Other threads keep the real clock. The main thread's descriptors are not polled, so that a wake
 * from a garbage collector's thread cannot add a turn. The one exception is the epoll wait that
 * follows getenv("clock-posted"), by which the script says that it has posted a message.
 */
#define _GNU_SOURCE
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static const char REQUEST[] = "clock+";
/* The size of the kernel's signal set, which is smaller than the C library's. */
static const size_t SIGSET_BYTES = _NSIG / 8;

static long long base_seconds, elapsed_ms, waits, last_reading, slept_from, slept_until;
static int has_posted;

static int on_main_thread(void) {
  static __thread enum { UNKNOWN, MAIN, OTHER } thread;
  if (thread == UNKNOWN) thread = syscall(SYS_gettid) == getpid() ? MAIN : OTHER;
  return thread == MAIN;
}

static char *find_variable(const char *name) {
  size_t length = strlen(name);
  for (char **entry = environ; entry && *entry; entry++)
    if (strncmp(*entry, name, length) == 0 && (*entry)[length] == '=') return *entry + length + 1;
  return NULL;
}

char *getenv(const char *name) {
  static char answer[96];
  if (strcmp(name, "clock-posted") == 0) has_posted = 1;
  if (strncmp(name, REQUEST, strlen(REQUEST)) != 0) return find_variable(name);
  elapsed_ms += strtol(name + strlen(REQUEST), NULL, 10);
  snprintf(answer, sizeof answer, "%lld %lld %lld %lld", elapsed_ms, waits, slept_from,
           slept_until);
  return answer;
}

int clock_gettime(clockid_t id, struct timespec *time) {
  int monotonic = id == CLOCK_MONOTONIC || id == CLOCK_MONOTONIC_COARSE || id == CLOCK_MONOTONIC_RAW;
  if (!monotonic || !on_main_thread()) return (int)syscall(SYS_clock_gettime, id, time);
  if (base_seconds == 0) {
    syscall(SYS_clock_gettime, CLOCK_MONOTONIC, time);
    base_seconds = time->tv_sec + 1;
  }
  last_reading = elapsed_ms;
  time->tv_sec = base_seconds + elapsed_ms / 1000;
  time->tv_nsec = elapsed_ms % 1000 * 1000000;
  return 0;
}

int epoll_pwait(int fd, struct epoll_event *events, int most, int timeout, const sigset_t *mask) {
  if (timeout < 0 || !on_main_thread())
    return (int)syscall(SYS_epoll_pwait, fd, events, most, timeout, mask, SIGSET_BYTES);
  waits++;
  if (has_posted) {
    has_posted = 0;
    return (int)syscall(SYS_epoll_pwait, fd, events, most, 0, mask, SIGSET_BYTES);
  }
  if (timeout > 0) {
    slept_from = last_reading;
    slept_until = elapsed_ms += timeout;
  }
  return 0;
}

int epoll_wait(int fd, struct epoll_event *events, int most, int timeout) {
  return epoll_pwait(fd, events, most, timeout, NULL);
}

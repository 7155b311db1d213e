// Preloaded, it makes each fsync and fdatasync last at least SLOW_DISK_MICROS, and counts them in the file
// SLOW_DISK_COUNTER. The real call is still made, and the thread that made it waits, as it would for a disk.
#define _GNU_SOURCE
#include <errno.h>
#include <fcntl.h>
#include <stdint.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

static long delay_nanos;
static uint64_t *counter;

__attribute__((constructor)) static void set_up(void) {
  delay_nanos = 1000 * atol(getenv("SLOW_DISK_MICROS"));
  int file = open(getenv("SLOW_DISK_COUNTER"), O_RDWR);
  counter = mmap(NULL, sizeof *counter, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
  if (counter == MAP_FAILED) abort();
  close(file);
}

static int slowly(long call, int file) {
  struct timespec until;
  clock_gettime(CLOCK_MONOTONIC, &until);
  until.tv_nsec += delay_nanos;
  until.tv_sec += until.tv_nsec / 1000000000;
  until.tv_nsec %= 1000000000;
  int result = syscall(call, file);
  while (clock_nanosleep(CLOCK_MONOTONIC, TIMER_ABSTIME, &until, NULL) == EINTR) {}
  __atomic_add_fetch(counter, 1, __ATOMIC_RELAXED);
  return result;
}

int fsync(int file) { return slowly(SYS_fsync, file); }
int fdatasync(int file) { return slowly(SYS_fdatasync, file); }

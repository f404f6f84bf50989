// Preloaded into a process under test, to fail its reads and writes below FAULT_DIR and to move its
// clock. The test steers it through the file FAULT_PLAN, whose slots tests/it/faults/plan.rs names.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <stdatomic.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

enum slot { WRITES_LEFT, IS_STORED, READS_LEFT, IS_FULL, CLOCK_SHIFT, SLOTS };

static _Atomic int64_t *plan;
static const char *dir;

__attribute__((constructor)) static void open_plan(void) {
    int file = open(getenv("FAULT_PLAN"), O_RDWR);
    plan = mmap(NULL, SLOTS * sizeof *plan, PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    if (plan == MAP_FAILED) abort();
    close(file);
    dir = getenv("FAULT_DIR");
}

static int is_watched(int file) {
    char link[64], path[4096] = {0};
    snprintf(link, sizeof link, "/proc/self/fd/%d", file);
    return readlink(link, path, sizeof path - 1) > 0 && strncmp(path, dir, strlen(dir)) == 0;
}

static int is_due(enum slot countdown, int file) {
    return plan && plan[countdown] > 0 && is_watched(file) && atomic_fetch_sub(&plan[countdown], 1) == 1;
}

#define REAL(name)                  \
    static __typeof__(name) *real; \
    if (!real) real = dlsym(RTLD_NEXT, #name)

#define WRITE(name, ...)                                                      \
    REAL(name);                                                               \
    if (plan && plan[IS_FULL] && is_watched(file)) return errno = ENOSPC, -1; \
    if (!is_due(WRITES_LEFT, file)) return real(__VA_ARGS__);                 \
    if (plan[IS_STORED]) real(__VA_ARGS__);                                   \
    return errno = EIO, -1

#define READ(name, ...) \
    REAL(name);         \
    return is_due(READS_LEFT, file) ? (errno = EIO, -1) : real(__VA_ARGS__)

ssize_t write(int file, const void *bytes, size_t size) { WRITE(write, file, bytes, size); }
ssize_t pwrite(int file, const void *bytes, size_t size, off_t at) { WRITE(pwrite, file, bytes, size, at); }
ssize_t pwrite64(int file, const void *bytes, size_t size, off64_t at) { WRITE(pwrite64, file, bytes, size, at); }
int fsync(int file) { WRITE(fsync, file); }
int fdatasync(int file) { WRITE(fdatasync, file); }
ssize_t pread(int file, void *bytes, size_t size, off_t at) { READ(pread, file, bytes, size, at); }
ssize_t pread64(int file, void *bytes, size_t size, off64_t at) { READ(pread64, file, bytes, size, at); }

int clock_gettime(clockid_t clock, struct timespec *time) {
    REAL(clock_gettime);
    int result = real(clock, time);
    if (plan && clock == CLOCK_REALTIME) time->tv_sec += plan[CLOCK_SHIFT];
    return result;
}

/* Preloaded into the processes under test. It steps their wall clock, and it stalls, fails or
   kills the calls that change files under FAULTS_UNDER. shim.py holds the other end. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#define REAL(name) \
    ({ static typeof(name) *real; real ? real : (real = dlsym(RTLD_NEXT, #name)); })
#define TRACED_CALLS 4096

static volatile struct {
    int64_t wall_step_s, is_armed, is_stalled, calls, kill_at, fail_from, error;
    char kinds[TRACED_CALLS];
} *knobs;
static const char *under;

__attribute__((constructor)) static void attach(void) {
    int fd = open(getenv("FAULTS_KNOBS"), O_RDWR);
    knobs = mmap(NULL, sizeof *knobs, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
    under = getenv("FAULTS_UNDER");
    close(fd);
}

int clock_gettime(clockid_t clock, struct timespec *now) {
    int result = REAL(clock_gettime)(clock, now);
    if (knobs && clock == CLOCK_REALTIME) now->tv_sec += knobs->wall_step_s;
    return result;
}

static int is_watched(int fd, const char *path) {
    char link[32], target[4096] = "";
    if (!knobs || !knobs->is_armed) return 0;
    if (!path || path[0] != '/') {
        snprintf(link, sizeof link, "/proc/self/fd/%d", fd);
        if (readlink(link, target, sizeof target - 1) < 0) return 0;
        path = target;
    }
    return !strncmp(path, under, strlen(under)) && !strstr(path, ".rigd-run");
}

/* Kinds: w(rite), t(he middle of a write), s(ync), r(ename), m(ake), d(elete). Returns an errno. */
static int meddle(char kind) {
    while (knobs->is_stalled) usleep(10000);
    int64_t call = __atomic_add_fetch(&knobs->calls, 1, __ATOMIC_SEQ_CST);
    if (call <= TRACED_CALLS) knobs->kinds[call - 1] = kind;
    if (call == knobs->kill_at) kill(getpid(), SIGKILL);
    if (kind == 'd' && knobs->error == ENOSPC) return 0;
    return call >= knobs->fail_from ? knobs->error : 0;
}

#define WRAP(name, kind, fd, path, parameters, ...)                   \
    int name parameters {                                             \
        int error = is_watched(fd, path) ? meddle(kind) : 0;          \
        return error ? (errno = error, -1) : REAL(name)(__VA_ARGS__); \
    }

WRAP(fsync, 's', fd, NULL, (int fd), fd)
WRAP(fdatasync, 's', fd, NULL, (int fd), fd)
WRAP(ftruncate64, 'w', fd, NULL, (int fd, off64_t size), fd, size)
WRAP(rename, 'r', -1, from, (const char *from, const char *to), from, to)
WRAP(mkdir, 'm', -1, path, (const char *path, mode_t mode), path, mode)
WRAP(rmdir, 'd', -1, path, (const char *path), path)
WRAP(unlink, 'd', -1, path, (const char *path), path)
WRAP(unlinkat, 'd', fd, path, (int fd, const char *path, int flags), fd, path, flags)
WRAP(utimensat, 'm', fd, path, (int fd, const char *path, const struct timespec at[2], int flags),
     fd, path, at, flags)

int posix_fallocate64(int fd, off64_t at, off64_t size) {
    int error = is_watched(fd, NULL) ? meddle('m') : 0;
    return error ? error : REAL(posix_fallocate64)(fd, at, size);
}

static ssize_t put(int fd, const char *data, size_t size, off64_t at) {
    return at < 0 ? REAL(write)(fd, data, size) : REAL(pwrite64)(fd, data, size, at);
}

/* In two halves, so that a write can be torn. */
static ssize_t put_watched(int fd, const char *data, size_t size, off64_t at) {
    if (!is_watched(fd, NULL)) return put(fd, data, size, at);
    int error = meddle('w');
    if (error) return errno = error, -1;
    ssize_t half = size / 2 + size % 2, first = put(fd, data, half, at);
    if (first < half || meddle('t')) return first;
    ssize_t second = put(fd, data + half, size - half, at < 0 ? at : at + half);
    return second < 0 ? first : first + second;
}

ssize_t write(int fd, const void *data, size_t size) { return put_watched(fd, data, size, -1); }

ssize_t pwrite64(int fd, const void *data, size_t size, off64_t at) {
    return put_watched(fd, data, size, at);
}

/* Preloaded into hotmem to make its Nth change to the file system go wrong.
 *
 * FAULT_STEP  N, counted from 0
 * FAULT_KIND  error: that call fails       full: from then on, nothing finds room
 *             kill, interrupt, terminate, impatient (two Ctrl-C): a signal
 *             run: the shell runs FAULT_COMMAND first
 * FAULT_PLAIN_RENAME  if set, rename knows no flags, as on NFS
 * FAULT_BUSY_RENAME   if set, no open file is replaced and no folder with one moves, as on Windows
 * FAULT_NO_SYNC       a path: while it exists, every sync fails
 */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/types.h>
#include <unistd.h>

static long calls;

static int fails(int needs_room) {
    const char *step = getenv("FAULT_STEP"), *kind = getenv("FAULT_KIND");
    if (!step || !kind) return 0;
    long past = __atomic_fetch_add(&calls, 1, __ATOMIC_SEQ_CST) - atol(step);
    if (past == 0) {
        syscall(SYS_write, 2, "fault reached\n", 14);
        if (!strcmp(kind, "kill")) kill(getpid(), SIGKILL);
        if (!strcmp(kind, "interrupt")) raise(SIGINT);
        if (!strcmp(kind, "terminate")) raise(SIGTERM);
        if (!strcmp(kind, "impatient")) raise(SIGINT), raise(SIGINT);
        if (!strcmp(kind, "run") && system(getenv("FAULT_COMMAND")) != 0) abort();
    }
    if (past == 0 && !strcmp(kind, "error")) return errno = EIO;
    if (past >= 0 && needs_room && !strcmp(kind, "full")) return errno = ENOSPC;
    return 0;
}

/* Whether this process has a file open inside `path`, or with `itself` also at it. */
static int is_open(const char *path, int itself) {
    size_t length = strlen(path);
    for (int fd = 3; fd < 256; fd++) {
        char link[32], file[PATH_MAX] = "";
        sprintf(link, "/proc/self/fd/%d", fd);
        if (readlink(link, file, sizeof file - 1) < 0 || strncmp(file, path, length)) continue;
        if (file[length] == '/' || (itself && !file[length])) return 1;
    }
    return 0;
}

static int is_busy(const char *from, const char *to) {
    return getenv("FAULT_BUSY_RENAME") && (is_open(from, 0) || is_open(to, 1)) ? (errno = EBUSY) : 0;
}

static int cannot_sync(void) {
    const char *path = getenv("FAULT_NO_SYNC");
    return path && access(path, F_OK) == 0 ? (errno = EIO) : 0;
}

__attribute__((constructor)) static void spare_children(void) { unsetenv("LD_PRELOAD"); }

#define WRAP(type, name, parameters, arguments, condition)            \
    type name parameters {                                            \
        if (condition) return -1;                                     \
        return ((type(*) parameters)dlsym(RTLD_NEXT, #name))arguments; \
    }

WRAP(ssize_t, write, (int fd, const void *data, size_t n), (fd, data, n), fd > 2 && fails(1))
WRAP(ssize_t, pwrite64, (int fd, const void *data, size_t n, off64_t at), (fd, data, n, at), fails(1))
WRAP(int, mkdir, (const char *path, mode_t mode), (path, mode), fails(1))
WRAP(int, ftruncate64, (int fd, off64_t size), (fd, size), fails(0))
WRAP(int, fsync, (int fd), (fd), cannot_sync() || fails(0))
WRAP(int, fdatasync, (int fd), (fd), cannot_sync() || fails(0))
WRAP(int, unlink, (const char *path), (path), fails(0))
WRAP(int, unlinkat, (int at, const char *path, int flags), (at, path, flags), fails(0))
WRAP(int, rmdir, (const char *path), (path), fails(0))
WRAP(int, rename, (const char *from, const char *to), (from, to), is_busy(from, to) || fails(0))
WRAP(int, linkat, (int a, const char *from, int b, const char *to, int flags), (a, from, b, to, flags), fails(0))
WRAP(int, renameat2, (int a, const char *from, int b, const char *to, unsigned flags), (a, from, b, to, flags),
     getenv("FAULT_PLAIN_RENAME") ? (errno = EINVAL) : fails(0))

#include "runtime/server/server.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/time.h>

enum { NOTICE_AFTER_TICKS = 20, TICK_MICROSECONDS = 100000 };

static int lock = -1;

/* One name for all users, whatever their TMPDIR. Linux refuses O_CREAT on another's file there. */
static gboolean open_lock(GError **error) {
    const char *path = g_getenv("TUNE_LOCK");
    if (!path || !*path)
        path = "/tmp/tune-timing.lock";
    const int flags = O_RDONLY | O_CLOEXEC | O_NOFOLLOW | O_NONBLOCK;
    if ((lock = open(path, flags)) < 0 && errno == ENOENT) {
        const mode_t mask = umask(022);
        lock = open(path, flags | O_CREAT, 0644);
        umask(mask);
    }
    return lock >= 0 ||
           worker_fail(error, WORKER_ERROR_SETUP,
                       "cannot open the timing lock %s: %s; set TUNE_LOCK to another file", path,
                       g_strerror(errno));
}

static void interrupt(G_GNUC_UNUSED int signal_number) {}

gboolean machine_lock(gboolean exclusive, GError **error) {
    if (!open_lock(error))
        return FALSE;
    const int kind = exclusive ? LOCK_EX : LOCK_SH;
    if (flock(lock, kind | LOCK_NB) == 0)
        return TRUE;

    /* Polling would miss the short gaps that a busy run leaves, so block, and wake on a timer. */
    const struct timeval tick = {0, TICK_MICROSECONDS};
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = interrupt}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){tick, tick}, NULL);
    int failure = EINTR;
    for (int ticks = 0; failure == EINTR && !peer_is_gone(); ticks++) {
        if (ticks == NOTICE_AFTER_TICKS)
            peer_notice("waiting for another run that is using this machine", FALSE);
        failure = flock(lock, kind) == 0 ? 0 : errno;
    }
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    if (!failure)
        return TRUE;
    machine_unlock();
    return worker_fail(error, WORKER_ERROR_SETUP, "cannot take the timing lock: %s",
                       g_strerror(failure));
}

/* A runner that was forked meanwhile has a copy of the descriptor, so closing is not enough. */
void machine_unlock(void) {
    flock(lock, LOCK_UN);
    close(lock);
    lock = -1;
}

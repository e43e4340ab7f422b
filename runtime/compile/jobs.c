#include "runtime/compile/jobs.h"

#include "runtime/machine/error.h"

#include <fcntl.h>
#include <glib-unix.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>

enum { MAX_LOG = 16384, POLL_MS = 100 };

static void detach(G_GNUC_UNUSED void *data) {
    setpgid(0, 0);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
}

Job *job_start(char **argv, const char *folder, double seconds, GError **error) {
    g_auto(GStrv) environment = g_environ_setenv(g_get_environ(), "TMPDIR", folder, TRUE);
    environment = g_environ_setenv(environment, "LC_ALL", "C", TRUE);
    /* A simulator that was preloaded into the worker has no business in a compiler. */
    environment = g_environ_unsetenv(environment, "LD_PRELOAD");
    int ends[2];
    if (!g_unix_open_pipe(ends, FD_CLOEXEC, error))
        return NULL;
    GPid pid;
    const gboolean started = g_spawn_async_with_fds(
        folder, argv, environment, G_SPAWN_SEARCH_PATH | G_SPAWN_DO_NOT_REAP_CHILD, detach, NULL,
        &pid, -1, ends[1], ends[1], error);
    close(ends[1]);
    if (!started) {
        close(ends[0]);
        return NULL;
    }
    const gint64 now = g_get_monotonic_time();
    Job *job = g_new(Job, 1);
    *job = (Job){.pid = pid,
                 .output = ends[0],
                 .log = g_string_new(NULL),
                 .started = now,
                 .deadline = now + (gint64)(seconds * G_USEC_PER_SEC)};
    return job;
}

static void reap(Job *job) {
    int status = -1;
    TEMP_FAILURE_RETRY(waitpid(job->pid, &status, 0));
    job->pid = 0;
    job->succeeded = status == 0;
    if (WIFSIGNALED(status) && !job->timed_out)
        g_string_append_printf(job->log, "the compiler died: %s", g_strsignal(WTERMSIG(status)));
}

void job_free(Job *job) {
    if (job->pid) {
        kill(-job->pid, SIGKILL);
        reap(job);
    }
    close(job->output);
    g_string_free(job->log, TRUE);
    g_free(job->data);
    g_free(job);
}

static gboolean has_ended(Job *job, gboolean readable) {
    if (g_get_monotonic_time() > job->deadline) {
        kill(-job->pid, SIGKILL);
        return job->timed_out = TRUE;
    }
    char bytes[4096];
    const ssize_t count = readable ? read(job->output, bytes, sizeof bytes) : -1;
    if (count > 0 && job->log->len < MAX_LOG)
        g_string_append_len(job->log, bytes, count);
    return count == 0;
}

Job *jobs_wait(GPtrArray *jobs, gboolean (*abandoned)(void), GError **error) {
    g_autofree struct pollfd *outputs = g_new(struct pollfd, jobs->len);
    while (!abandoned || !abandoned()) {
        for (guint i = 0; i < jobs->len; i++)
            outputs[i] = (struct pollfd){((Job *)jobs->pdata[i])->output, POLLIN, 0};
        poll(outputs, jobs->len, POLL_MS);
        for (guint i = 0; i < jobs->len; i++)
            if (has_ended(jobs->pdata[i], outputs[i].revents != 0)) {
                reap(jobs->pdata[i]);
                return g_ptr_array_steal_index(jobs, i);
            }
    }
    worker_fail(error, WORKER_ERROR_CANCELLED, "cancelled");
    return NULL;
}

/* Child programs that run side by side, each with a deadline and a bounded log. */
#ifndef RUNTIME_COMPILE_JOBS_H
#define RUNTIME_COMPILE_JOBS_H

#include <glib.h>

typedef struct {
    GPid pid;
    int output;
    GString *log; /* the start of its stdout and stderr */
    gint64 started, deadline;
    gboolean succeeded, timed_out;
    void *data; /* freed with the job */
} Job;

/* Starts a program in `folder`, which also takes its temporary files. It dies with this process. */
Job *job_start(char **argv, const char *folder, double seconds, GError **error);

/* Kills the job and its children if they still run. */
void job_free(Job *job);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Job, job_free)

/* Waits for one of the jobs to end and takes it out of the array. Fails once `abandoned` (or NULL)
 * returns TRUE. */
Job *jobs_wait(GPtrArray *jobs, gboolean (*abandoned)(void), GError **error);

#endif

/* The threads of ggml's CPU back end, all of which come to each node. */
#ifndef TEAM_H
#define TEAM_H

#include "ggml.h"

enum { TEAM_SHARED_BYTES = 64 };

/* As one of its threads sees it. */
typedef struct {
    int thread, threads;
    void *shared;
    void (*barrier)(struct ggml_threadpool *pool);
    struct ggml_threadpool *pool;
} Team;

/* Thread 0 hands out jobs, as the `run` of a tuned_thread_pool, and then dismisses the others.
 * Until then, those help. */
void team_run(void *team, int count, void (*work)(void *job, int index), void *job);
void team_dismiss(const Team *team);
void team_help(const Team *team);

#endif

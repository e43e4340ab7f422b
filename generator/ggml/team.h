/* ggml's own threads. Others would compete with them for the cores, since they spin when idle. */
#ifndef TEAM_H
#define TEAM_H

#include "tuned.h"

/* A pool that runs on the calling thread's OpenMP team of `*threads`, which must outlive it. It is
 * all zeros if the program has no OpenMP. */
tuned_thread_pool team_pool(int *threads);

#endif

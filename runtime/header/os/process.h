/* What all contexts share, and what a fork does to it. */
#ifndef TUNED_PROCESS_H
#define TUNED_PROCESS_H

#include "runtime/header/os/platform.h"

/* How many forks lie between the program's start and this process. */
TUNED_PRIVATE unsigned tuned_forks(void);

/* The thread that made the latest of them, and so the only one that is in this process too. */
TUNED_PRIVATE uintptr_t tuned_forking_thread(void);

/* Notes that this process is about to use an OpenCL driver, and returns whether it may. A driver's
 * threads and locks do not survive a fork, so it may not if a parent process has used one. */
TUNED_PRIVATE int tuned_claim_driver(void);
TUNED_PRIVATE int tuned_driver_is_lost(void);
#define TUNED_DRIVER_LOST "OpenCL was in use before this process was forked"

typedef enum tuned_mutex_purpose {
    TUNED_INHERITING,
    TUNED_JOINING,
    TUNED_RECORDING,
    TUNED_SEARCHING
} tuned_mutex_purpose;

/* Held for that purpose. A forked child finds it free. */
TUNED_PRIVATE pthread_mutex_t *tuned_mutex_for(tuned_mutex_purpose purpose);

#endif

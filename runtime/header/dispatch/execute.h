/* Running one chosen variant: the step that the tuner times and that dispatch ends in. */
#ifndef TUNED_EXECUTE_H
#define TUNED_EXECUTE_H

#include "runtime/header/fragment.h"

typedef enum tuned_role {
    TUNED_ROLE_NONE, /* past the op's last tensor */
    TUNED_ROLE_PREPARE,
    TUNED_ROLE_IN,
    TUNED_ROLE_OUT,
    TUNED_ROLE_INOUT
} tuned_role;

typedef int tuned_run_fn(tuned_call *call);

/* Calls `run` with the call's tensors, wherever they are, brought to where it `runs_on`, and
 * brings the outputs back. `roles` has TUNED_MAX_TENSORS entries. The call has finished on return
 * unless it runs on the device and all of its outputs are there. Checks no arguments. */
TUNED_PRIVATE int tuned_execute(tuned_call *call, tuned_run_fn *run, tuned_place runs_on,
                                const tuned_role *roles);

/* Calls a layout's `prepare`, whose tensors are on the host, and waits for its uploads. */
TUNED_PRIVATE int tuned_execute_prepare(tuned_call *call, tuned_run_fn *prepare);

#endif

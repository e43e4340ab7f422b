/* Why a device is missing or its times will wander, and the fix. Changes nothing. */
#ifndef RUNTIME_MACHINE_DIAGNOSE_H
#define RUNTIME_MACHINE_DIAGNOSE_H

#include "runtime/machine/facts.h"
#include "runtime/machine/json.h"

/* The findings of worker_diagnose. */
json_t *diagnose(const Listing *listing);

#endif

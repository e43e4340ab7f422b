/* OpenCL devices and their facts. */
#ifndef RUNTIME_RUNNER_LISTING_H
#define RUNTIME_RUNNER_LISTING_H

#include "runtime/runner/runner.h"

/* {devices, problems}, as for worker_devices. */
void listing_describe(json_t *reply);

/* The device that has these facts, or NULL. */
tuned_cl_device_id listing_find(const json_t *facts);

#endif

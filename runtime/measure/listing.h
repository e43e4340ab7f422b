/* OpenCL devices and their facts. */
#ifndef RUNTIME_MEASURE_LISTING_H
#define RUNTIME_MEASURE_LISTING_H

#include "runtime/header/api/lifetime.h"
#include "runtime/measure/request.h"

/* Tries the features of those that the request asks it to. */
Listing list_devices(const RunnerRequest *request);

/* The device that has these facts, or NULL. */
tuned_cl_device_id listing_find(const Facts *facts);

/* ---- features.c ---- */

/* Sets subgroup_size, and removes the features that fail a trial or that it may not try. */
void confirm_features(tuned_cl_device_id device, Facts *facts, gboolean may_try,
                      GPtrArray *problems);

/* ---- known_good.c ---- */

/* A kernel whose one argument is a buffer with a long for each work-item. */
typedef struct {
    const char *source;
    uint64_t id;
    const char *options, *name;
    size_t group;
} SmallKernel;

int run_small_kernel(tuned_ctx *ctx, const SmallKernel *kernel, int64_t *values, int count);

#endif

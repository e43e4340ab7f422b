/* A catalog that tests fill by hand, with ops small enough to need no compiler.
 *
 * MOCK_ADD is y += x. MOCK_SHIFT is y = x + w[0], with w given at prepare. Their shape is
 * {n, weights, mode}. Variants do the same work, on the host or by mapping the device's buffers. */
#ifndef TESTS_SUPPORT_MOCK_CATALOG_H
#define TESTS_SUPPORT_MOCK_CATALOG_H

#include "runtime/header/api/dispatch.h"

enum { MOCK_ADD, MOCK_SHIFT };

typedef struct {
    int binds, device_runs, prepares, live_layouts;
    int device_status;   /* what the device's variants return, if not TUNED_OK */
    int prepare_status;  /* likewise for its layout */
    int recover_status;  /* and for reading that layout back */
    int device_is_wrong; /* whether they add 1 too much */
    int launches_first;  /* whether they count a launch before they fail */
} Mock;

extern Mock mock;

/* Starts a catalog for one of the ops, with no targets and no variants. */
void mock_begin(int which);

/* Gives the device's layout a `recover`. */
void mock_let_device_recover(void);

/* The op of the catalog. */
tuned_op *mock_op(void);

/* Each returns what it adds, for the test to adjust. A target has this machine's identity. */
tuned_target *mock_target(const char *name, tuned_place place);

/* Of the latest target. Layouts 0 and 1 are on the host, and 2 is on the device. */
tuned_variant *mock_variant(const char *label, int layout);

/* A target for an instruction set, whose one variant has its name and serves every size. */
tuned_variant *mock_default(const char *isa, const char *features);

/* A span of n on the latest target, then timings for it, of variants by label. */
tuned_region *mock_region(int64_t least, int64_t most);
tuned_timing *mock_timing(const char *label, double run_ms);

/* A variant on the host, a region and its timing at once. */
tuned_region *mock_winner(const char *label, int64_t least, int64_t most);

int mock_open(tuned_ctx **ctx, const char *target);
int mock_open_with(tuned_ctx **ctx, tuned_options options);

#endif

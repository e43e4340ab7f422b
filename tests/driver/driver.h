/* What the two halves of the test driver share. */
#ifndef TESTS_DRIVER_DRIVER_H
#define TESTS_DRIVER_DRIVER_H

#include <CL/cl_icd.h>
#include <glib.h>

/* What one of the Mali-G610's drivers answers. */
typedef struct {
    const char *key;
    const char *platform, *vendor, *name, *version, *driver, *extensions;
    size_t max_group;
    gboolean is_libmali;
} Model;

/* Whether $MALI_TEST_FAULTS names this fault. */
gboolean fault_is_on(const char *name);

/* The bits of cl_arm_scheduling_controls that the driver has. */
cl_bitfield scheduling_controls(void);

/* Wraps entries of PoCL's table with the model's limits and quirks, and with the faults. */
void faults_install(cl_icd_dispatch *table, const Model *imitated);

#endif

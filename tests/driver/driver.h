/* What the files of the test driver share. */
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

/* The lines of clCreateProgramWithSource as one new text. */
char *joined_source(cl_uint count, const char **lines, const size_t *lengths);

/* Wraps entries of PoCL's table with the model's limits and quirks, and with the faults. */
void faults_install(cl_icd_dispatch *table, const Model *imitated);

/* Likewise with what the files of these names describe. */
void binaries_install(cl_icd_dispatch *table);
void clock_install(cl_icd_dispatch *table);

#endif

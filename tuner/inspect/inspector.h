/* Inspectors: the compilers and models that tell what a device would make of some code. */
#ifndef TUNER_INSPECT_INSPECTOR_H
#define TUNER_INSPECT_INSPECTOR_H

#include "tuner/inspect/kernel.h"

#include <jansson.h>

/* One text to build: an OpenCL program, or a variant's C as a whole file. */
typedef struct {
    char *text, *options;
    /* The outcome is one of these. */
    GPtrArray *kernels; /* Kernel * */
    char *failure;      /* why it did not build */
} Unit;

typedef struct {
    json_t *settings;   /* the profile's `inspector` */
    const char *cc;     /* the C compiler for arm64, or NULL for the usual one */
    gboolean is_native; /* the device is here, under the driver that the inspector knows */
    const char *folder; /* for temporary files */
    GPtrArray *units;   /* Unit * */
    char *tools; /* the outcome: what made the estimates, with versions. The caller frees it */
} Inspection;

/* Each gives every unit its outcome. An error is the fault of the machine, not of a unit. */
gboolean inspect_with_mesa(Inspection *inspection, GError **error);
gboolean inspect_with_mca(Inspection *inspection, GError **error);

#endif

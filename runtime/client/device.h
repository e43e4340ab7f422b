/* A device, as worker_devices or a profile describes it. */
#ifndef RUNTIME_CLIENT_DEVICE_H
#define RUNTIME_CLIENT_DEVICE_H

#include <glib.h>
#include <jansson.h>

/* Text is "" and a number 0 where the back end has no such fact. */
typedef struct {
    json_t *facts; /* all of them, for the worker, the generator and the store */
    const char *backend, *name;
    gboolean is_opencl;
    gint64 memory;
    json_t *features; /* their names */
    int threads;      /* of a processor. The rest is OpenCL's */
    int index;        /* the N of opencl:N */
    int compute_units;
    const char *type, *driver, *version;
} Device;

/* Borrows from `facts`. */
Device device_from_facts(json_t *facts);

#endif

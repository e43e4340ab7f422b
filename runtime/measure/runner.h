/* The runner: the process that loads drivers and variants. It serves one device for all its life
 * and is killed at the end, so its state is global and nothing is torn down. */
#ifndef RUNTIME_MEASURE_RUNNER_H
#define RUNTIME_MEASURE_RUNNER_H

#include "runtime/header/api/storage.h"
#include "runtime/machine/error.h"
#include "runtime/measure/entry.h"
#include "runtime/measure/request.h"
#include "runtime/measure/watch.h"

typedef struct {
    Watch *watch;
    const char *folder;
    GHashTable *data;
    const RunnerRequest *request; /* the one being served */
    const Facts *device;          /* the one that it selects */
    tuned_ctx *ctx;
    tuned_place place; /* where its variants run */
    gint64 memory;     /* the machine's */
    double build_ms;   /* the OpenCL builds of this request */
    int failure;       /* the latest status that became a verdict */
} Runner;

extern Runner runner;

/* The domain of errors that are a variant's fault. Their codes are Verdicts. */
#define VERDICT_ERROR (g_quark_from_static_string("verdict"))

/* Sets a VERDICT_ERROR and returns FALSE. */
#define reject(error, verdict, ...) (g_set_error(error, VERDICT_ERROR, verdict, __VA_ARGS__), FALSE)

/* TRUE for TUNED_OK; any other status of the support code becomes a verdict. */
gboolean accept_status(int status, GError **error);

/* Keeps an earlier failure's reason out of the next one's log. */
void forget_reason(void);

/* Frees scratch and staging memory, so that the next call gets new blocks of the exact size that
 * it asks for, with nothing of an earlier variant's results in them. */
void drop_working_memory(tuned_ctx *ctx);

/* Tells the supervisor what comes next and how long that may take. */
void enter_phase(Phase phase, double seconds);

double now_ms(void);

const void *load_entry(Export table, GError **error);

#endif

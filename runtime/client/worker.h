/* The parent's side of a worker: the process that lists devices, compiles, verifies and times.
 *
 * Calls block. Whatever a variant does comes back as a verdict; a GError is never its fault. The
 * client replaces and recycles processes, tries a known-good kernel after a fault, backs off,
 * reconnects and takes the machine's timing lock by itself. */
#ifndef RUNTIME_CLIENT_WORKER_H
#define RUNTIME_CLIENT_WORKER_H

#include "runtime/machine/error.h"
#include "runtime/machine/facts.h"
#include "runtime/machine/sensors.h"
#include "runtime/measure/verdict.h"

#include <jansson.h>

typedef struct {
    char *host;    /* an OpenSSH destination, or NULL; $TUNE_SSH replaces the command `ssh` */
    char *command; /* how to start `tune` there, such as "oclgrind tune"; else $TUNE_WORKER */
    char *cc;      /* else $CC, else cc. Given with `host`, it runs on this machine */
    double compile_timeout; /* seconds for one variant; 0 for the default */
    double run_timeout;     /* seconds for one call; 0 to scale it with the problem */
    double patience;        /* seconds to wait for a lost host or device; 0 for the default */
    /* Optional. Called several times a second during any call; FALSE cancels the call. */
    gboolean (*waiting)(void *data);
    /* Optional. Hears what belongs in a log: waits, reconnections, what drivers print. */
    void (*notice)(const char *message, void *data);
    void *data;
} WorkerOptions;

void worker_options_clear(WorkerOptions *options);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(WorkerOptions, worker_options_clear)

/* A new array: `own` (or NULL), then --host, --worker, --cc, --compile-timeout, --run-timeout and
 * --patience, which fill `options`. */
GOptionEntry *worker_option_entries(WorkerOptions *options, const GOptionEntry *own);

typedef struct Worker Worker;

/* Starts a worker and checks its version. Copies `options`. */
Worker *worker_new(const WorkerOptions *options, GError **error);
void worker_free(Worker *worker);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Worker, worker_free)

/* ---- The machine ---- */

/* Owned by the worker, which keeps it up to date. */
const Machine *worker_machine(Worker *worker);

/* The compiler's version, target and flags on one line, owned by the worker. */
const char *worker_compiler(Worker *worker, GError **error);

/* {devices: [facts], problems: [text]}: the processor, then with `opencl` each OpenCL device
 * (docs/reference/templates.md). A driver that is broken, crashes or hangs is a problem, not an
 * error. */
json_t *worker_devices(Worker *worker, gboolean opencl, GError **error);

/* The same with OpenCL, but trying extensions, which can take seconds, only on the device with this
 * index, or with -1 on none. The others have the features that they claim. */
json_t *worker_devices_trying(Worker *worker, int index, GError **error);

/* Chooses one of those devices for the calls below. `threads` is 0 for all. `imitate` (or NULL)
 * has the facts of another OpenCL device, whose lower limits then apply and whose features are
 * emulated where worker_emulates says so; times then mean nothing. Switching costs the caches. */
gboolean worker_select(Worker *worker, json_t *device, int threads, json_t *imitate,
                       GError **error);

/* Whether this OpenCL extension can be emulated on a device that lacks it. */
gboolean worker_emulates(const char *feature);

gboolean worker_sensors(Worker *worker, Sensors *sensors, GError **error);

/* [{level: "ok" | "warning" | "problem", finding, fix?}] about the worker's machine. */
json_t *worker_diagnose(Worker *worker, GError **error);

/* ---- Problems and variants: all borrowed for the length of a call ---- */

enum { WORKER_MAX_FIELDS = 16, WORKER_MAX_TENSORS = 24 };

typedef struct {
    const char *name;
    const char *role;       /* as in op.lua */
    int read_if;            /* the scalar whose being 0 makes it a plain output, from 1; or 0 */
    GBytes *input, *answer; /* the op's own elements, or NULL; like a problem's `data` */
} WorkerTensor;

typedef struct {
    const char *name;
    const char *contract;
    const char *reference;
    WorkerTensor tensors[WORKER_MAX_TENSORS];
    size_t tensor_count;
} WorkerOp;

typedef struct {
    WorkerOp op;
    const char *text; /* the shape, for messages */
    gint64 shape[WORKER_MAX_FIELDS];
    double flops;
    int pattern;
    int shares[WORKER_MAX_TENSORS]; /* for each tensor, the input whose memory it is, from 1; or 0
                                     */
    gboolean optional; /* worker_check skips it if the op or the machine's memory refuses it */
    guint64 seed;
    /* The user's own elements for an input, of exactly its size, or NULL. They are sent once for
     * each GBytes, so pass the same one every time. */
    GBytes *data[WORKER_MAX_TENSORS];
    gboolean cold;      /* time with the prepared data (else the inputs) out of cache */
    gboolean on_device; /* OpenCL: time with the tensors on the device */
} WorkerProblem;

typedef struct {
    const char *hash;
    const char *text;
    const char *layout_hash; /* this and the next are NULL for an op without prepare */
    const char *layout_text;
    char *const *layout_extras; /* the functions that it defines beside `prepare` and `release` */
} WorkerVariant;

/* Times are in milliseconds, and NAN where not measured. A slow variant has the time_ms of its
 * one sample, unless it was dropped on the probe. */
typedef struct {
    Verdict verdict;
    char *log;        /* why not ok: the compiler's words, the first wrong element, the signal */
    int failed;       /* for worker_check, the index of the problem that failed */
    double time_ms;   /* the median of the samples */
    double spread_ms; /* their median absolute deviation, scaled to a standard deviation */
    double samples[WORKER_MAX_SAMPLES]; /* each the mean of enough calls to outlast the clock */
    int sample_count;
    double clock_mhz; /* the GPU's during every sample, or 0 where the machine shows none */
    int threads;      /* that a call on the processor used, or 0 */
    double prepare_ms;
    double write_ms, kernel_ms, read_ms; /* OpenCL only */
    double compile_ms;                   /* its share of the batch, and OpenCL builds */
    Sensors sensors;                     /* right after the last sample */
} WorkerResult;

void worker_result_clear(WorkerResult *result);
G_DEFINE_AUTO_CLEANUP_CLEAR_FUNC(WorkerResult, worker_result_clear)

/* Fails with WORKER_ERROR_PROBLEM if the shape is invalid or too large. Makes no data. */
gboolean worker_admit(Worker *worker, const WorkerProblem *problem, GError **error);

/* Compiles variants ahead of use, on all cores: many to a file, or with `alone` each in its own,
 * as it will ship, replacing a batched build. Those already built are skipped. One that does not
 * compile gets its verdict when used. The calls below compile what is missing, alone. */
gboolean worker_compile(Worker *worker, const WorkerVariant *variants, size_t count, gboolean alone,
                        GError **error);

/* How many OpenCL programs are built at once: a guess until the first prebuild. Else 1. */
int worker_builders(const Worker *worker);

/* Builds the OpenCL programs of variants that are about to be measured, on all cores, by calling
 * them on the probe and the problem in processes of their own. Nothing is launched on a GPU. The
 * builds pass on through the driver's disk cache, or as binaries. */
gboolean worker_prebuild(Worker *worker, const WorkerProblem *problem, const WorkerProblem *probe,
                         const WorkerVariant *variants, size_t count, GError **error);

/* Zero is a sensible value for every member. */
typedef struct {
    const WorkerProblem *probe; /* a small first try, to drop a hopeless variant safely */
    double slow_ms;             /* a variant that is clearly slower than this is dropped at once */
    double slow_mhz;            /* but only if its clock_mhz is this */
    /* A call that takes longer is abandoned, which costs the worker its caches. The variant is then
     * slow, with this for its time. It stands in for the run timeout. */
    double longest_ms;
    double budget_ms; /* how long to sample, or until samples agree unless `retime`; default 20 */
    int min_samples;  /* by default 3 */
    /* For interleaved rounds of variants that have passed: no verification, and no write, kernel
     * and read times. Inputs, builds and layouts stay cached, so a round costs only its calls. */
    gboolean retime;
} WorkerEffort;

/* Verifies a variant on a problem and times it. Overwrites `result`, which must then be cleared. */
gboolean worker_measure(Worker *worker, const WorkerProblem *problem, const WorkerVariant *variant,
                        const WorkerEffort *effort, WorkerResult *result, GError **error);

/* Verifies a variant on each problem that it accepts, up to the first failure, without timing.
 * Tensors lie flush against guard pages. SIMD variants run with the selected threads, then with
 * another number. OpenCL variants run on host tensors, then on device
 * tensors under limits low enough to force chunks and slices. */
gboolean worker_check(Worker *worker, const WorkerProblem *problems, size_t count,
                      const WorkerVariant *variant, WorkerResult *result, GError **error);

#endif

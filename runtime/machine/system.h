/* Reads the files that describe the machine, under $TUNE_SYSTEM_ROOT when that is set. */
#ifndef RUNTIME_MACHINE_SYSTEM_H
#define RUNTIME_MACHINE_SYSTEM_H

#include "runtime/client/worker.h"

#define SYSTEM_CPU_CLOCKS "/sys/devices/system/cpu/cpufreq/policy*"
#define SYSTEM_GPU_CLOCKS "/sys/class/devfreq/*.gpu*"
#define SYSTEM_MEMORY_CLOCKS "/sys/class/devfreq/dmc"

/* The paths that match a pattern with wildcards and braces, sorted, the root included. */
char **system_glob(const char *pattern);

/* Whether any path matches. */
gboolean system_has(const char *pattern);

/* A path from system_glob as the machine's user would name it. */
const char *system_display(const char *path);

/* The trimmed text of folder/name, or "". */
char *system_text(const char *folder, const char *name);

/* The same for one path under the root. */
char *system_value(const char *path);

/* The number in folder/name, or NAN. */
double system_number(const char *folder, const char *name);

/* The bytes of memory that this process may use, container limits included. */
gint64 system_memory(void);

/* {temperature, cpu_mhz, gpu_mhz, memory_mhz, throttled}, for the device with these facts. */
json_t *sensors_read(const json_t *device);

/* The processor's facts (docs/reference/templates.md). */
json_t *processor_facts(void);

/* The size of all the caches beyond the first level that this process can use. */
gint64 processor_cache_bytes(void);

/* How the problems of worker_devices open, which tells their kinds apart. */
#define LISTING_FAILED "listing OpenCL devices failed: "
#define LISTING_NO_LOADER "there is no OpenCL library (libOpenCL.so.1)"
#define LISTING_BAD_FEATURE "an extension is listed but fails a trial, and will not be used: "
#define LISTING_NAMELESS "an OpenCL device does not give its name"

/* The findings of worker_diagnose, given the answer of worker_devices. */
json_t *diagnose(json_t *listing);

#endif

/* Reads the files that describe the machine, under $TUNE_SYSTEM_ROOT when that is set. */
#ifndef RUNTIME_MACHINE_SYSTEM_H
#define RUNTIME_MACHINE_SYSTEM_H

#include <glib.h>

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

/* One of the embedded files of runtime/, which live as long as the process; or NULL. */
const char *runtime_file(const char *path);

#endif

/* Finding and running the programs that inspectors need. */
#ifndef TUNER_INSPECT_TOOLS_H
#define TUNER_INSPECT_TOOLS_H

#include <glib.h>

/* Fails with the command that fetches `what`. */
gboolean tool_missing(GError **error, const char *what);

/* The path of the program `name`, else of `other` (or NULL). */
char *tool_find(const char *name, const char *other, GError **error);

/* The command line of a C compiler for this machine, or for arm64: `given`, or the usual one. */
char *tool_native_compiler(const char *given);
char *tool_arm64_compiler(const char *given, GError **error);

/* Runs a program and returns its stdout. If it fails, the error has its stderr. `folder` and
 * `environment` are this process's where they are NULL. */
char *tool_run(const char *folder, char **environment, const char *const *argv, GError **error);

#endif

/* Prints what an inspection found. */
#ifndef TUNER_INSPECT_FINDINGS_H
#define TUNER_INSPECT_FINDINGS_H

#include "tuner/inspect/subjects.h"
#include "tuner/terminal/cli.h"

typedef struct {
    OutputFormat format;
    gboolean every_loop; /* a row for each innermost loop, and not only for a kernel's hottest */
    gboolean assembly;   /* each row's loop in full too */
    const char *tools;
} FindingsStyle;

/* A row for each kernel of the subjects (Subject *). Then fails if some did not build. */
gboolean findings_print(const GPtrArray *subjects, const FindingsStyle *style, GError **error);

#endif

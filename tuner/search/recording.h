/* Spaces whose every point has been measured, read from CSV: a column for each parameter, and
 * `time_ms`, which is empty for a failure. A column `template` divides the rows into spaces. */
#ifndef TUNER_SEARCH_RECORDING_H
#define TUNER_SEARCH_RECORDING_H

#include "tuner/search/search.h"

typedef struct {
    SearchPoint at;
    size_t row;  /* among the file's data rows, from 0 */
    double time; /* SEARCH_FAILED for a failure */
} Recorded;

typedef struct {
    GPtrArray *spaces; /* Space *, with points sorted by their values, whatever the file's order */
    GArray *results;   /* Recorded, by space and point */
} Recording;

Recording *recording_read(const char *path, GError **error);
void recording_free(Recording *recording);
G_DEFINE_AUTOPTR_CLEANUP_FUNC(Recording, recording_free)

const Recorded *recording_at(const Recording *recording, SearchPoint at);

#endif

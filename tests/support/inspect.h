/* For tests of `tune inspect`. */
#ifndef TESTS_SUPPORT_INSPECT_H
#define TESTS_SUPPORT_INSPECT_H

#include "tests/support/process.h"

#include <criterion/criterion.h>
#include <jansson.h>

/* The rows that `tune inspect --json` printed. Skips the test if it lacked a tool, but not in CI.
 */
static inline json_t *inspected_rows(const Outcome *outcome) {
    if (strstr(outcome->err, "./setup inspect") && !g_getenv("CI"))
        cr_skip_test("%s", outcome->err);
    json_t *rows = json_loads(outcome->out, 0, NULL);
    cr_assert(json_array_size(rows) > 0, "%s", outcome->err);
    return rows;
}

#endif
